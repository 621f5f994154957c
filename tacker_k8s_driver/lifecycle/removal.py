"""Deletes objects, and follows them and their Pods until they are gone."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.kube.informer import Informer
from tacker_k8s_driver.kube.reflector import Subscription
from tacker_k8s_driver.lifecycle import claims
from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import uid_of
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.rules import deletion
from tacker_k8s_driver.rules.cache import owner_uids
from tacker_k8s_driver.rules.ownership import Record, Role, is_terminating


class Removal:
    """``grace`` is for Pods; None leaves each its own.

    A grace period on a workload's delete never reaches its Pods, so each
    dependent is deleted here as soon as its owner is gone.
    """

    def __init__(
        self, op: Operation, grace: int | None = None, *, keep_claims: bool = False
    ) -> None:
        self._op, self._grace, self._keep_claims = op, grace, keep_claims
        self._informer = Informer(op.cluster)
        self._view = self._informer.view
        self._followed: set[Ref] = set()
        self._condemned: dict[str, Record] = {}
        # Those that go when their owners, listed here, have gone.
        self._waiting_on: dict[str, list[str]] = {}
        self._stateful_sets: list[Json] = []
        self._asked: set[str] = set()
        self._gone: set[str] = set()
        self._refused: dict[str, Problem] = {}

    def prepare(self, refs: Iterable[Ref]) -> None:
        """Start to follow what may depend on these objects."""
        for ref in refs:
            for kind, required in deletion.dependent_kinds(ref):
                self._follow(kind.within(ref.namespace), required=required)
                self._followed.add(kind.within(ref.namespace))

    def _follow(self, kind: Ref, *, required: bool = True) -> None:
        whole = kinds.is_a(kind, kinds.POD, kinds.NAMESPACE)
        self._informer.follow(
            Subscription(kind, metadata_only=not whole), required=required
        )

    def mark_for_deletion(
        self, found: Sequence[tuple[Record, Json | None]]
    ) -> list[Record]:
        """Take on records, with their objects where known, and record dependents."""
        records = [replace(r, uid=uid_of(obj)) if obj else r for r, obj in found]
        self.prepare(record.ref for record in records)
        self._informer.wait_for_sync()
        self._condemned |= {record.uid: record for record in records}
        self._stateful_sets += [o for _, o in found if o and o["kind"] == "StatefulSet"]
        self._find_dependents()
        pods = [
            p for p in self._view.of_kind(kinds.POD) if uid_of(p) in self._condemned
        ]
        self._op.deadline.extend(
            self._grace or max(map(deletion.own_grace, pods), default=0)
        )
        self._hold_back_the_collector(pods)
        return records

    def _hold_back_the_collector(self, pods: list[Json]) -> None:
        """Orphan where the garbage collector would get there first and do harm.

        It gives a Pod its own grace, which cannot then be lengthened, and it
        takes a StatefulSet's claims under a retention policy.
        """
        short = (p for p in pods if (self._grace or 0) > deletion.own_grace(p))
        owners = {
            uid for pod in short for uid in owner_uids(pod) if uid in self._condemned
        }
        if self._keep_claims:
            owners |= {uid_of(obj) for obj in self._stateful_sets}
        self._view.orphaning |= owners

        def ask_to_orphan(record: Record) -> None:
            held = (
                dig(self._view.objects.get(record.uid), "metadata", "finalizers") or []
            )
            change = {"uid": record.uid, "finalizers": sorted({*held, "orphan"})}
            self._op.cluster.patch(record.ref, {"metadata": change})

        # These are deleted by the collector, which obeys that finalizer. If the
        # patch fails, their Pods only get their own grace.
        self._op.attempt(
            ask_to_orphan,
            [self._condemned[u] for u in owners & self._waiting_on.keys()],
        )

    def _find_dependents(self) -> None:
        found = []
        owners = list(self._condemned)
        for owner in owners:
            for child in self._view.children(owner):
                uid, ref = uid_of(child), Ref.of(child)
                only_ours = all(u in self._condemned for u in owner_uids(child))
                if (
                    uid in self._condemned
                    or not only_ours
                    or kinds.is_a(ref, kinds.CLAIM)
                ):
                    continue
                source = self._condemned[owner].source
                self._condemned[uid] = Record(ref, 0, uid, source, Role.DEPENDENT)
                self._waiting_on[uid] = owner_uids(child)
                found.append(self._condemned[uid])
                owners.append(uid)
        for stateful_set in self._stateful_sets:
            made = claims.newly_made(self._op, self._view, [stateful_set])
            found += made
            for claim in [] if self._keep_claims else made:
                self._condemned[claim.uid] = claim
                self._waiting_on[claim.uid] = [uid_of(stateful_set)]
        # Once an owner is gone, only this record leads a retry to them.
        self._op.inventory.write(found)

    def _delete_one(self, record: Record) -> Json | None:
        cluster, uid = self._op.cluster, record.uid
        grace = self._grace if kinds.is_a(record.ref, kinds.POD) else None
        try:
            orphan = uid in self._view.orphaning
            return cluster.delete(record.ref, uid, grace=grace, orphan=orphan)
        except ApiError as error:
            if error.status != 409:
                raise
            other = cluster.get(record.ref)
            if other and uid_of(other) == uid:
                raise
        if other and self._op.owner.has_labelled(other):
            return cluster.delete(record.ref, uid_of(other), grace=grace)
        if other and record.role is not Role.DEPENDENT:
            self._op.log.warning(
                "%s was replaced by another and is left alone", record.ref
            )
        return None

    def delete(self, records: Sequence[Record]) -> None:
        due = [
            r for r in records if r.uid not in self._asked and not self._is_gone(r.uid)
        ]
        self._asked |= {record.uid for record in due}
        for record, outcome in zip(
            due, self._op.cluster.each(self._delete_one, due), strict=True
        ):
            if isinstance(outcome, DriverError):
                self._refused[record.uid] = self._op.problem(
                    record, f"not deleted: {outcome}"
                )
            else:
                self.expect_to_go(record, outcome)
        if due:
            self.keep_up()

    def expect_to_go(self, record: Record, lingering: Json | None) -> None:
        if not lingering or uid_of(lingering) != record.uid:
            self._condemned[record.uid] = record
            self._gone.add(record.uid)
        if lingering:
            uid = uid_of(lingering)
            self._condemned[uid] = replace(record, uid=uid)
            self._asked.add(uid)
            self._informer.offer(lingering)
            self._follow(record.ref.within(record.ref.namespace))

    def _is_gone(self, uid: str) -> bool:
        return uid in self._gone or uid in self._view.deleted

    def keep_up(self, *, wait: bool = False) -> None:
        """Delete the dependents whose owners have gone."""
        self._informer.update(wait=wait)
        self._find_dependents()
        due = []
        for uid, owners in list(self._waiting_on.items()):
            obj = self._view.objects.get(uid)
            if obj and not owner_uids(obj) and obj["kind"] != kinds.CLAIM.kind:
                # Its owner let go of it on purpose, so it is no longer ours.
                del self._waiting_on[uid]
                self._gone.add(uid)
            elif all(map(self._is_gone, owners)):
                del self._waiting_on[uid]
                if obj and deletion.is_terminating_within(obj, self._grace):
                    self._asked.add(uid)
                due.append(self._condemned[uid])
        self.delete(due)

    def _lingering(self) -> list[str]:
        return [
            uid for uid in self._asked - self._refused.keys() if not self._is_gone(uid)
        ]

    def _look_once_more(self) -> None:
        """A Pod made at the last moment may still be on its way through a watch."""
        owned = [k for k in self._followed if kinds.is_a(k, kinds.POD)]
        owned += {kinds.CLAIM.within(Ref.of(s).namespace) for s in self._stateful_sets}
        for outcome in self._op.cluster.each(self._op.cluster.find_all, owned):
            if isinstance(outcome, ApiError) and outcome.status == 403:
                continue  # it was optional, or its feed has said so already
            if isinstance(outcome, DriverError):
                raise outcome
            for obj in outcome:
                self._informer.offer(obj)
        self.keep_up()

    def wait(self) -> None:
        """Return when all that was deleted is gone; raise naming whatever stays."""
        self.keep_up()
        while True:
            if not self._lingering():
                self._look_once_more()
            if not self._lingering() or not self._op.deadline.remaining:
                break
            self.keep_up(wait=True)
        staying = [
            self._op.problem(
                self._condemned[uid],
                f"not gone within {self._op.deadline}: "
                + deletion.why_it_stays(self._view.objects[uid]),
            )
            for uid in self._lingering()
        ]
        if staying or self._refused:
            problems = [*self._refused.values(), *sorted(staying, key=str)]
            raise DriverError(*problems, *self._informer.blind_spots())

    def forget_the_gone(self, *, dependents_only: bool = False) -> None:
        gone = [r for uid, r in self._condemned.items() if self._is_gone(uid)]
        staying = {
            r.ref.key for uid, r in self._condemned.items() if not self._is_gone(uid)
        }
        gone = [r for r in gone if r.ref.key not in staying]
        for record in gone:
            if record.role is not Role.DEPENDENT and self._op.inventory.get(record.ref):
                self._op.progress(record.ref, "deleted")
        self._op.inventory.forget(
            r for r in gone if r.role is Role.DEPENDENT or not dependents_only
        )


def remove_now(op: Operation, found: Sequence[tuple[Record, Json]]) -> None:
    """Delete objects that are about to be made again, and keep their records."""
    if found:
        removal = Removal(op, keep_claims=True)
        try:
            records = removal.mark_for_deletion(found)
            for record, (_, obj) in zip(records, found, strict=True):
                if is_terminating(
                    obj
                ):  # it may be somebody else's Namespace: only wait
                    removal.expect_to_go(record, obj)
            removal.delete(records)
            removal.wait()
        finally:
            removal.forget_the_gone(dependents_only=True)
