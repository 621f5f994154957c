"""Creates a plan's objects wave by wave, each recorded before it is sent."""

import re
from dataclasses import replace

from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.lifecycle import claims, removal, sharing
from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.lifecycle.watching import ReadinessWaiter
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest, uid_of
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.cache import condition_is_true
from tacker_k8s_driver.rules.ownership import Record, Role

# Refusals that end once a controller has caught up with an earlier object.
_TOO_SOON = re.compile(
    r'serviceaccount "[^"]+" not found|status unknown for quota|no PriorityClass with'
    r"|Operation cannot be fulfilled on resourcequotas|404 page not found"
    r"|could not find the requested resource"
)
_TRIES_WHEN_TOO_SOON = 8


def has_failed(obj: Json) -> bool:
    ref = Ref.of(obj)
    if kinds.is_a(ref, kinds.JOB):
        return condition_is_true(obj, "Failed") or condition_is_true(
            obj, "FailureTarget"
        )
    return kinds.is_a(ref, kinds.POD) and dig(obj, "status", "phase") == "Failed"


class MustRecreate(DriverError):
    """An earlier object of that name must go before the new one can be made."""

    def __init__(self, obj: Json) -> None:
        super().__init__("an earlier object of this name is still in the way")
        self.obj = obj


class Creation:
    def __init__(
        self, op: Operation, watch: ReadinessWaiter, standing: dict[Key, Json]
    ) -> None:
        self._op, self._watch, self._standing = op, watch, dict(standing)
        self._records: dict[Key, Record] = {}
        # Workers add to these, and the operation's own thread stores them.
        self._made: list[Record] = []
        self._strangers: list[Record] = []
        self._never_made: set[Key] = set()
        self._refusals: list[Problem] = []

    def run(self, waves: list[list[Manifest]]) -> None:
        inventory = self._op.inventory
        self._records = {
            m.ref.key: inventory.get(m.ref) or Record(m.ref, order, source=m.source)
            for order, wave in enumerate(waves)
            for m in wave
            if m.ref.group_kind not in kinds.UNSTORED
        }
        new = [r for r in self._records.values() if not inventory.get(r.ref)]
        inventory.write(
            self._first_record(r) for r in new if not self._is_strangers(r.ref)
        )
        try:
            for order, wave in enumerate(waves):
                self._create_wave(wave, order)
        except DriverError:
            self._store_outcomes()
            # Workers may still be under way, but none starts on a later wave.
            later = {
                m.ref.key for w in waves[order + 1 :] for m in w
            } - self._standing.keys()
            unmade = later | self._never_made
            inventory.forget(record for record in new if record.ref.key in unmade)
            raise
        self._store_outcomes()

    def _is_strangers(self, ref: Ref) -> bool:
        obj = self._standing.get(ref.key)
        return (
            obj is not None
            and not ownership.users(obj)
            and not ownership.is_terminating(obj)
        )

    def _first_record(self, record: Record) -> Record:
        obj = self._standing.get(record.ref.key)
        return (
            replace(record, role=Role.SHARED)
            if obj and not self._op.owns(obj)
            else record
        )

    def _store_outcomes(self) -> None:
        self._op.inventory.write(list(self._made))
        self._op.inventory.forget(list(self._strangers))

    def _on_tick(self) -> None:
        """Don't sit out a silent webhook when the operation has already failed."""
        raise_if_any(list(self._refusals))
        self._watch.check()

    def _create_wave(self, wave: list[Manifest], order: int) -> None:
        op, watch = self._op, self._watch
        if any(not op.cluster.discovery.serves(m.ref) for m in wave):
            watch.until_ready(lambda ref: kinds.is_a(ref, kinds.CRD))
        watch.informer.update(wait=False)
        fresh = (m.body for m in wave if m.ref.key not in self._standing)
        claims.note_adopted(op, watch.view, fresh)
        pending = wave
        while pending:
            outcomes = op.cluster.each(
                lambda m: self._ensure(m, order), pending, self._on_tick
            )
            raise_if_any(self._refusals)
            blocked = []
            for manifest, outcome in zip(pending, outcomes, strict=True):
                if isinstance(outcome, MustRecreate):
                    blocked.append((manifest, outcome.obj))
                elif isinstance(outcome, dict):
                    watch.add(manifest, outcome)
            removal.remove_now(
                op, [(self._records[m.ref.key], obj) for m, obj in blocked]
            )
            pending = [manifest for manifest, _ in blocked]

    def _ensure(self, manifest: Manifest, order: int) -> Json | None:
        """Return the object if it is ours to wait for."""
        try:
            if manifest.ref.group_kind in kinds.UNSTORED:
                self._ask(manifest)
                return None
            obj, role = self._obtain(manifest)
        except MustRecreate:
            raise
        except DriverError as error:
            self._refusals.append(self._op.problem(manifest, error))
            raise
        record = self._records[manifest.ref.key]
        if role is None:
            self._strangers.append(record)
        else:
            order = order if record.order is None else record.order
            known = Record(manifest.ref, order, uid_of(obj), manifest.source, role)
            self._made.append(replace(known, release=record.release))
        if role is not Role.OBJECT:
            self._op.progress(manifest.ref, "exists, and is shared")
        return obj if role is Role.OBJECT else None

    def _obtain(self, manifest: Manifest) -> tuple[Json, Role | None]:
        op, ref = self._op, manifest.ref
        obj = self._standing.pop(ref.key, None)
        is_old = obj is not None
        while True:
            if not obj:
                try:
                    return self._post(manifest), Role.OBJECT
                except ApiError as error:
                    if error.lacks_right:
                        self._never_made.add(ref.key)
                    # After a lost reply, a quota or a port refuses our own object.
                    if error.status not in (403, 409, 422) or error.lacks_right:
                        raise
                    obj = op.cluster.get(ref)
                    if not obj and (error.status != 409 or not op.deadline.remaining):
                        raise
                    continue
            if not kinds.is_shared(ref) and not op.owns(obj):
                self._strangers.append(self._records[ref.key])
                raise DriverError(ownership.taken_by(obj))
            finishing = kinds.is_a(ref, kinds.JOB) and not is_old
            if (ownership.is_terminating(obj) and not finishing) or (
                is_old and has_failed(obj)
            ):
                raise MustRecreate(obj)
            if not kinds.is_shared(ref):
                return obj, Role.OBJECT
            try:
                return obj, sharing.join(op, obj)
            except ApiError as error:
                if error.status not in (404, 409) or not op.deadline.remaining:
                    raise
                obj = op.cluster.get(ref)

    def _post(self, manifest: Manifest) -> Json:
        tries = iter(range(_TRIES_WHEN_TOO_SOON))

        def retry(error: ApiError) -> bool:
            too_soon = _TOO_SOON.search(error.message) and next(tries, None) is not None
            return error.transient or bool(too_soon)

        return self._op.cluster.create(manifest.body, retry=retry)

    def _ask(self, manifest: Manifest) -> None:
        """Send a review or a Binding, of which the server keeps nothing."""
        try:
            self._post(manifest)
        except ApiError as error:
            node = dig(manifest.body, "target", "name")
            if f'already assigned to node "{node}"' not in error.message:
                raise
        self._op.progress(manifest.ref, "answered")
