"""One look at the cluster before any write: what stands, and what would be refused."""

import re
from collections.abc import Collection
from typing import Self

from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.rules import namespaces, ownership
from tacker_k8s_driver.rules.plan import Plan

_INVALID = (400, 422)
_BY_WEBHOOK = re.compile(r'admission webhook ".*?" ')
_BY_POLICY = "ValidatingAdmissionPolicy"
_MUTATORS = kinds.table(
    admissionregistration="MutatingWebhookConfiguration MutatingAdmissionPolicyBinding"
)
# They decide which Pods, claims and bindings are admitted, without being named.
_GATEKEEPERS = kinds.table(
    core="LimitRange", policy="PodSecurityPolicy", rbac="RoleBinding ClusterRoleBinding"
)


def _is_worth_repeating(error: ApiError) -> bool:
    return error.transient and not error.webhook_is_silent


class Preflight:
    def __init__(self, op: Operation, plan: Plan) -> None:
        self._op, self._plan = op, plan
        self._wave = {m: index for index, wave in enumerate(plan.waves) for m in wave}
        self._namespaces_to_make: set[str] = set()
        self.problems: list[Problem] = []
        # The objects that exist already and that the instance may use.
        self.standing: dict[Key, Json] = {}

    def run(self, skip: Collection[Key] = ()) -> Self:
        stored = [m for m in self._plan.stored if m.ref.key not in skip]
        spaces = [m for m in stored if kinds.is_a(m.ref, kinds.NAMESPACE)]
        self._examine_all(spaces)
        for space in spaces:
            found = self.standing.get(space.ref.key)
            if not found or ownership.is_terminating(found):
                self._namespaces_to_make.add(space.ref.name)
        self._examine_all([m for m in stored if not kinds.is_a(m.ref, kinds.NAMESPACE)])
        return self

    def _examine_all(self, manifests: list[Manifest]) -> None:
        results, problems = self._op.attempt(self._examine, manifests)
        self.standing |= {manifest.ref.key: obj for manifest, obj in results if obj}
        self.problems += problems

    def _existing(self, manifest: Manifest) -> Json | None:
        obj = self._op.cluster.get(manifest.ref)
        if obj and not kinds.is_shared(manifest.ref) and not self._op.owns(obj):
            raise DriverError(ownership.taken_by(obj))
        return obj

    def _examine(self, manifest: Manifest) -> Json | None:
        op, ref = self._op, manifest.ref
        if not op.cluster.discovery.serves(ref):
            return None  # its CRD is yet to be made
        elsewhere = ref.namespace in self._namespaces_to_make
        may_stand = kinds.is_shared(ref) or op.inventory.get(ref)
        if may_stand and not elsewhere and (obj := self._existing(manifest)):
            return obj
        if not op.settings.preflight:
            return None
        sent = manifest
        if elsewhere:
            sent = manifest.with_fields("metadata", namespace=namespaces.DEFAULT)
        try:
            op.cluster.create(sent.body, dry_run=True, retry=_is_worth_repeating)
        except ApiError as error:
            # A quota or a taken port is reported before a taken name.
            maybe_taken = error.status in (403, 409, 422) and not error.lacks_right
            if maybe_taken and not elsewhere and (obj := self._existing(manifest)):
                return obj
            if self._is_definite(manifest, error, elsewhere=elsewhere):
                raise
        return None

    def _is_definite(
        self, manifest: Manifest, error: ApiError, *, elsewhere: bool
    ) -> bool:
        """Say whether no earlier object of the package could cure a refusal."""
        if error.webhook_is_silent or "does not support dry run" in error.message:
            return False
        if not 400 <= error.status < 500 or error.status in (401, 429):
            return True
        earlier = [
            m.ref for m, wave in self._wave.items() if wave < self._wave[manifest]
        ]
        by_webhook = bool(_BY_WEBHOOK.match(error.message))
        by_admission = by_webhook or _BY_POLICY in error.message
        if error.status in _INVALID and not by_admission:
            return error.status == 400 or not any(
                r.group_kind in _MUTATORS for r in earlier
            )
        if elsewhere or error.status == 409:
            return False
        if error.lacks_right:
            return True
        to_come = [ref for ref in earlier if ref.key not in self.standing]
        if self._plan.problems or (by_webhook and to_come):
            return False  # a file that could not be read may hold the cure, too
        if (
            kinds.is_a(manifest.ref, kinds.POD)
            and '"default" not found' in error.message
        ):
            return False  # a controller makes that ServiceAccount
        named = set(re.findall(r"[\w.:-]*\w", error.message)) - {manifest.ref.name}
        return not any(r.name in named or r.group_kind in _GATEKEEPERS for r in to_come)
