"""What tacker-k8s-conductor does with nobody asking, for both APIs."""
