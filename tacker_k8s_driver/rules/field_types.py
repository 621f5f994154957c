"""Which fields hold text, for a variable that is a field's whole value."""

import re
from enum import Enum, auto

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Ref

# The keys that lead to a field. An item of a list has the path of the list.
FieldPath = tuple[str, ...]


class FieldType(Enum):
    # It holds text, whatever the variable is.
    TEXT = auto()
    # Or a name, as a port may be.
    INTEGER = auto()
    BOOLEAN = auto()
    # Of a built-in kind, and neither of those two: text, a mapping or a list.
    OTHER = auto()
    UNKNOWN = auto()


# These match the end of "kind.path.to.field". A test holds them to the client's models.
_INTEGERS = re.compile(
    r"(Seconds|Port|Replicas|Threshold|(History|backoff|Length)Limit|Percent(age)?"
    r"|Priority|Count|\.(averageUtilization|backoffLimitPerIndex|completions|count"
    r"|defaultMode|fsGroup|generation|groupPriorityMinimum|handSize|leaseTransitions"
    r"|lun|matchingPrecedence|maxFailedIndexes|maxSkew|maxSurge|maxUnavailable"
    r"|minAvailable|minDomains|mode|nominalConcurrencyShares|number|parallelism"
    r"|partition|port|priority|queues|replicas|runAsGroup|runAsUser|seconds|start"
    r"|supplementalGroups|ttlSecondsAfterFinished|weight|(onE|e)xitCodes\.values"
    r"|policies\.value)|^PriorityClass\.value|^ControllerRevision\.revision)$"
)
_BOOLEANS = re.compile(
    r"\.(adminAccess|allNodes|allocateLoadBalancerNodePorts|allow[A-Z]\w+"
    r"|attachRequired|automountServiceAccountToken|bindsToNode|blockOwnerDeletion"
    r"|chapAuth\w+|clusterScope|ownerReferences\.controller|enableServiceLinks"
    r"|globalDefault|host(IPC|Network|PID|Process|Users)|immutable"
    r"|insecureSkipTLSVerify|manualSelector|optional|paused|perDeviceNodeSelection"
    r"|podInfoOnMount|preventPodSchedulingIfMissing|privileged"
    r"|publishNotReadyAddresses|readOnly|readOnlyRootFilesystem|ready"
    r"|requiresRepublish|runAsNonRoot|seLinuxMount|serviceAccountTokenInSecrets"
    r"|serving|setHostnameAsFQDN|shareProcessNamespace|sslEnabled|stdin|stdinOnce"
    r"|storageCapacity|suspend|terminating|tty|unschedulable)$"
)
# Custom kinds take these parts over from Kubernetes.
_TEXT_MAPS = ("annotations", "labels", "matchLabels", "nodeSelector")
_TEXT_FIELDS = (("env", "value"), ("metadata", "name"), ("metadata", "namespace"))
_BUILT_IN_TEXT_MAPS = (
    "binaryData",
    "data",
    "options",
    "parameters",
    "stringData",
    "volumeAttributes",
)


def of(ref: Ref, path: FieldPath, *, is_item: bool) -> FieldType:
    """``is_item`` says that the value is an item of the list at the path."""
    parent = path[-2] if len(path) > 1 else ""
    is_word = is_item and path[-1] in ("args", "command")
    if is_word or parent in _TEXT_MAPS or path[-2:] in _TEXT_FIELDS:
        return FieldType.TEXT
    if kinds.is_custom(ref) or kinds.is_a(ref, kinds.CRD):
        return FieldType.UNKNOWN
    is_selector = parent == "selector" and not path[-1].startswith("match")
    if is_selector or parent in _BUILT_IN_TEXT_MAPS:
        return FieldType.TEXT
    dotted = ".".join((ref.kind, *path))
    if _INTEGERS.search(dotted):
        return FieldType.INTEGER
    return FieldType.BOOLEAN if _BOOLEANS.search(dotted) else FieldType.OTHER
