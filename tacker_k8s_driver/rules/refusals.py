"""Whether an earlier object of a package could cure the refusal of a later one."""

import math
from collections.abc import Collection, Mapping

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.rules import references

_MUTATORS = kinds.table(
    admissionregistration="MutatingWebhookConfiguration MutatingAdmissionPolicyBinding"
)
# They decide which Pods, claims and bindings are admitted, without being named.
_GATEKEEPERS = kinds.ROLE_BINDINGS | kinds.table(
    core="LimitRange ResourceQuota", policy="PodSecurityPolicy"
)


class PendingObjects:
    """The objects that are yet to be written, each with the number of its step."""

    def __init__(self, steps: Mapping[Key, int]) -> None:
        self._steps = steps
        self._first = min(steps.values(), default=math.inf)
        self._first_mutator = self._first_of(_MUTATORS)
        self._first_gatekeeper = self._first_of(_GATEKEEPERS)

    def _first_of(self, wanted: Collection[kinds.GroupKind]) -> float:
        found = (n for key, n in self._steps.items() if (key.group, key.kind) in wanted)
        return min(found, default=math.inf)

    def may_mend_invalid(self, step: int) -> bool:
        return self._first_mutator < step

    def may_satisfy_webhook(self, step: int) -> bool:
        """A webhook or an admission policy may look at any object."""
        return self._first < step

    def may_admit(self, manifest: Manifest, step: int) -> bool:
        return self._first_gatekeeper < step or any(
            self._steps.get(key, math.inf) < step
            for key in references.consulted_by_admission(manifest)
        )
