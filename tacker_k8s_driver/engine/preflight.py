"""Looks at the cluster for the planner, by reads and dry runs."""

import contextlib
from collections.abc import Iterator, Sequence

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.update_checks import UpdateChecks, is_worth_repeating
from tacker_k8s_driver.kube.errors import ApiError, Cause
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import Crd, KubeObject, Pod, RunsPods
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.rules import deletion, namespaces, succession
from tacker_k8s_driver.rules.changes import (
    WRITES,
    Action,
    Change,
    ChangeSet,
    Desired,
    Observed,
    Policy,
    Prune,
)
from tacker_k8s_driver.rules.differ import Differ
from tacker_k8s_driver.rules.managers import FieldManagers
from tacker_k8s_driver.rules.ownership import Record, Role
from tacker_k8s_driver.rules.refusals import PendingObjects

_INVALID = (400, 422)


def _is_blocked_by(holders: Sequence[KubeObject], desired: Desired) -> bool:
    needed = succession.held_by(desired.manifest.view)
    others = (old for old in holders if old.ref.key != desired.ref.key)
    return bool(needed) and any(needed & succession.held_by(old) for old in others)


def read_undesired(
    op: Operation, desired: Sequence[Desired], policy: Policy, observed: Observed
) -> dict[Key, Record]:
    """Read what may be pruned. Return the inventory less what is no longer served."""
    inventory = dict(op.inventory.by_key)
    undesired = Differ(op.owner, inventory, observed, policy).undesired(desired)
    served = op.still_served(undesired)
    for record in undesired:
        del inventory[record.ref.key]
    inventory |= {record.ref.key: record for record in served}

    def must_read(record: Record) -> bool:
        """Anybody may have marked an object to be kept."""
        if kinds.is_shared(record.ref):  # it is read when it is given up
            return policy.prune is Prune.RENEWABLE
        if record.role is Role.DEPENDENT:  # an operator's child may have a finalizer
            return kinds.is_custom(record.ref)
        return record.ref.key not in observed.live

    observed.live.update(op.read([r for r in served if must_read(r)]))
    return inventory


class Preflight:
    """Reads and dry-runs the desired objects, to find what the server refuses."""

    def __init__(self, op: Operation, policy: Policy, observed: Observed) -> None:
        self._op, self._policy, self._observed = op, policy, observed
        self._differ = Differ(op.owner, op.inventory.by_key, observed, policy)
        self._namespaces_to_make: set[str] = set()
        self._schemas_to_change: set[kinds.GroupKind] = set()
        self._refused: dict[Key, ApiError] = {}
        self._updates = UpdateChecks(op, self._differ, self._refused)

    def run(
        self,
        steps: Sequence[Sequence[Desired]],
        pruned: Sequence[Change] = (),
        *,
        is_partial: bool = False,
    ) -> list[Problem]:
        """``is_partial`` says that some of the package could not be read."""
        desired = [one for step in steps for one in step]
        stored = [d for d in desired if d.ref.group_kind not in kinds.UNSTORED]
        self._list_recorded(stored)
        self._note_lost_autoscalers(stored, pruned)
        first = [d for d in stored if kinds.is_a(d.ref, kinds.NAMESPACE, kinds.CRD)]
        problems = self._examine_all(first)
        self._note_what_changes(first)
        # What stands in a Namespace that is made anew goes with the old one.
        live = self._observed.live
        for key in [key for key in live if key.namespace in self._namespaces_to_make]:
            del live[key]
        others = [
            d for d in stored if not kinds.is_a(d.ref, kinds.NAMESPACE, kinds.CRD)
        ]
        problems += self._examine_all(others)
        if self._refused:
            problems += self._definite_refusals(steps, pruned, is_partial)
        return problems

    def _note_lost_autoscalers(
        self, desired: Sequence[Desired], pruned: Sequence[Change]
    ) -> None:
        going = [c.live for c in pruned if c.live and c.action is Action.PRUNE]
        if not going:
            return
        scaled = {succession.scaled_by(one.manifest.view) for one in desired}
        for autoscaler in going:
            if (
                workload := succession.scaled_by(autoscaler)
            ) and workload not in scaled:
                self._observed.unscaled.add(workload)
                self._observed.in_the_way.add(autoscaler.ref.key)

    def _examine_all(self, desired: Sequence[Desired]) -> list[Problem]:
        op, live, problems = self._op, self._observed.live, []
        changed = [
            one
            for one in desired
            if one.previous and not one.is_as_before and one.role is Role.OBJECT
            if live.get(one.ref.key)
            and one.ref.group_kind not in self._schemas_to_change
        ]

        def examine() -> None:
            in_doubt = [one for one in desired if not self._is_known_unchanged(one)]
            problems.extend(op.attempt(self._examine, in_doubt)[1])

        # A changed object will need both dry runs, so they share a round trip.
        op.cluster.each(self._updates.create, changed, meanwhile=examine)
        return problems + op.attempt(self._updates.finish, self._updates.begun())[1]

    def _is_known_unchanged(self, desired: Desired) -> bool:
        """It takes no request, and on a thread would only contend for the GIL."""
        live = self._observed.live.get(desired.ref.key)
        if not live or isinstance(live, Crd) or not FieldManagers.of(live).is_tracked:
            return False
        self._op.deadline.stop_if_cancelled()
        return self._differ.change(desired).action is Action.UNCHANGED

    def _makes_room(
        self, one: Desired, error: ApiError, pruned: Sequence[Change]
    ) -> bool:
        """Note a pruned object of its kind that the server names, or a quota counts."""
        alike = [
            change.ref
            for change in pruned
            if change.action is Action.PRUNE
            if change.ref.group_kind == one.ref.group_kind
        ]
        if Cause.QUOTA in error.causes:
            here = (ref for ref in alike if ref.namespace == one.ref.namespace)
            going = [r for r in here if r.key not in self._observed.in_the_way][:1]
        else:
            going = [ref for ref in alike if succession.is_named_in(str(error), ref)]
        self._observed.in_the_way.update(ref.key for ref in going)
        return bool(going)

    def _definite_refusals(
        self,
        steps: Sequence[Sequence[Desired]],
        pruned: Sequence[Change],
        is_partial: bool,
    ) -> Iterator[Problem]:
        desired = [one for step in steps for one in step]
        result = ChangeSet([*map(self._differ.change, desired), *pruned])
        numbers = {d.ref.key: number for number, step in enumerate(steps) for d in step}
        written = result.of(*WRITES)
        pending = PendingObjects({c.ref.key: numbers[c.ref.key] for c in written})
        outgoing = [c.live for c in result.of(Action.PRUNE, Action.UPDATE) if c.live]
        holders = [obj for obj in outgoing if not isinstance(obj, RunsPods)]
        frees_quota = self._policy.is_fresh and bool(outgoing)
        is_blocked = self._policy.has_unfinished_update and any(
            deletion.may_block(obj.ref) for obj in outgoing
        )
        for one in desired:
            if not (error := self._refused.get(one.ref.key)):
                continue
            is_over_quota = Cause.QUOTA in error.causes
            if frees_quota if is_over_quota else _is_blocked_by(holders, one):
                continue  # what goes or changes first makes room
            is_new = not (self._observed.live.get(one.ref.key) or error.lacks_right)
            if is_new and self._makes_room(one, error, pruned):
                continue
            is_by_admission = (
                error.status == 403 or Cause.WEBHOOK_OR_POLICY in error.causes
            )
            if is_blocked and is_by_admission and not error.lacks_right:
                continue  # what a half-done update has left goes first
            if self._is_definite(one, error, pending, numbers[one.ref.key], is_partial):
                yield self._op.problem(one, error)

    def _list_recorded(self, desired: Sequence[Desired]) -> None:
        op, live = self._op, self._observed.live
        live.update(
            op.listed(
                one.ref
                for one in desired
                if op.inventory.get(one.ref) and one.ref.key not in live
                if not self._policy.passes_over(one)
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
        if self._policy.passes_over(desired):
            return
        if not op.cluster.discovery.serves(ref):
            return  # its CRD is yet to be made
        is_hook = desired.role is Role.HOOK
        may_stand = is_hook or kinds.is_shared(ref) or op.inventory.get(ref)
        elsewhere = ref.namespace in self._namespaces_to_make
        if may_stand and not elsewhere and ref.key not in self._observed.live:
            self._read(ref)
        has_new_schema = ref.group_kind in self._schemas_to_change
        if has_new_schema and ref.key not in self._observed.live:
            self._read(ref)
        if not is_hook and (live := self._observed.live.get(ref.key)):
            self._updates.learn_of(desired, live)
        if has_new_schema:
            return  # a dry run would judge it by the old schema
        change = self._differ.change(desired)
        # A hook gets no dry run, as the hooks before it are gone again by now.
        if change.action is Action.CREATE and op.settings.preflight and not is_hook:
            self._try_create(desired, elsewhere=elsewhere)
            if live := self._observed.live.get(ref.key):  # its name is taken after all
                self._updates.learn_of(desired, live)
                change = self._differ.change(desired)
        if change.action is Action.UPDATE:
            self._updates.begin(change)

    def _dry_run(self, manifest: Manifest) -> ApiError | None:
        try:
            self._op.cluster.dry_run_create(manifest.body, is_worth_repeating)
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

    def _is_definite(
        self,
        desired: Desired,
        error: ApiError,
        pending: PendingObjects,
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
            return error.status == 400 or not pending.may_mend_invalid(step)
        if desired.ref.namespace in self._namespaces_to_make or error.status == 409:
            return False
        if error.lacks_right:
            return True
        if is_partial or (by_webhook and pending.may_satisfy_webhook(step)):
            return False
        return not pending.may_admit(desired.manifest, step)
