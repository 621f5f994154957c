"""Talks to the API server. Only this layer imports the Kubernetes client."""
