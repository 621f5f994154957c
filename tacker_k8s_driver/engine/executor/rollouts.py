"""Stores Helm's record of each release, so that helm still works by hand."""

import contextlib

from tacker_k8s_driver.engine import releases
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.helm import records
from tacker_k8s_driver.helm.records import HelmRelease, Revision
from tacker_k8s_driver.kube.connection import ShouldRetry, if_transient
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.kube.writer import Writer
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.model.problems import Cancelled, DriverError, Problem
from tacker_k8s_driver.rules.ownership import LABEL, Record, Role
from tacker_k8s_driver.sources.stage import NewRevision

# As many as `helm upgrade` keeps.
_REVISIONS_KEPT = 10


def store(
    op: Operation,
    writer: Writer,
    ref: Ref,
    release: HelmRelease,
    status: str,
    *,
    is_new: bool = False,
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
            secret = writer.patch(old.secret.ref, body)
        else:
            secret = create_once(op, writer, body)
    except ApiError as error:
        reason = f"its record cannot be stored: {error}"
        raise DriverError(Problem(reason, subject=str(ref))) from None
    others = [revision.secret for revision in history if revision is not old]
    history[:] = records.history([*others, secret])


def create_once(
    op: Operation, writer: Writer, body: Json, retry: ShouldRetry = if_transient
) -> KubeObject:
    """Create a Secret, unless the very same is there already."""
    try:
        return writer.create(body, retry)
    except ApiError as error:
        # After a lost reply it is there already. Otherwise helm was faster.
        found = op.cluster.get(Ref.of(body)) if error.status in (403, 409) else None
        if found and found.raw.get("data") == body["data"]:
            return found
        raise


def _drop(op: Operation, writer: Writer, ref: Ref, revisions: list[Revision]) -> None:
    secrets = [revision.secret for revision in revisions]
    op.cluster.gather(lambda secret: writer.delete(secret.ref, secret.uid), secrets)
    history = op.context.history(ref)
    history[:] = [revision for revision in history if revision not in revisions]


def forget(op: Operation, writer: Writer, record: Record) -> None:
    """Remove the history of a release whose objects are gone."""
    try:
        _drop(op, writer, record.ref, list(releases.own_history(op, record.ref)))
    except ApiError as error:
        raise DriverError(op.problem(record, f"not deleted: {error}")) from None
    op.inventory.forget([record])


class Rollout:
    """A new revision, from pending to deployed or failed."""

    def __init__(self, op: Operation, writer: Writer, revision: NewRevision) -> None:
        self._writer = writer
        self._op, self._revision, self._ref = op, revision, revision.ref
        self.release = revision.release.with_info(last_deployed=records.timestamp())

    def _store(self, status: str, description: str) -> None:
        described = self.release.with_info(description=description)
        store(self._op, self._writer, self._ref, described, status, is_new=True)

    def begin(self, position: int) -> None:
        op, operation = self._op, self._revision.operation
        if operation == "install" or not op.inventory.get(self._ref):
            chart = self.release.chart_label
            op.inventory.write([Record(self._ref, position, "", chart, Role.RELEASE)])
        later = [
            r for r in op.context.history(self._ref) if r.number > self.release.number
        ]
        _drop(op, self._writer, self._ref, later)
        self._store(f"pending-{operation}", f"{operation.capitalize()} underway")

    def succeed(self) -> None:
        op, history = self._op, self._op.context.history(self._ref)
        self._store(records.DEPLOYED, self._revision.description)
        for old in [r for r in history if r.status == records.DEPLOYED][:-1]:
            store(op, self._writer, self._ref, old.release, records.SUPERSEDED)
        _drop(op, self._writer, self._ref, history[:-_REVISIONS_KEPT])

    def fail(self, cause: object) -> None:
        """If even this cannot be written, the next operation finds it pending."""
        with contextlib.suppress(DriverError, Cancelled):
            self._store(records.FAILED, f"{self._revision.operation} failed: {cause}")
