tosca_definitions_version: tosca_simple_yaml_1_2

description: A web server, defined by the Kubernetes files of this package

imports:
  - types.yaml
  - pre_installed.yaml

topology_template:
  node_templates:
    VNF:
      type: example.Curry
      properties:
        # Tacker onboards each descriptor_id once, so a copy needs a new one.
        descriptor_id: 7d3c5f52-1b0e-4a57-9c1d-3f6a2e8b9c41
        descriptor_version: "1.0"
        provider: Example
        product_name: Curry
        software_version: "1.0"
        vnfm_info: [Tacker]
        flavour_id: pre_installed
