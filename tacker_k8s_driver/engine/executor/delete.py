"""Deletes objects, and follows them and their dependents until they are gone."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace

from tacker_k8s_driver.engine import claims, inspection
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.kube.writer import Writer
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import Claim, KubeObject, Pod, StatefulSet
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.rules import deletion, diagnosis, ownership
from tacker_k8s_driver.rules.ownership import Record, Role

RecordsAndObjects = Sequence[tuple[Record, KubeObject | None]]


class Deleter:
    """``grace`` is for Pods; None leaves each its own.

    A grace period on a workload's delete never reaches its Pods, so each
    dependent is deleted here as soon as its owner is gone.

    With ``keep_claims`` the instance lives on, and so a Pod that is stranded on a
    dead node is not waited for. The claims of ``spared_sets`` stay in any case.
    """

    def __init__(
        self,
        op: Operation,
        writer: Writer,
        grace: int | None = None,
        *,
        keep_claims: bool = False,
        spared_sets: Collection[Key] = (),
    ) -> None:
        self._writer, self._spared_sets = writer, spared_sets
        self._op, self._grace, self._keep_claims = op, grace, keep_claims
        self._informer = op.deletion_informer
        self._cache = self._informer.cache
        self._followed: set[Ref] = set()
        self._marked: dict[str, Record] = {}
        # Those that go when their owners, listed here, have gone.
        self._waiting_on: dict[str, list[str]] = {}
        self._stateful_sets: list[StatefulSet] = []
        self._asked: set[str] = set()
        self._gone: set[str] = set()
        self._refused: dict[str, Problem] = {}

    def follow(self, kind: Ref, *, required: bool = True) -> None:
        self._informer.follow(inspection.subscription_to(kind), required=required)

    def mark_for_deletion(self, found: RecordsAndObjects) -> list[Record]:
        """Take on records, with their objects where known, and record dependents."""
        records = [replace(r, uid=obj.uid) if obj else r for r, obj in found]
        self._followed |= inspection.follow_dependents(
            self._op, (r.ref for r in records)
        )
        self._informer.wait_for_sync()
        self._marked |= {record.uid: record for record in records}
        self._stateful_sets += [obj for _, obj in found if isinstance(obj, StatefulSet)]
        self._find_dependents()
        pods = [
            pod
            for pod in self._cache.of_kind(kinds.POD)
            if isinstance(pod, Pod) and pod.uid in self._marked
        ]
        own_graces = (pod.pod_spec.grace for pod in pods)
        self._op.deadline.extend(self._grace or max(own_graces, default=0))
        self._hold_back_the_collector(pods)
        return records

    def _hold_back_the_collector(self, pods: list[Pod]) -> None:
        """Orphan where the garbage collector would get there first and do harm.

        It gives a Pod its own grace, which cannot then be lengthened. And under a
        retention policy it takes all of a StatefulSet's claims, whoever made them.
        """
        short = (pod for pod in pods if (self._grace or 0) > pod.pod_spec.grace)
        owners = {uid for pod in short for uid in pod.owner_uids if uid in self._marked}
        owners |= {s.uid for s in self._stateful_sets if s.when_deleted == "Delete"}
        self._cache.orphaning |= owners

        def ask_to_orphan(record: Record) -> None:
            obj = self._cache.objects.get(record.uid)
            finalizers = sorted({*(obj.finalizers if obj else ()), "orphan"})
            change = {"uid": record.uid, "finalizers": finalizers}
            self._writer.patch(record.ref, {"metadata": change})

        # These are deleted by the collector, which obeys that finalizer. If the
        # patch fails, their Pods only get their own grace.
        dependents = [self._marked[uid] for uid in owners & self._waiting_on.keys()]
        self._op.attempt(ask_to_orphan, dependents)

    def _find_dependents(self) -> None:
        found = []
        owners = list(self._marked)
        for owner in owners:
            for child in self._cache.children(owner):
                only_ours = all(uid in self._marked for uid in child.owner_uids)
                if (
                    child.uid in self._marked
                    or not only_ours
                    or isinstance(child, Claim)
                ):
                    continue
                source = self._marked[owner].source
                record = Record(child.ref, 0, child.uid, source, Role.DEPENDENT)
                self._marked[child.uid] = record
                self._waiting_on[child.uid] = child.owner_uids
                found.append(record)
                owners.append(child.uid)
        sets = self._stateful_sets
        for claim in claims.newly_made(self._op, self._cache, sets):
            found.append(claim)
            parent = next(s for s in sets if ownership.template_of(claim.ref, s))
            if not (
                self._keep_claims or claim.keep or parent.ref.key in self._spared_sets
            ):
                self._marked[claim.uid] = claim
                self._waiting_on[claim.uid] = [parent.uid]
        # Once an owner is gone, only this record leads a retry to them.
        self._op.inventory.write(found)

    def _delete_one(self, record: Record) -> KubeObject | None:
        cluster, uid = self._op.cluster, record.uid
        grace = self._grace if kinds.is_a(record.ref, kinds.POD) else None
        try:
            orphan = uid in self._cache.orphaning
            return self._writer.delete(record.ref, uid, grace=grace, orphan=orphan)
        except ApiError as error:
            known = self._cache.objects.get(uid) or self._cache.deleted.get(uid)
            is_child = record.role is Role.DEPENDENT and not isinstance(known, Pod)
            if error.lacks_right and is_child and known:
                return known  # the garbage collector has that right
            if error.status != 409:
                raise
            other = cluster.get(record.ref)
            if other and other.uid == uid:
                raise
        if other and self._op.owner.has_labelled(other):
            return self._writer.delete(record.ref, other.uid, grace=grace)
        if other and record.role is not Role.DEPENDENT:
            self._op.log.warning(
                "%s was replaced by another and is left alone", record.ref
            )
        return None

    def _describe(self) -> str:
        own = [u for u, r in self._marked.items() if r.role is not Role.DEPENDENT]
        line = f"{sum(map(self._is_gone, own))} of {len(own)} deleted"
        lingering = filter(
            None, map(self._cache.objects.get, sorted(self._lingering()))
        )
        if not (obj := next((o for o in lingering if o.is_terminating), None)):
            return line
        reason = self._op.cluster.redactor.clean_message(deletion.why_it_stays(obj))
        return f"{line}; waiting for {obj.ref.kind} {obj.ref.name}: {reason}"

    def _send_deletes(self, records: Sequence[Record]) -> bool:
        """Say whether any was still to be sent."""
        due = [
            r for r in records if r.uid not in self._asked and not self._is_gone(r.uid)
        ]
        self._asked |= {record.uid for record in due}
        self._op.describe = self._describe
        outcomes = self._op.cluster.each(self._delete_one, due)
        for record, outcome in zip(due, outcomes, strict=True):
            if isinstance(outcome, DriverError):
                self._refused[record.uid] = self._op.problem(
                    record, f"not deleted: {outcome}"
                )
            else:
                self.expect_to_go(record, outcome)
        return bool(due)

    def delete(self, records: Sequence[Record]) -> None:
        if self._send_deletes(records):
            self._keep_up()

    def delete_backwards(self, records: Sequence[Record]) -> None:
        def position(record: Record) -> tuple[bool, int]:
            return record.role is Role.DEPENDENT, -record.wave

        # Dependents go along with the next wave, and cost no round trip of their own.
        dependents: list[Record] = []
        for _, wave in itertools.groupby(sorted(records, key=position), position):
            self._send_deletes([*dependents, *wave])
            dependents = self._orphaned()
        self.delete(dependents)

    def expect_to_go(self, record: Record, lingering: KubeObject | None) -> None:
        if not lingering or lingering.uid != record.uid:
            self._marked[record.uid] = record
            self._gone.add(record.uid)
        if lingering:
            self._marked[lingering.uid] = replace(record, uid=lingering.uid)
            self._asked.add(lingering.uid)
            self._informer.offer(lingering)
            self.follow(record.ref.within(record.ref.namespace))

    def _is_gone(self, uid: str) -> bool:
        return uid in self._gone or uid in self._cache.deleted

    def _keep_up(self, *, wait: bool = False) -> None:
        self.delete(self._orphaned(wait=wait))

    def _orphaned(self, *, wait: bool = False) -> list[Record]:
        """Return, once, each dependent whose owners have gone."""
        self._informer.update(wait=wait)
        self._find_dependents()
        due = []
        for uid, owners in list(self._waiting_on.items()):
            obj = self._cache.objects.get(uid)
            if obj and not obj.owner_uids and not isinstance(obj, Claim):
                # Its owner let go of it on purpose, so it is no longer ours.
                del self._waiting_on[uid]
                self._gone.add(uid)
            elif all(map(self._is_gone, owners)):
                del self._waiting_on[uid]
                if obj and deletion.is_terminating_within(obj, self._grace):
                    self._asked.add(uid)
                due.append(self._marked[uid])
        return due

    def _lingering(self) -> list[str]:
        return [u for u in self._asked - self._refused.keys() if not self._is_gone(u)]

    def _pass_over_stranded_pods(self) -> None:
        """Raise for one whose successor needs its name."""
        problems = []
        for pod in map(self._cache.objects.get, self._lingering()):
            if not isinstance(pod, Pod):
                continue
            if not (why := diagnosis.why_stranded(pod, self._cache)):
                continue
            if not deletion.has_fixed_name(pod):
                self._op.log.warning("%s: %s", pod.ref, why)
                self._gone.add(pod.uid)
            elif diagnosis.is_on_lost_node(pod):
                reason = f"{why}; {diagnosis.NEVER_FORCED}"
                problems.append(self._op.problem(self._marked[pod.uid], reason))
        raise_if_any(problems)

    def _look_once_more(self) -> None:
        """A Pod made at the last moment may still be on its way through a watch."""
        owned = [kind for kind in self._followed if kinds.is_a(kind, kinds.POD)]
        owned += {kinds.CLAIM.within(s.ref.namespace) for s in self._stateful_sets}
        for outcome in self._op.cluster.each(self._op.cluster.find_all, owned):
            if isinstance(outcome, ApiError) and outcome.status == 403:
                continue  # it was optional, or its reflector has said so already
            if isinstance(outcome, DriverError):
                raise outcome
            for obj in outcome:
                self._informer.offer(obj)
        self._keep_up()

    def wait(self) -> None:
        """Return when all that was deleted is gone; raise naming whatever stays."""
        op = self._op
        self._keep_up()
        while True:
            if self._keep_claims:
                self._pass_over_stranded_pods()
            if not self._lingering():
                self._look_once_more()
            if not self._lingering() or not op.deadline.remaining:
                break
            self._keep_up(wait=True)
        late = f"not gone within {op.deadline}"
        staying = [
            op.problem(
                self._marked[u],
                f"{late}: {deletion.why_it_stays(self._cache.objects[u])}",
            )
            for u in self._lingering()
        ]
        if staying or self._refused:
            problems = [*self._refused.values(), *sorted(staying, key=str)]
            raise DriverError(*problems, *self._informer.blind_spots())

    def forget_the_gone(self, *, dependents_only: bool = False) -> None:
        staying = {r.ref.key for u, r in self._marked.items() if not self._is_gone(u)}
        gone = [r for r in self._marked.values() if r.ref.key not in staying]
        for record in gone:
            if record.role is not Role.DEPENDENT and self._op.inventory.get(record.ref):
                self._op.progress(record.ref, "deleted")
        self._op.inventory.forget(
            r for r in gone if r.role is Role.DEPENDENT or not dependents_only
        )


def _delete_now(
    op: Operation, writer: Writer, found: RecordsAndObjects, *, keep_records: bool
) -> None:
    if not found:
        return
    deleter = Deleter(op, writer, keep_claims=True)
    try:
        records = deleter.mark_for_deletion(found)
        for record, (_, obj) in zip(records, found, strict=True):
            if obj and obj.is_terminating:  # it may be somebody else's Namespace
                deleter.expect_to_go(record, obj)
        deleter.delete(records)
        deleter.wait()
    finally:
        deleter.forget_the_gone(dependents_only=keep_records)


def make_way(op: Operation, writer: Writer, found: RecordsAndObjects) -> None:
    """Delete objects that are about to be made again, and keep their records."""
    _delete_now(op, writer, found, keep_records=True)


def discard(op: Operation, writer: Writer, found: RecordsAndObjects) -> None:
    _delete_now(op, writer, found, keep_records=False)
