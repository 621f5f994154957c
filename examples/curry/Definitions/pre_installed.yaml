tosca_definitions_version: tosca_simple_yaml_1_2

description: A flavour with no VDU and no connection point

imports:
  - types.yaml

topology_template:
  # Tacker needs inputs, requirements and a node named VNF, though all are unused.
  inputs:
    descriptor_id: {type: string}
    descriptor_version: {type: string}
    provider: {type: string}
    product_name: {type: string}
    software_version: {type: string}
    flavour_id: {type: string}
    flavour_description: {type: string}
    vnfm_info: {type: list, entry_schema: {type: string}}

  substitution_mappings:
    node_type: example.Curry
    properties:
      flavour_id: pre_installed
    requirements:
      virtual_link_external: []

  node_templates:
    VNF:
      type: example.Curry
      properties:
        flavour_description: On a cluster that exists
