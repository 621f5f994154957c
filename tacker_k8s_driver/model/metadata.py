"""The driver's keys in a VNF instance's ``metadata``.

Tacker shows a key with an underscore in camelCase, so these have none.
"""

NAMESPACE = "namespace"
# The version of the driver that last ran an operation. Others ignore ``keep_data``.
DRIVER = "tacker-k8s-driver/version"
# What a terminate left, parted by commas.
KEPT = "tacker-k8s-driver/kept"
# What the last check has found; see ``model.check_result``.
STATUS = "tacker-k8s-driver/status"
PROGRESS = "tacker-k8s-driver/progress"
