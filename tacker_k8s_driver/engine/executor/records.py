"""Stores and drops the cluster's records of a revision."""

from dataclasses import replace

from tacker_k8s_driver.engine import revision_records
from tacker_k8s_driver.engine.executor import apply, rollouts
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.revision_records import (
    APPLIED,
    STATE,
    RevisionRecord,
    RevisionRecords,
)
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.kube.writer import Writer
from tacker_k8s_driver.model.applied import AppliedRevision, RestorePoint
from tacker_k8s_driver.model.objects import KubeObject, view_of
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.rules.ownership import Record, Role


class RecordRefused(DriverError):
    """The server will not have it, as for a missing right or a full quota."""


def _translated(error: ApiError) -> DriverError:
    kind = RecordRefused if 400 <= error.status < 500 else DriverError
    return kind(f"the instance's record cannot be stored: {error}")


def _create(
    op: Operation, writer: Writer, revision: AppliedRevision, point: RestorePoint | None
) -> RevisionRecord:
    place = op.owner.id, op.current.namespace, op.records.next_sequence
    parts = list(map(view_of, revision_records.as_secrets(*place, revision, point)))
    rows = [
        Record(part.ref, 0, source=revision_records.digest(part), role=Role.REVISION)
        for part in parts
    ]
    op.inventory.write(rows)

    def create(part: KubeObject) -> KubeObject:
        return rollouts.create_once(op, writer, part.raw, apply.unless_final(part.ref))

    outcomes = op.cluster.each(create, parts)
    made = [outcome for outcome in outcomes if isinstance(outcome, KubeObject)]
    op.records = replace(op.records, secrets=[*op.records.secrets, *made])
    for row, outcome in zip(rows, outcomes, strict=True):
        if isinstance(outcome, ApiError) and 400 <= outcome.status < 500:
            op.inventory.forget([row])
    for outcome in outcomes:
        if isinstance(outcome, DriverError):
            raise _translated(outcome) if isinstance(outcome, ApiError) else outcome
    return RevisionRecord(made, revision, point or RestorePoint(None))


def store_pending(
    op: Operation, writer: Writer, revision: AppliedRevision, point: RestorePoint
) -> None:
    last = op.records.pending[-1] if op.records.pending else None
    if not last or (last.revision.raw, last.restore_point.raw) != (
        revision.raw,
        point.raw,
    ):
        made = _create(op, writer, revision, point)
        op.records = replace(op.records, pending=[*op.records.pending, made])


def _keep_only(op: Operation, writer: Writer, record: RevisionRecord | None) -> None:
    """The order is free, as a pending record holds the revision before it too."""
    own = {secret.ref for secret in record.secrets} if record else set()

    def settle(secret: KubeObject) -> None:
        if secret.ref in own:
            change = {"uid": secret.uid, "labels": {STATE: APPLIED}}
            writer.patch(secret.ref, {"metadata": change})
        else:
            writer.delete(secret.ref, secret.uid)

    heads = record.secrets[:1] if record and record.is_pending else []
    outdated = [secret for secret in op.records.secrets if secret.ref not in own]
    try:
        op.cluster.gather(settle, [*heads, *outdated])
    except ApiError as error:
        raise _translated(error) from None
    rows = op.inventory.having(Role.REVISION)
    op.inventory.forget(row for row in rows if row.ref not in own)
    op.records = RevisionRecords(record, (), record.secrets if record else ())


def store(op: Operation, writer: Writer, revision: AppliedRevision) -> None:
    """Make it the only record. One that says just the same is used again."""
    if not revision.is_what_ran:
        _keep_only(op, writer, None)
        return
    known = filter(None, (*reversed(op.records.pending), op.records.applied))
    same = next((one for one in known if one.revision.raw == revision.raw), None)
    _keep_only(op, writer, same or _create(op, writer, revision, None))
