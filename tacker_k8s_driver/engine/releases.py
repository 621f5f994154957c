"""Stores Helm's record of each release, so that helm still works by hand."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.helm import records
from tacker_k8s_driver.helm.records import HelmRelease, Revision
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.rules import order, ownership
from tacker_k8s_driver.rules.ownership import LABEL, Healing, Record, Role
from tacker_k8s_driver.sources.rendering import Rendering
from tacker_k8s_driver.sources.stage import NewRevision

# As many as `helm upgrade` keeps.
_REVISIONS_KEPT = 10


def recognize(op: Operation) -> None:
    """Find out which recorded releases are still the instance's. Writes nothing."""
    context, ours = op.context, set()
    for record in op.inventory.having(Role.RELEASE):
        name = ownership.release_name(record.ref)
        # With no revision, only a row that lacks its UID says that helm made something.
        if context.history(record.ref):
            is_ours = not context.is_foreign(record.ref)
        else:
            is_ours = any(r.release == name and not r.uid for r in op.inventory)
        if is_ours:
            ours.add(name)
    op.owner = replace(op.owner, releases=frozenset(ours))


def own_history(op: Operation, release: Ref) -> list[Revision]:
    is_ours = ownership.release_name(release) in op.owner.releases
    return op.context.history(release) if is_ours else []


def take_over(op: Operation, healing: Healing = Healing.NO) -> None:
    """Unlock the instance's releases, and record what helm itself made for them."""
    recognize(op)
    for record in op.inventory.having(Role.RELEASE):
        history = own_history(op, record.ref)
        for revision in (r for r in history if r.is_pending):
            # Whoever began it was stopped, and it would bar every later revision.
            interrupted = revision.release.with_info(description="Interrupted")
            store(op, record.ref, interrupted, records.FAILED)
        # A rollout may have stopped just short of this, and no other may follow.
        _supersede(op, record.ref, history)
        op.inventory.write(
            made if op.inventory.get(made.ref) else replace(made, healing=healing)
            for made in _made_by_helm(op, record.ref, history)
        )


def note_charts(op: Operation) -> None:
    """Name the chart in each row that lacks it, which stands for files never made."""
    for record in op.inventory.having(Role.RELEASE):
        deployed = records.last_deployed(op.context.history(record.ref))
        if deployed and not record.source:
            op.inventory.write([replace(record, source=deployed.release.chart_label)])


def _made_by_helm(op: Operation, ref: Ref, history: list[Revision]) -> Iterator[Record]:
    name, in_effect = ownership.release_name(ref), records.in_effect(history)
    for revision in (r for r in history if not r.is_by_driver):
        rendering = Rendering.of(op.context, ref, revision.release)
        for manifest in rendering.objects.values() if revision in in_effect else ():
            known = op.inventory.get(manifest.ref)
            place = order.tier(manifest.ref).value
            record = known or Record(manifest.ref, place, source=manifest.source)
            yield replace(record, release=name)
        for index, hook in rendering.hooks.items():
            if revision.release.hooks[index].phase and not op.inventory.get(hook.ref):
                place = ownership.UNLABELLED_HOOK
                yield Record(hook.ref, place, "", hook.source, Role.HOOK, name)


def store(
    op: Operation, ref: Ref, release: HelmRelease, status: str, *, is_new: bool = False
) -> None:
    """Write one revision with a status, in place of any of its number."""
    history = op.context.history(ref)
    old = next((r for r in history if r.number == release.number), None)
    labels = dict(old.secret.labels) if old else {}
    if is_new:
        labels |= {LABEL: op.owner.id, records.STORED_AS: str(release.number)}
    body = release.with_info(status=status).as_secret(labels)
    try:
        if old:
            body["metadata"]["uid"] = old.secret.uid
            secret = op.cluster.patch(old.secret.ref, body)
        else:
            secret = _create(op, body)
    except ApiError as error:
        reason = f"its record cannot be stored: {error}"
        raise DriverError(Problem(reason, subject=str(ref))) from None
    others = [revision.secret for revision in history if revision is not old]
    history[:] = records.history([*others, secret])


def _create(op: Operation, body: Json) -> KubeObject:
    try:
        return op.cluster.create(body)
    except ApiError as error:
        # After a lost reply it is there already. Otherwise helm was faster.
        found = op.cluster.get(Ref.of(body)) if error.status in (403, 409) else None
        if found and found.raw.get("data") == body["data"]:
            return found
        raise


def _supersede(op: Operation, ref: Ref, history: list[Revision]) -> None:
    """Leave only the latest of the deployed revisions with that status."""
    deployed = [r for r in history if r.status == records.DEPLOYED]
    for old in deployed[:-1]:
        store(op, ref, old.release, records.SUPERSEDED)


def _drop(op: Operation, ref: Ref, revisions: list[Revision]) -> None:
    secrets = [revision.secret for revision in revisions]
    op.cluster.gather(lambda secret: op.cluster.delete(secret.ref, secret.uid), secrets)
    history = op.context.history(ref)
    history[:] = [revision for revision in history if revision not in revisions]


def forget(op: Operation, record: Record) -> None:
    """Remove the history of a release whose objects are gone."""
    try:
        _drop(op, record.ref, list(own_history(op, record.ref)))
    except ApiError as error:
        raise DriverError(op.problem(record, f"not deleted: {error}")) from None
    op.inventory.forget([record])


class Rollout:
    """A new revision, from pending to deployed or failed."""

    def __init__(self, op: Operation, revision: NewRevision) -> None:
        self._op, self._revision, self._ref = op, revision, revision.ref
        self.release = revision.release.with_info(last_deployed=records.timestamp())

    def _store(self, status: str, description: str) -> None:
        described = self.release.with_info(description=description)
        store(self._op, self._ref, described, status, is_new=True)

    def begin(self, position: int) -> None:
        op, operation = self._op, self._revision.operation
        if operation == "install" or not op.inventory.get(self._ref):
            chart = self.release.chart_label
            op.inventory.write([Record(self._ref, position, "", chart, Role.RELEASE)])
        later = [
            r for r in op.context.history(self._ref) if r.number > self.release.number
        ]
        _drop(op, self._ref, later)
        self._store(f"pending-{operation}", f"{operation.capitalize()} underway")

    def succeed(self) -> None:
        op, history = self._op, self._op.context.history(self._ref)
        self._store(records.DEPLOYED, self._revision.description)
        _supersede(op, self._ref, history)
        _drop(op, self._ref, history[:-_REVISIONS_KEPT])

    def fail(self, error: DriverError) -> None:
        """If even this cannot be written, the next operation finds it pending."""
        with contextlib.suppress(DriverError):
            cause = error.problems[0]
            self._store(records.FAILED, f"{self._revision.operation} failed: {cause}")
