"""The driver's keys in a VNF instance's ``metadata``.

Tacker shows a key with an underscore in camelCase, so these have none.
"""

NAMESPACE = "namespace"
PROGRESS = "tacker-k8s-driver/progress"
