"""Writes a change set's objects wave by wave, each recorded before it is sent."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from tacker_k8s_driver.engine import claims
from tacker_k8s_driver.engine.executor import delete, sharing
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.helm.records import STORED_AS
from tacker_k8s_driver.kube.connection import ShouldRetry
from tacker_k8s_driver.kube.errors import ApiError, Cause
from tacker_k8s_driver.kube.writer import Writer
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import Binding, Job, KubeObject, StatefulSet
from tacker_k8s_driver.model.problems import (
    Cancelled,
    DriverError,
    Problem,
    raise_if_any,
)
from tacker_k8s_driver.rules import adoption, comparison, managers, ownership
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Action, Change, Desired, Observed, Policy
from tacker_k8s_driver.rules.differ import Differ
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.ownership import (
    KEPT_BY,
    LABEL,
    TACKER_LABEL,
    Provenance,
    Record,
    Role,
)

_TRIES_WHEN_TOO_SOON = 8
_TRIES_FOR_A_NEW_SCHEMA = 3


class MustRecreate(DriverError):
    """An earlier object of that name must go before the new one can be made."""

    def __init__(self, obj: KubeObject) -> None:
        super().__init__("an earlier object of this name is still in the way")
        self.obj = obj


class Applier:
    """Applies changes once, and decides one anew if its object has changed since."""

    def __init__(
        self, op: Operation, writer: Writer, waiter: ReadinessWaiter, policy: Policy
    ) -> None:
        self._writer = writer
        self._op, self._waiter, self._policy = op, waiter, policy
        # Workers add to these, and the operation's own thread stores them.
        self._made: list[Record] = []
        self._to_forget: list[Record] = []
        self._never_made: set[Key] = set()
        self._refusals: list[Problem] = []

    def apply(
        self, changes: Sequence[Change], applied: Callable[[Change, KubeObject], object]
    ) -> None:
        """``applied`` hears of each object that is the instance's, wave by wave."""
        inventory = self._op.inventory
        due = [c for c in changes if c.desired and c.action is not Action.KEEP]
        due = [c for c in due if c.live or c.action is not Action.UNCHANGED]
        new = [
            self._record(change)
            for change in due
            if not inventory.get(change.ref) and self._is_recorded(change)
        ]
        inventory.write(new)
        waves = [list(w) for _, w in itertools.groupby(due, lambda c: _desired(c).wave)]
        try:
            while waves:
                self._apply_wave(waves.pop(0), applied)
        except (DriverError, Cancelled):
            # Workers may still be under way, but none starts on a later wave.
            later = {c.ref.key for wave in waves for c in wave if not c.live}
            unmade = later | self._never_made
            self._to_forget += [record for record in new if record.ref.key in unmade]
            raise
        finally:
            inventory.write(list(self._made))
            inventory.forget(list(self._to_forget))

    def _is_recorded(self, change: Change) -> bool:
        if _is_shared(change) and change.live:
            return bool(ownership.users(change.live))
        return change.ref.group_kind not in kinds.UNSTORED

    def _record(self, change: Change, uid: str = "") -> Record:
        desired, policy = _desired(change), self._policy
        is_local = (
            policy.scope in (Scope.NOTHING, Scope.CHANGES) and not policy.is_fresh
        )
        if change.record and is_local and desired.role is not Role.HOOK:
            return replace(change.record, uid=uid)
        return Record(
            change.ref,
            desired.wave,
            uid,
            change.source,
            Role.SHARED if _is_shared(change) else desired.role,
            desired.release,
            ownership.is_kept(desired.manifest.view),
            self._provenance(change),
        )

    def _provenance(self, change: Change) -> Provenance:
        live, record = change.live, self._op.inventory.get(change.ref)
        if record and record.provenance is Provenance.ADOPTED:
            return record.provenance
        is_taken_up = live and (
            (record and record.provenance is Provenance.EARLIER_INSTANCE)
            or ownership.was_left_for(live, _desired(change).manifest.view)
        )
        return Provenance.EARLIER_INSTANCE if is_taken_up else Provenance.DRIVER

    def _on_tick(self) -> None:
        """Don't sit out a silent webhook when the operation has already failed."""
        raise_if_any(list(self._refusals))
        self._waiter.check()

    def _apply_wave(
        self, wave: list[Change], applied: Callable[[Change, KubeObject], object]
    ) -> None:
        op, waiter = self._op, self._waiter
        if any(not op.cluster.discovery.serves(change.ref) for change in wave):
            waiter.until_crds_are_established()
        created = [_desired(c).manifest.view for c in wave if c.action is Action.CREATE]
        if any(isinstance(obj, StatefulSet) for obj in created):
            waiter.informer.update(wait=False)
            take_up_claims(op, self._writer, waiter.cache, created)
        while wave:
            outcomes = self._ensure_all(wave)
            raise_if_any(self._refusals)
            blocked = []
            for change, outcome in zip(wave, outcomes, strict=True):
                if isinstance(outcome, MustRecreate):
                    blocked.append((change, outcome.obj))
                elif isinstance(outcome, KubeObject):
                    applied(change, outcome)
            delete.make_way(
                op,
                self._writer,
                [(self._record(c, obj.uid), obj) for c, obj in blocked],
            )
            wave = [replace(c, action=Action.CREATE, live=None) for c, _ in blocked]

    def _is_in_place(self, change: Change) -> bool:
        live, is_own = change.live, not _is_shared(change)
        is_settled = live and self._op.owns(live) and KEPT_BY not in live.annotations
        return bool(is_own and is_settled and change.action is Action.UNCHANGED)

    def _ensure_all(self, wave: list[Change]) -> list[KubeObject | DriverError | None]:
        """Only those that take a request get a thread."""
        in_place = list(map(self._is_in_place, wave))
        due = [
            change for change, stays in zip(wave, in_place, strict=True) if not stays
        ]
        written = iter(self._op.cluster.each(self._ensure, due, self._on_tick))
        return [
            self._ensure(change) if stays else next(written)
            for change, stays in zip(wave, in_place, strict=True)
        ]

    def _ensure(self, change: Change) -> KubeObject | None:
        """Return the object if it is ours to wait for."""
        try:
            if change.ref.group_kind in kinds.UNSTORED:
                self._post_unstored(_desired(change).manifest)
                return None
            while True:
                try:
                    return self._write(change)
                except ApiError as error:
                    change = self._decide_again(change, error)
        except MustRecreate:
            raise
        except DriverError as error:
            self._refusals.append(self._op.problem(change, error))
            raise

    def _write(self, change: Change) -> KubeObject | None:
        op, obj = self._op, change.live
        if not obj:
            obj = self._post(_desired(change).manifest)
        elif change.action is Action.REPLACE:
            raise MustRecreate(obj)
        elif change.action is Action.CONFLICT:
            if not op.owns(obj):
                self._to_forget.append(self._record(change))
            raise DriverError(change.reason)
        elif _is_shared(change):
            if change.patch:
                obj = self._writer.patch(change.ref, _guarded(change.patch, obj))
            outcomes = (
                self._made if sharing.join(op, self._writer, obj) else self._to_forget
            )
            outcomes.append(self._record(change, obj.uid))
            op.progress(change.ref, "exists, and is shared")
            return None
        elif change.action is Action.UPDATE:
            is_taking = not op.owner.has_labelled(obj)
            patch = _guarded(change.patch, obj, is_taking=is_taking)
            obj = self._writer.patch(change.ref, patch, unless_final(obj.ref))
        if change.live and (KEPT_BY in obj.annotations or not op.owns(obj)):
            # An earlier instance kept it for this one.
            obj = label(op, self._writer, obj)
        self._made.append(self._record(change, obj.uid))
        return obj

    def _decide_again(self, change: Change, error: ApiError) -> Change:
        """Return what to do next if the object has changed meanwhile, or else raise."""
        op, ref = self._op, change.ref
        if error.lacks_right and not change.live:
            self._never_made.add(ref.key)
        # After a lost reply, a quota or a port refuses our own object.
        races = (404, 409, 422) if change.live else (403, 409, 422)
        if error.status not in races or error.lacks_right:
            raise error
        live = op.cluster.get(ref)
        uids = [obj.uid if obj else None for obj in (change.live, live)]
        if uids[0] == uids[1] and (error.status != 409 or not op.deadline.remaining):
            raise error
        was_there = bool(live and change.record and change.record.uid == live.uid)
        if live and not change.live and not was_there and op.owner.has_labelled(live):
            is_finishing = isinstance(live, Job)  # under its time to live
            if is_finishing or not live.is_terminating:
                return replace(change, action=Action.UNCHANGED, live=live)
        observed = Observed({ref.key: live})
        if live and change.live and uids[0] == uids[1]:
            observed.live[ref.key] = managers.with_list_keys(live, change.live)
            is_counted = "spec.replicas" in change.fields
            observed.unscaled = {ref.key} if is_counted else set()
            observed.dry_runs = {ref.key: change.dry_runs} if change.dry_runs else {}
        differ = Differ(op.owner, op.inventory.by_key, observed, self._policy)
        return differ.change(_desired(change))

    def _post(self, manifest: Manifest) -> KubeObject:
        return self._writer.create(manifest.body, unless_final(manifest.ref))

    def _post_unstored(self, manifest: Manifest) -> None:
        """Send a review or a Binding, of which the server keeps nothing."""
        try:
            self._post(manifest)
        except ApiError as error:
            view, bound_to = manifest.view, error.causes.get(Cause.ALREADY_BOUND)
            if not isinstance(view, Binding) or bound_to != (view.node_name,):
                raise
        self._op.progress(manifest.ref, "answered")


def unless_final(ref: Ref) -> ShouldRetry:
    """Also repeat, a few times, what the server refuses until it has caught up."""
    tries = iter(range(_TRIES_WHEN_TOO_SOON))
    schema_tries = iter(range(_TRIES_FOR_A_NEW_SCHEMA))

    def retry(error: ApiError) -> bool:
        if Cause.TOO_SOON in error.causes and next(tries, None) is not None:
            return True
        # The schema of a CRD that was just updated takes a moment to hold.
        may_be_stale = kinds.is_custom(ref) and error.status in (400, 422)
        return error.transient or (
            may_be_stale and next(schema_tries, None) is not None
        )

    return retry


def _is_shared(change: Change) -> bool:
    return change.action is Action.SHARE or change.is_shared


def _desired(change: Change) -> Desired:
    assert change.desired  # only a prune has none
    return change.desired


def _guarded(patch: Json, obj: KubeObject, *, is_taking: bool = False) -> Json:
    """Make the server refuse a patch to any other object of the name.

    A list is sent whole, so it must also be made from the object's latest version.
    So must a patch that takes the object, as another instance may have done so since.
    """
    guards = {"uid": obj.uid}
    if is_taking or comparison.has_list(patch):
        guards["resourceVersion"] = obj.resource_version
    return patch | {"metadata": patch.get("metadata", {}) | guards}


def label(op: Operation, writer: Writer, obj: KubeObject) -> KubeObject:
    marks = {"labels": {LABEL: op.owner.id}, "annotations": {KEPT_BY: None}}
    return writer.patch(obj.ref, _guarded({"metadata": marks}, obj))


def reserve(op: Operation, writer: Writer, ref: Ref) -> None:
    while (obj := op.cluster.get(ref)) and not op.owner.has_labelled(obj):
        if adoption.is_another_instances(obj, op.owner):
            raise DriverError(Problem(ownership.taken_by(obj), subject=str(ref)))
        patch = {"metadata": {"labels": {LABEL: op.owner.id}}}
        try:
            writer.patch(ref, _guarded(patch, obj, is_taking=True))
            return
        except ApiError as error:
            if error.status != 409 or not op.deadline.remaining:
                raise DriverError(Problem(str(error), subject=str(ref))) from None


def unlabel(writer: Writer, obj: KubeObject) -> KubeObject:
    labels = dict.fromkeys((LABEL, TACKER_LABEL, STORED_AS))
    return writer.patch(obj.ref, _guarded({"metadata": {"labels": labels}}, obj))


def take_up_claims(
    op: Operation, writer: Writer, cache: ObjectCache, sets: Sequence[KubeObject]
) -> None:
    """Note the claims that were there before these sets, and label the kept ones."""
    kept = claims.note_preexisting(op, cache, sets)
    op.cluster.gather(lambda claim: label(op, writer, claim), kept)


def disown(op: Operation, writer: Writer, obj: KubeObject) -> KubeObject:
    """Leave a kept object to nobody, or to the next instance that defines it."""
    marks = {
        "labels": {LABEL: None, TACKER_LABEL: None},
        "annotations": {KEPT_BY: op.owner.id},
    }
    return writer.patch(obj.ref, _guarded({"metadata": marks}, obj))
