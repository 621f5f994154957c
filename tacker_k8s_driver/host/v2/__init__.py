"""The ways of Tacker's v2 API, which only ``tacker-k8s-conductor`` serves."""
