"""Runs a plan's steps, one after the other."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import singledispatchmethod

from tacker_k8s_driver.engine import chart_tests, claims, plan
from tacker_k8s_driver.engine.executor import apply, delete, records, rollouts
from tacker_k8s_driver.engine.executor.apply import Applier
from tacker_k8s_driver.engine.executor.hooks import HookRunner
from tacker_k8s_driver.engine.executor.pods import PodDeleter
from tacker_k8s_driver.engine.executor.prune import Pruner
from tacker_k8s_driver.engine.executor.rollouts import Rollout
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.plan import Plan, PlanStep
from tacker_k8s_driver.engine.planning import Planning
from tacker_k8s_driver.helm.records import UNINSTALLING
from tacker_k8s_driver.kube.writer import Writer
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.applied import with_text_keys
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import KubeObject, StatefulSet
from tacker_k8s_driver.model.problems import Cancelled, DriverError, Problem
from tacker_k8s_driver.rules.changes import Change
from tacker_k8s_driver.rules.hooks import TEST
from tacker_k8s_driver.rules.ownership import Role
from tacker_k8s_driver.rules.rollout import Expectation


class Executor:
    """Runs one plan. ``has_written`` says whether the CNF may have been changed."""

    def __init__(self, op: Operation, planning: Planning, checked: Plan) -> None:
        self._op, self._planning, self.plan = op, planning, checked
        self._waiter, self._writer = planning.waiter, Writer(op.cluster)
        self._pruner = Pruner(op, self._writer, planning.wanted)
        self._pods = PodDeleter(op, self._writer, self._waiter)
        self._rollouts: dict[Ref, Rollout] = {}
        self._due: list[PlanStep] = []
        self.has_written = False

    @property
    def kept(self) -> list[Ref]:
        return self._pruner.kept

    def run(self) -> None:
        """Run the steps up to the commit."""
        self._op.before_first_write()
        self._begin(self.plan)
        try:
            self._run_due()
        except (DriverError, Cancelled) as error:
            self._pruner.forget_gone()
            cause = error.problems[0] if isinstance(error, DriverError) else error
            for rollout in self._rollouts.values():
                rollout.fail(cause)
            raise
        finally:
            # The rollback of a scale knows the new claims by their having no record.
            if not self._planning.wanted.rescale:
                claims.record_made(self._op, self._waiter.cache)

    def finish(self) -> None:
        self._due = list(self.plan.after_commit)
        self._run_due()

    def _begin(self, rest: Plan) -> None:
        self.plan, self._due = rest, list(rest.steps)
        for left in rest.change_set.left_as_they_are():
            self._op.log.warning("%s stays as it is: %s", left.ref, left.reason)
        self._waiter.announce(change.ref for change in rest.change_set.to_await())

    def _run_due(self) -> None:
        while self._due:
            step = self._due.pop(0)
            self.has_written |= step.changes_cnf
            self._take(step)

    @singledispatchmethod
    def _take(self, step: PlanStep) -> None:
        raise NotImplementedError(type(step).__name__)

    @_take.register
    def _write(self, step: plan.Write) -> None:
        def applied(change: Change, obj: KubeObject) -> None:
            if expected := step.expectations.get(change.ref.key):
                self._waiter.add(change, obj, expected)
            else:
                self._waiter.add_unawaited(obj)

        policy = self._planning.wanted.policy
        Applier(self._op, self._writer, self._waiter, policy).apply(
            step.changes, applied
        )

    @_take.register
    def _await_ready(self, step: plan.AwaitReady) -> None:
        self._waiter.until_ready(lambda ref: step.only is None or ref.key in step.only)

    @_take.register
    def _plan_again(self, step: plan.PlanAgain) -> None:
        self._waiter.until_crds_are_established()
        self._begin(self._planning.plan_again(step.position))

    @_take.register
    def _replace_pods(self, step: plan.ReplacePods) -> None:
        for one in step.workloads:
            self._waiter.add(one.record, one.workload, Expectation(one.spared))
        self._pods.delete([pod for one in step.workloads for pod in one.pods])

    @_take.register
    def _delete_stuck_pods(self, step: plan.DeleteStuckPods) -> None:
        self._pods.delete_stuck_from_now_on(step.stateful_sets)

    @_take.register
    def _resume_retention(self, step: plan.ResumeRetention) -> None:
        for ref in step.stateful_sets:
            if (now := self._op.cluster.get(ref)) and self._op.owns(now):
                guard = {"metadata": {"uid": now.uid}}
                self._writer.patch(ref, guard | claims.when_scaled("Delete"))

    def _stateful_sets(self, keys: Collection[Key]) -> Sequence[StatefulSet]:
        found = self._waiter.cache.of_kind(kinds.STATEFUL_SET)
        return [
            s
            for s in found
            if isinstance(s, StatefulSet) and s.ref.key in keys and self._op.owns(s)
        ]

    @_take.register
    def _record_claims(self, step: plan.RecordClaims) -> None:
        op, cache = self._op, self._waiter.cache
        sets = self._stateful_sets(step.stateful_sets)
        op.inventory.write(claims.newly_made(op, cache, sets))
        apply.take_up_claims(op, self._writer, cache, sets)

    @_take.register
    def _delete_surplus_claims(self, step: plan.DeleteSurplusClaims) -> None:
        op, cache = self._op, self._waiter.cache
        surplus = [
            (claim, cache.objects[claim.uid])
            for owner in self._stateful_sets(step.counts)
            for claim in claims.newly_made(op, cache, [owner])
            if claims.is_beyond(claim.ref, owner, step.counts[owner.ref.key])
            if not claim.keep
        ]
        delete.discard(op, self._writer, surplus)
        for _, claim in surplus:
            cache.remove(claim)

    @_take.register
    def _run_hooks(self, step: plan.RunHooks) -> None:
        rollout = self._rollouts[step.revision.ref]
        runner = HookRunner(
            self._op,
            self._writer,
            self._waiter,
            step.revision,
            rollout.release,
            lambda ref: ref not in step.lasting,
        )
        try:
            (runner.try_to_run if step.may_fail else runner.run)(step.moment)
        finally:
            rollout.release = runner.release

    @_take.register
    def _run_tests(self, step: plan.RunTests) -> None:
        tests, rollout = step.revision, self._rollouts.get(step.revision.ref)
        chart_tests.record_left_by_helm(self._op, tests)
        release = rollout.release if rollout else tests.release
        runner = HookRunner(self._op, self._writer, self._waiter, tests, release)
        try:
            runner.run(TEST)
        except DriverError as error:
            failed = Problem("a test has failed", subject=str(tests.ref))
            raise DriverError(failed, *error.problems) from None
        finally:
            if rollout:
                rollout.release = runner.release

    @_take.register
    def _run_delete_hooks(self, step: plan.RunDeleteHooks) -> None:
        op, ref, number = self._op, step.revision.ref, step.revision.release.number
        stored = next(r for r in op.context.history(ref) if r.number == number)
        # An earlier try has run them, and may have deleted what they need.
        if step.moment == "pre" and stored.status == UNINSTALLING:
            return
        runner = HookRunner(
            op, self._writer, self._waiter, step.revision, stored.release
        )
        try:
            (runner.try_to_run if step.may_fail else runner.run)(step.moment)
        except DriverError as error:
            way_out = (
                f"a FORCEFUL terminate goes on without its {step.moment}-delete hook"
            )
            raise DriverError(
                *error.problems, Problem(way_out, subject=str(ref))
            ) from None
        rollouts.store(op, self._writer, ref, runner.release, UNINSTALLING)

    @_take.register
    def _set_release_status(self, step: plan.SetReleaseStatus) -> None:
        rollouts.store(self._op, self._writer, step.ref, step.release, step.status)

    @_take.register
    def _begin_release(self, step: plan.BeginRelease) -> None:
        rollout = Rollout(self._op, self._writer, step.revision)
        rollout.begin(step.position)
        self._rollouts[step.revision.ref] = rollout

    @_take.register
    def _finish_release(self, step: plan.FinishRelease) -> None:
        self._rollouts.pop(step.ref).succeed()

    @_take.register
    def _forget_release(self, step: plan.ForgetRelease) -> None:
        rollouts.forget(self._op, self._writer, step.record)

    @_take.register
    def _delete(self, step: plan.Delete) -> None:
        self._pruner.delete(list(step.changes), list(step.later))

    @_take.register
    def _delete_hook_objects(self, step: plan.DeleteHookObjects) -> None:
        self._pruner.delete_with_hook_objects(step.releases, step.changes)

    @_take.register
    def _await_deletion(self, _step: plan.AwaitDeletion) -> None:
        self._pruner.wait()

    @_take.register
    def _forget_gone(self, step: plan.ForgetGone) -> None:
        self._pruner.forget_gone(step.changes)

    @_take.register
    def _label(self, step: plan.Label) -> None:
        op = self._op
        found = [(c.record, c.live) for c in step.changes if c.record and c.live]
        op.inventory.write(replace(record, uid=obj.uid) for record, obj in found)
        unlabelled = [
            obj
            for record, obj in found
            if record.role is Role.OBJECT and not op.owner.has_labelled(obj)
        ]
        op.cluster.gather(lambda obj: apply.label(op, self._writer, obj), unlabelled)

    @_take.register
    def _reserve(self, step: plan.Reserve) -> None:
        for ref in step.refs:
            apply.reserve(self._op, self._writer, ref)

    @_take.register
    def _give_back(self, step: plan.GiveBack) -> None:
        self._op.cluster.gather(lambda o: apply.unlabel(self._writer, o), step.objects)
        self._op.inventory.forget(step.records)

    @_take.register
    def _disown(self, step: plan.Disown) -> None:
        self._pruner.disown(step.changes)

    @_take.register
    def _orphan(self, step: plan.Orphan) -> None:
        self._pruner.orphan(step.objects)

    @_take.register
    def _leave_secrets(self, step: plan.LeaveSecrets) -> None:
        self._pruner.leave_secrets(step.secrets)

    @_take.register
    def _put_back_secrets(self, step: plan.PutBackSecrets) -> None:
        for live, data in step.secrets:
            whole = dict.fromkeys(live.data) | data
            self._writer.patch(live.ref, {"metadata": {"uid": live.uid}, "data": whole})

    @_take.register
    def _leave_shared(self, step: plan.LeaveShared) -> None:
        self._pruner.leave_shared(step.makers)

    @_take.register
    def _store_pending_record(self, step: plan.StorePendingRecord) -> None:
        records.store_pending(self._op, self._writer, step.revision, step.restore_point)

    @_take.register
    def _store_record(self, step: plan.StoreRecord) -> None:
        wanted, revision = self._planning.wanted, step.revision
        claim_uids = claims.uids_in_use(self._waiter.cache, wanted.stages)
        if not (wanted.present or wanted.policy.is_fresh):
            # Only an update accepts a claim that is not the one it was.
            scaled = self._stateful_sets(
                wanted.rescale.counts if wanted.rescale else ()
            )
            claim_uids = {
                key: uid
                for key, uid in (claim_uids | revision.claims).items()
                if not claims.is_surplus(key, scaled)
            }
        try:
            with_claims = revision.with_fields(claims=with_text_keys(claim_uids))
            records.store(self._op, self._writer, with_claims)
        except records.RecordRefused as refusal:
            if step.is_required:
                raise
            self._op.log.warning(
                "It can be updated only once this is mended: %s", refusal
            )
