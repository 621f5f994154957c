"""Kubernetes objects, their keys and kinds, and the problems found with them."""
