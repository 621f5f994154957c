tosca_definitions_version: tosca_simple_yaml_1_2

description: >-
  The few types that a CNF's descriptor uses, under the names that ETSI
  NFV-SOL 001 gives them and with only the properties that Tacker reads.

node_types:
  tosca.nodes.nfv.VNF:
    derived_from: tosca.nodes.Root
    properties:
      descriptor_id: {type: string}
      descriptor_version: {type: string}
      provider: {type: string}
      product_name: {type: string}
      software_version: {type: string}
      flavour_id: {type: string}
      flavour_description: {type: string}
      vnfm_info: {type: list, entry_schema: {type: string}}

  tosca.nodes.nfv.Vdu.Compute:
    derived_from: tosca.nodes.Root
    properties:
      name: {type: string}
      description: {type: string}
      vdu_profile: {type: map}

capability_types:
  tosca.capabilities.nfv.VirtualLinkable:
    derived_from: tosca.capabilities.Node

policy_types:
  tosca.policies.nfv.ScalingAspects:
    derived_from: tosca.policies.Root
    properties:
      aspects: {type: map}

  tosca.policies.nfv.VduInitialDelta:
    derived_from: tosca.policies.Root
    properties:
      initial_delta: {type: map}

  tosca.policies.nfv.VduScalingAspectDeltas:
    derived_from: tosca.policies.Root
    properties:
      aspect: {type: string}
      deltas: {type: map}

  tosca.policies.nfv.InstantiationLevels:
    derived_from: tosca.policies.Root
    properties:
      levels: {type: map}
      default_level: {type: string}
