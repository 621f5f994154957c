"""A Kubernetes infra driver for OpenStack Tacker."""
