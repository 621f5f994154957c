"""The tacker-k8s and tacker-k8s-db-manage commands."""
