"""Decides what becomes of a CRD that stands, which others may depend on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.objects import (
    Crd,
    KubeObject,
)
from tacker_k8s_driver.rules import (
    crds,
    ownership,
)
from tacker_k8s_driver.rules.changes import (
    Action,
    Change,
    Desired,
    Handling,
    Observed,
    OnImmutable,
    Policy,
)
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.ownership import Owner


@dataclass(frozen=True)
class CrdChanges:
    owner: Owner
    observed: Observed
    policy: Policy
    # Decides on it as on any other of the instance's objects.
    update: Callable[[Change, Desired, KubeObject], Change]

    def change(self, change: Change, desired: Desired, live: Crd) -> Change:
        if self.policy.scope is Scope.NOTHING:
            return change
        others = sorted(ownership.users(live) - {self.owner.id})
        if others or change.action is Action.SHARE:
            return self._shared(change, desired, live, others)
        body = desired.manifest.body
        resources = self.observed.resources.get(live.ref.key)
        if Handling.FORWARD_ONLY in desired.handling:
            if desired.is_as_before:
                return change
            if crds.is_ahead(live, body, desired.previous):
                return replace(change, reason="it is ahead of the chart's")
            resources = None
        moved = crds.moved_forward(body, live, resources)
        if (
            loss := self._loss(moved, live)
        ) and Handling.CREATE_ONLY not in desired.handling:
            is_strict = self.policy.on_immutable is OnImmutable.REFUSE
            action = Action.CONFLICT if is_strict else Action.UNCHANGED
            return replace(change, action=action, reason=loss)
        change = self.update(change, desired.with_body(moved), live)
        kept = crds.lacking(body, moved)
        if kept and not change.reason and Handling.CREATE_ONLY not in desired.handling:
            reason = f"it keeps {crds.named(kept)}, which a stored resource may use"
            change = replace(change, reason=reason)
        return change

    def _loss(self, crd: Json, live: Crd) -> str:
        """The instance's own resources are written anew with it."""
        if (resources := self.observed.resources.get(live.ref.key)) is not None:
            resources = [r for r in resources if not self.owner.has_labelled(r)]
        if not (lost := crds.losses(crd, live, resources)):
            return ""
        return f"a stored resource would lose {crds.named(lost)}; change that one first"

    def _shared(
        self, change: Change, desired: Desired, live: Crd, others: Sequence[str]
    ) -> Change:
        """Only its versions concern the package; all else is its maker's."""
        body, policy = desired.manifest.body, self.policy
        missing, surplus = crds.lacking(live.raw, body), crds.lacking(body, live.raw)
        if not (missing or surplus or crds.has_other_versions(body, live.raw)):
            return change
        may_write = policy.scope is Scope.DRIFT and not policy.is_fresh
        before = [old.get("spec") for old in desired.previous] or [None]
        is_asked = (
            may_write
            and policy.on_immutable is OnImmutable.REFUSE
            and Handling.CREATE_ONLY not in desired.handling
            and any(spec != body.get("spec") for spec in before)
        )
        how = (
            f"lacks {crds.named(missing)}" if missing else "differs from the package's"
        )
        is_needed = missing or (is_asked and any(before) and not surplus)
        if is_needed and may_write and not others:
            moved = crds.moved_forward(body, live)
            predicted = self.observed.predicted.get(live.ref.key)
            refusal = self._loss(moved, live) or self.observed.immutable.get(
                live.ref.key
            )
            if not refusal:
                return replace(
                    change,
                    action=Action.UPDATE,
                    fields=["spec.versions"],
                    patch={"spec": {"versions": moved["spec"].get("versions")}},
                    predicted=predicted,
                    is_shared=True,
                )
            how += f", and cannot be changed: {refusal}"
        elif others:
            how += f", and VNF instance {others[0]} uses it too"
        if is_needed and is_asked:
            way_out = "apply the new CRD with kubectl, once all its users can take it"
            return replace(change, action=Action.CONFLICT, reason=f"{how}; {way_out}")
        fields = ["spec.versions"] if missing else []
        return replace(change, fields=fields, reason=f"it is shared, and {how}")
