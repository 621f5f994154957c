"""tacker-k8s fleet: brings Tacker to what a fleet file says."""
