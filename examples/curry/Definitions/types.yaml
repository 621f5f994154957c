tosca_definitions_version: tosca_simple_yaml_1_2

description: >-
  The types that this descriptor uses. The first two stand in for ETSI
  NFV-SOL 001's, whose type files can be imported in their place.

capability_types:
  tosca.capabilities.nfv.VirtualLinkable:
    derived_from: tosca.capabilities.Node

node_types:
  tosca.nodes.nfv.VNF:
    derived_from: tosca.nodes.Root

  example.Curry:
    derived_from: tosca.nodes.nfv.VNF
    properties:
      descriptor_id: {type: string, default: set in vnfd.yaml}
      descriptor_version: {type: string, default: "1.0"}
      provider: {type: string, default: Example}
      product_name: {type: string, default: Curry}
      software_version: {type: string, default: "1.0"}
      flavour_id: {type: string, default: pre_installed}
      flavour_description: {type: string, default: On a cluster that exists}
      vnfm_info: {type: list, entry_schema: {type: string}, default: [Tacker]}
    requirements:
      - virtual_link_external:
          capability: tosca.capabilities.nfv.VirtualLinkable
          occurrences: [0, 1]
