"""CSAR, VNFD, request and YAML in; manifests out, each knowing its place."""
