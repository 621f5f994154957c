"""Each operation of the VNF LCM API, as a policy over the engine."""
