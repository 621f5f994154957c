"""Runs the hooks of one event, one at a time, as Helm does."""

import contextlib
from collections.abc import Callable

from tacker_k8s_driver.engine.executor import delete
from tacker_k8s_driver.engine.executor.apply import Applier
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.preflight import Preflight
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.helm import records
from tacker_k8s_driver.helm.records import HelmRelease
from tacker_k8s_driver.kube.writer import Writer
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import Crd, Job, KubeObject, Pod
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.rules import hooks
from tacker_k8s_driver.rules.changes import Change, ChangeSet, Observed, Policy
from tacker_k8s_driver.rules.differ import Differ
from tacker_k8s_driver.rules.hooks import Hook
from tacker_k8s_driver.rules.ownership import Role
from tacker_k8s_driver.rules.rollout import Expectation
from tacker_k8s_driver.sources.stage import NewRevision

_TO_ITS_END = Expectation(must_finish=True)


class HookRunner:
    """Notes each hook's outcome in ``release``, for the caller to store.

    ``may_replace`` says whether an object of the instance may give way to a hook.
    """

    def __init__(
        self,
        op: Operation,
        writer: Writer,
        waiter: ReadinessWaiter,
        revision: NewRevision,
        release: HelmRelease,
        may_replace: Callable[[Ref], bool] = lambda _: False,
    ) -> None:
        self._writer, self._may_replace = writer, may_replace
        self._op, self._waiter, self._revision = op, waiter, revision
        self.release = release

    def run(self, moment: str) -> None:
        due = self._revision.hooks_at(moment)
        if self._has_succeeded(due):
            return
        succeeded: list[Hook] = []
        for hook in due:
            try:
                self._run(hook)
            except DriverError:
                with contextlib.suppress(DriverError):  # the first failure says more
                    self._delete(hooks.to_delete(succeeded, hook))
                raise
            succeeded.append(hook)
        self._delete(hooks.to_delete(succeeded))

    def try_to_run(self, moment: str) -> None:
        """Go on without a hook that fails, and give back the time that it took."""
        deadline, revision = self._op.deadline, self._revision
        remaining = deadline.remaining
        try:
            self.run(moment)
        except DriverError as error:
            event = f"{moment}-{revision.operation}"
            self._op.log.warning(
                "%s goes on without its %s hook: %s", revision.ref, event, error
            )
            deadline.leave_at_least(remaining)

    def _has_succeeded(self, due: list[Hook]) -> bool:
        """Say whether an earlier try of an install ran them all to the end."""
        # The record has one outcome for a hook that runs both before and after.
        both = {"pre-install", "post-install"}
        return self._revision.operation == "install" and all(
            self.release.hooks[hook.index].phase == records.SUCCEEDED
            and not both <= hook.events
            for hook in due
        )

    def _note(self, hook: Hook, started: str, phase: str) -> None:
        times = {"started_at": started, "completed_at": records.timestamp()}
        self.release = self.release.with_hook(
            hook.index, last_run=times | {"phase": phase}
        )

    def _run(self, hook: Hook) -> None:
        op, waiter, desired = self._op, self._waiter, self._revision.desired(hook)
        ref, started = desired.ref, records.timestamp()
        record = op.inventory.get(ref)
        if record and record.role is Role.OBJECT and not self._may_replace(ref):
            return  # the release has since made a lasting object of this name
        self._note(hook, started, "Failed")
        if not op.cluster.discovery.serves(ref):
            waiter.until_crds_are_established()
        # Helm waits for a Job or a Pod to end, and for nothing else.
        is_awaited = isinstance(desired.manifest.view, Job | Pod | Crd)
        if is_awaited:
            waiter.prepare(desired.manifest.view)
            waiter.informer.wait_for_sync()

        def applied(change: Change, obj: KubeObject) -> None:
            if is_awaited:
                waiter.add(change, obj, _TO_ITS_END)

        observed = Observed()
        refusals = Preflight(op, Policy(), observed).run([[desired]])
        differ = Differ(op.owner, op.inventory.by_key, observed, Policy())
        change_set = ChangeSet([differ.change(desired)], refusals)
        raise_if_any(change_set.problems)
        try:
            Applier(op, self._writer, waiter, Policy()).apply(
                change_set.changes, applied
            )
            waiter.until_ready(ref.__eq__)
        finally:
            waiter.drop(ref)
        self._note(hook, started, records.SUCCEEDED)

    def _delete(self, spent: list[Hook]) -> None:
        op = self._op
        recorded = (op.inventory.get(hook.manifest.ref) for hook in spent)
        for record in [r for r in recorded if r and r.role is Role.HOOK]:
            delete.discard(
                op,
                self._writer,
                [(record, None)] if record.uid else op.locate([record]),
            )
