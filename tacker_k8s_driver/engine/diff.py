"""Looks at the cluster, by reads and dry runs, and makes the change set. No write."""

import contextlib
from collections.abc import Mapping, Sequence

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.kube.errors import ApiError, Cause
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import Crd, KubeObject, Pod
from tacker_k8s_driver.rules import deletion, namespaces
from tacker_k8s_driver.rules.changes import (
    Action,
    Change,
    ChangeSet,
    Desired,
    Differ,
    Observed,
    Policy,
    Prune,
)
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.ownership import Record, Role
from tacker_k8s_driver.rules.refusals import Forthcoming

_INVALID = (400, 422)


def _is_worth_repeating(error: ApiError) -> bool:
    return error.transient and Cause.SILENT_WEBHOOK not in error.causes


def _is_blocked_by(holders: Sequence[KubeObject], desired: Desired) -> bool:
    view = desired.manifest.view
    return deletion.can_be_in_the_way(view) and any(
        old.ref.key != desired.ref.key and deletion.is_in_the_way(old, view)
        for old in holders
    )


def prunes(op: Operation, desired: Sequence[Desired], policy: Policy) -> list[Change]:
    """Decide on what is recorded and not desired."""
    recorded = Differ(op.owner, op.inventory.by_key, Observed(), policy)
    records = op.still_served(recorded.undesired(desired))

    def must_read(record: Record) -> bool:
        """Otherwise the record is enough, as a delete checks the UID itself."""
        ref = record.ref
        if kinds.is_shared(ref):
            return False
        if record.role is Role.DEPENDENT:  # an operator's child may have a finalizer
            return kinds.is_custom(ref)
        telling = (
            kinds.is_custom(ref) or ref.group_kind in kinds.RUN_PODS | kinds.STORAGE
        )
        partly = policy.prune is Prune.DROPPED
        return bool(
            telling or partly or record.release or record.keep or not record.uid
        )

    observed = Observed(op.read([record for record in records if must_read(record)]))
    by_key = {record.ref.key: record for record in records}
    return Differ(op.owner, by_key, observed, policy).prunes(desired)


class Preflight:
    """Finds the change for each desired object, and what the server would refuse."""

    def __init__(
        self,
        op: Operation,
        policy: Policy,
        live: Mapping[Key, KubeObject] | None = None,
    ) -> None:
        self._op, self._policy = op, policy
        self._observed = Observed(dict(live or {}))
        self._differ = Differ(op.owner, op.inventory.by_key, self._observed, policy)
        self._namespaces_to_make: set[str] = set()
        self._schemas_to_change: set[kinds.GroupKind] = set()
        self._refused: dict[Key, ApiError] = {}

    def run(
        self,
        steps: Sequence[Sequence[Desired]],
        pruned: Sequence[Change] = (),
        *,
        is_partial: bool = False,
    ) -> ChangeSet:
        """``is_partial`` says that some of the package could not be read."""
        desired = [one for step in steps for one in step]
        stored = [d for d in desired if d.ref.group_kind not in kinds.UNSTORED]
        self._list_recorded(stored)
        first = [d for d in stored if kinds.is_a(d.ref, kinds.NAMESPACE, kinds.CRD)]
        _, problems = self._op.attempt(self._examine, first)
        self._note_what_changes(first)
        # What stands in a Namespace that is made anew goes with the old one.
        live = self._observed.live
        for key in [key for key in live if key.namespace in self._namespaces_to_make]:
            del live[key]
        others = [
            d for d in stored if not kinds.is_a(d.ref, kinds.NAMESPACE, kinds.CRD)
        ]
        problems += self._op.attempt(self._examine, others)[1]
        changes = [self._differ.change(one) for one in desired]
        result = ChangeSet([*changes, *pruned], problems)
        numbers = {d.ref.key: number for number, step in enumerate(steps) for d in step}
        written = result.of(Action.CREATE, Action.UPDATE, Action.REPLACE)
        forthcoming = Forthcoming({c.ref.key: numbers[c.ref.key] for c in written})
        outgoing = [c.live for c in result.of(Action.PRUNE, Action.UPDATE) if c.live]
        frees_quota = self._policy.is_fresh and bool(outgoing)
        holders = list(filter(deletion.can_be_in_the_way, outgoing))
        for one in stored:
            if not (error := self._refused.get(one.ref.key)):
                continue
            is_over_quota = Cause.QUOTA in error.causes
            if frees_quota if is_over_quota else _is_blocked_by(holders, one):
                continue  # what goes or changes first makes room
            if self._is_definite(
                one, error, forthcoming, numbers[one.ref.key], is_partial
            ):
                problems.append(self._op.problem(one, error))
        return result

    def _is_passed_over(self, desired: Desired) -> bool:
        return self._policy.scope is Scope.CHANGES and desired.is_as_before

    def _list_recorded(self, desired: Sequence[Desired]) -> None:
        op, live = self._op, self._observed.live
        live.update(
            op.listed(
                one.ref
                for one in desired
                if op.inventory.get(one.ref) and one.ref.key not in live
                if not self._is_passed_over(one)
            )
        )

    def _note_what_changes(self, namespaces_and_crds: Sequence[Desired]) -> None:
        for desired in namespaces_and_crds:
            view, action = desired.manifest.view, self._differ.change(desired).action
            if isinstance(view, Crd):
                if action is Action.UPDATE:
                    self._schemas_to_change.add(view.defined_kind)
            elif action in (Action.CREATE, Action.REPLACE):
                self._namespaces_to_make.add(view.ref.name)

    def _read(self, ref: Ref) -> KubeObject | None:
        obj = self._observed.live[ref.key] = self._op.cluster.get(ref)
        return obj

    def _examine(self, desired: Desired) -> None:
        op, ref = self._op, desired.ref
        if self._is_passed_over(desired):
            return
        if not op.cluster.discovery.serves(ref):
            return  # its CRD is yet to be made
        is_hook = desired.role is Role.HOOK
        may_stand = is_hook or kinds.is_shared(ref) or op.inventory.get(ref)
        elsewhere = ref.namespace in self._namespaces_to_make
        if may_stand and not elsewhere and ref.key not in self._observed.live:
            self._read(ref)
        if ref.group_kind in self._schemas_to_change:
            if ref.key not in self._observed.live:
                self._read(ref)
            return  # a dry run would judge it by the old schema
        # A hook gets no dry run, as the hooks before it are gone again by now.
        is_new = self._differ.change(desired).action is Action.CREATE
        if is_new and op.settings.preflight and not is_hook:
            self._try_create(desired, elsewhere=elsewhere)
        if (change := self._differ.change(desired)).action is Action.UPDATE:
            self._try_update(change, desired)

    def _dry_run(self, manifest: Manifest) -> ApiError | None:
        try:
            self._op.cluster.create(
                manifest.body, dry_run=True, retry=_is_worth_repeating
            )
        except ApiError as error:
            return error
        return None

    def _try_create(self, desired: Desired, *, elsewhere: bool) -> None:
        sent = desired.manifest
        if elsewhere:
            sent = sent.with_fields("metadata", namespace=namespaces.DEFAULT)
        if not (error := self._dry_run(sent)):
            return
        # A quota or a taken port is reported before a taken name.
        maybe_taken = error.status in (403, 409, 422) and not error.lacks_right
        if maybe_taken and not elsewhere and self._read(desired.ref):
            return
        if not self._lacks_default_account(sent):
            self._refused[desired.ref.key] = error

    def _lacks_default_account(self, manifest: Manifest) -> bool:
        """A controller makes that ServiceAccount, a moment after its Namespace."""
        view = manifest.view
        if not isinstance(view, Pod) or view.pod_spec.service_account != "default":
            return False
        with contextlib.suppress(ApiError):
            account = kinds.SERVICE_ACCOUNT.within(view.ref.namespace, "default")
            has_namespace = self._op.cluster.get(
                kinds.NAMESPACE.within("", account.namespace)
            )
            return bool(has_namespace) and not self._op.cluster.get(account)
        return False

    def _try_update(self, change: Change, desired: Desired) -> None:
        key = change.ref.key
        try:
            self._observed.predicted[key] = self._op.cluster.patch(
                change.ref, change.patch, dry_run=True, retry=_is_worth_repeating
            )
        except ApiError as error:
            if error.status == 404:
                self._observed.live[key] = None
            elif error.status == 422 and Cause.WEBHOOK_OR_POLICY not in error.causes:
                self._tell_invalid_from_immutable(desired, error)
            else:
                self._refused[key] = error

    def _tell_invalid_from_immutable(self, desired: Desired, refusal: ApiError) -> None:
        """An object that is valid as a new one has a change to an immutable field."""
        key, error = desired.ref.key, self._dry_run(desired.manifest)
        is_valid = not error or error.status == 409 or Cause.QUOTA in error.causes
        # A Service's own port or address is in the way of a new one.
        is_service = kinds.is_a(desired.ref, kinds.SERVICE)
        if is_valid or (is_service and Cause.IMMUTABLE in refusal.causes):
            self._observed.immutable[key] = str(refusal)
        else:
            self._refused[key] = refusal

    def _is_definite(
        self,
        desired: Desired,
        error: ApiError,
        forthcoming: Forthcoming,
        step: int,
        is_partial: bool,
    ) -> bool:
        """Say whether no earlier object of the package could cure a refusal."""
        if error.causes.keys() & {Cause.SILENT_WEBHOOK, Cause.NO_DRY_RUN}:
            return False
        if not 400 <= error.status < 500 or error.status in (401, 429):
            return True
        by_webhook = Cause.WEBHOOK_OR_POLICY in error.causes
        if error.status in _INVALID and not by_webhook:
            return error.status == 400 or not forthcoming.may_mend_invalid(step)
        if desired.ref.namespace in self._namespaces_to_make or error.status == 409:
            return False
        if error.lacks_right:
            return True
        if is_partial or (by_webhook and forthcoming.may_satisfy_webhook(step)):
            return False
        return not forthcoming.may_admit(desired.manifest, step)
