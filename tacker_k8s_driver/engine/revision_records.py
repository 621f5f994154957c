"""The Secrets in which a cluster keeps what was applied. The format may only grow.

A record is JSON, gzipped and cut into parts. An update stores its own as pending before
its first write, so one that is still pending stands for an update that is half done.
"""

import base64
import gzip
import hashlib
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.applied import AppliedRevision, RestorePoint
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import KubeObject, Secret, as_revision
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.rules import namespaces
from tacker_k8s_driver.rules.ownership import LABEL

SEQUENCE = "tacker-k8s-driver/record"
STATE, PENDING, APPLIED = "tacker-k8s-driver/state", "pending", "applied"
_FORMAT = 3
_TYPE = "tacker-k8s-driver/revision"
# A Secret holds 1 MiB.
_BYTES_TO_A_PART = 900_000


@dataclass(frozen=True)
class CurrentRevision:
    """The revision that the VNF manager has an instance at, and where it runs."""

    number: int = 1
    vnfd_id: str = ""
    namespace: str = namespaces.DEFAULT

    def is_like(self, revision: AppliedRevision) -> bool:
        return (self.number, self.vnfd_id) == (revision.number, revision.vnfd_id)


@dataclass(frozen=True)
class RevisionRecord:
    # In their order. The first has the state.
    secrets: Sequence[KubeObject]
    revision: AppliedRevision
    # Empty, unless an update stored it, or an instantiate that overwrites kept data.
    restore_point: RestorePoint

    @property
    def is_pending(self) -> bool:
        return self.secrets[0].labels.get(STATE) == PENDING


@dataclass(frozen=True)
class RevisionRecords:
    applied: RevisionRecord | None = None
    # Those of the updates that were begun since, the oldest first.
    pending: Sequence[RevisionRecord] = ()
    # Every one, outdated and unreadable ones included.
    secrets: Sequence[KubeObject] = field(default_factory=tuple)

    @property
    def restore_point(self) -> RestorePoint:
        return self.pending[-1].restore_point if self.pending else RestorePoint(None)

    @property
    def taken_up(self) -> dict[Key, Json]:
        """The data that kept Secrets had, before an instantiate gave them other."""
        last = self.pending[-1] if self.pending else self.applied
        is_of_instantiate = last and not last.restore_point.revision
        return last.restore_point.bodies if last and is_of_instantiate else {}

    @property
    def next_sequence(self) -> int:
        return max(map(_sequence, self.secrets), default=0) + 1


def selector(instance_id: str) -> str:
    return f"{LABEL}={instance_id},{SEQUENCE}"


def _sequence(secret: KubeObject) -> int:
    return as_revision(secret.labels.get(SEQUENCE, ""))


def digest(secret: KubeObject) -> str:
    """An inventory holds it, as whoever may write Secrets could forge a record."""
    return hashlib.sha256(str(Secret(secret.raw).data.get("part")).encode()).hexdigest()


def as_secrets(
    instance_id: str,
    namespace: str,
    sequence: int,
    revision: AppliedRevision,
    restore_point: RestorePoint | None = None,
) -> list[Json]:
    """With a restore point, the record is pending."""
    whole: Json = {"format": _FORMAT, "revision": revision.raw}
    whole |= {"restorePoint": restore_point.raw} if restore_point else {}
    written = json.dumps(whole, separators=(",", ":")).encode()
    packed = gzip.compress(written, compresslevel=4, mtime=0)
    labels = {LABEL: instance_id, SEQUENCE: str(sequence)}
    labels[STATE] = PENDING if restore_point else APPLIED
    secrets = []
    for number, start in enumerate(range(0, len(packed), _BYTES_TO_A_PART), start=1):
        name = f"tacker-k8s.{instance_id}.{sequence}.{number}"
        stub = kinds.SECRET.within(namespace, name).as_stub()
        stub["metadata"]["labels"] = labels
        part = base64.b64encode(packed[start : start + _BYTES_TO_A_PART]).decode()
        secrets.append(stub | {"type": _TYPE, "data": {"part": part}})
    return secrets


def _decoded(parts: list[KubeObject]) -> RevisionRecord | None:
    """Return None for one that lacks a part, as after a conductor's death."""
    parts.sort(key=lambda part: as_revision(part.ref.name.rpartition(".")[2]))
    try:
        data = (base64.b64decode(Secret(part.raw).data["part"]) for part in parts)
        whole = json.loads(gzip.decompress(b"".join(data)))
        version = whole["format"]
    except (KeyError, TypeError, ValueError, OSError, EOFError, zlib.error):
        return None
    if version != _FORMAT:
        reason = f"has a record of format {version}, which needs a newer release"
        raise DriverError(Problem(reason, subject=str(parts[0].ref)))
    revision, point = whole.get("revision"), whole.get("restorePoint")
    return RevisionRecord(parts, AppliedRevision(revision), RestorePoint(point))


def _is_committed(record: RevisionRecord, current: CurrentRevision) -> bool:
    """The VNF manager's commit comes first, and the record's state may lag behind."""
    was_another = not current.is_like(record.restore_point.revision)
    return not record.is_pending or (was_another and current.is_like(record.revision))


def of_secrets(
    secrets: Sequence[KubeObject],
    current: CurrentRevision,
    trusted: Iterable[Ref] | None = None,
) -> RevisionRecords:
    """With ``trusted``, all other Secrets are only there to be deleted."""
    refs = {secret.ref for secret in secrets} if trusted is None else set(trusted)
    by_sequence = defaultdict(list)
    for secret in (one for one in secrets if one.ref in refs):
        by_sequence[_sequence(secret)].append(secret)
    pending: list[RevisionRecord] = []
    for sequence in sorted(by_sequence, reverse=True):
        if not (record := _decoded(by_sequence[sequence])):
            continue
        if _is_committed(record, current):
            return RevisionRecords(record, pending, secrets)
        pending.insert(0, record)
    return RevisionRecords(None, pending, secrets)
