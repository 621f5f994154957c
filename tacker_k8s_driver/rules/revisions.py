"""An instance's revisions: each a package and the parameters for it.

They are stored among the instance's additionalParams, so the format may only grow.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple, Self

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import invocation
from tacker_k8s_driver.package.json_reader import nesting_of
from tacker_k8s_driver.package.update import Update, is_as_before
from tacker_k8s_driver.rules.comparison import same
from tacker_k8s_driver.settings import MIB

KEY = "tacker-k8s-driver/revisions"
KEPT = 10
# Tacker sends all of it through its message queue and in one SQL statement, escaped
# twice. RabbitMQ and MariaDB take 16 MiB.
LARGEST = 4 * MIB
DEEPEST = 20
_AT = "additionalParams"


@dataclass(frozen=True)
class InstanceRevision:
    number: int
    vnfd_id: str
    params: Json
    software_version: str = ""
    time: str = ""
    # The op-occ that made it, by which a retry knows its own work.
    operation_id: str = ""
    # The version of each release's chart, as a repository's newest one changes.
    chart_versions: Mapping[str, str] = field(default_factory=dict)

    def has_request_of(self, other: "InstanceRevision") -> bool:
        return self.vnfd_id == other.vnfd_id and same(self.params, other.params)

    def is_like(self, other: "InstanceRevision") -> bool:
        return (
            self.has_request_of(other) and self.chart_versions == other.chart_versions
        )


def stamp(moment: datetime) -> str:
    """``moment`` is in UTC, as all of Tacker's times are."""
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def _to_entry(revision: InstanceRevision) -> Json:
    return {
        "revision": revision.number,
        "vnfdId": revision.vnfd_id,
        "softwareVersion": revision.software_version,
        "time": revision.time,
        "operationId": revision.operation_id,
        "params": revision.params,
        "chartVersions": dict(revision.chart_versions),
    }


def _from_entry(entry: Json) -> InstanceRevision:
    return InstanceRevision(
        entry["revision"],
        entry["vnfdId"],
        entry["params"],
        entry["softwareVersion"],
        entry["time"],
        entry["operationId"],
        entry["chartVersions"],
    )


def own_params(stored: Mapping[str, Any]) -> Json:
    """Return stored additionalParams without the revisions, and who asked."""
    return {k: v for k, v in stored.items() if k not in (KEY, invocation.KEY)}


def history(
    stored: Mapping[str, Any], present: InstanceRevision
) -> list[InstanceRevision]:
    """Return the revisions, the present one last.

    ``present`` is what Tacker's record names. It is listed by none until the first
    update, nor after a modify has changed the record.
    """
    listed = [_from_entry(entry) for entry in stored.get(KEY) or ()]
    if not listed:
        return [present]
    last = listed[-1]
    if last.has_request_of(present):
        return listed
    return [*listed, replace(present, number=last.number + 1, operation_id="")]


def previous_vnfd_id(stored: Mapping[str, Any]) -> str | None:
    """Return the package that the instance had before its present one."""
    packages = [entry["vnfdId"] for entry in stored.get(KEY) or ()]
    return next((one for one in reversed(packages) if one != packages[-1]), None)


def _size(stored: Json) -> int:
    return len(json.dumps(stored))


def to_stored(revisions: Sequence[InstanceRevision]) -> Json:
    """Return the additionalParams of an instance that is at the last of these.

    The oldest revisions make room for the newer. Raise if the last two do not fit.
    """
    params, entries = revisions[-1].params, list(map(_to_entry, revisions[-KEPT:]))
    if nesting_of(params) > DEEPEST:
        raise DriverError(Problem(f"may be nested at most {DEEPEST} deep", subject=_AT))
    while (size := _size(params | {KEY: entries})) > LARGEST and len(entries) > 2:
        del entries[0]
    if size > LARGEST:
        reason = (
            f"would take {size} bytes with the previous revision, and Tacker is given "
            f"at most {LARGEST}; move large values into the package or a ConfigMap"
        )
        raise DriverError(Problem(reason, subject=_AT))
    return params | {KEY: entries}


class TriedUpdate(NamedTuple):
    update: Update
    # Of its op-occ: the state, when that was entered, and the error.
    state: str
    entered: datetime
    error: str


@dataclass(frozen=True)
class PastUpdates:
    """What the operations' history says, for an instance with no record."""

    # Those that were tried since the last that completed.
    unfinished: Sequence[Update] = ()
    # One of them ended neither refused nor restored.
    is_half_done: bool = False

    @classmethod
    def of(cls, updates: Iterable[TriedUpdate]) -> Self:
        listed = [one for one in updates if not (one.update.only or one.update.soak)]
        completed = [one.entered for one in listed if one.state == "COMPLETED"]
        # The times are in whole seconds, so they may not tell which came last.
        since = [
            one
            for one in listed
            if one.state != "COMPLETED" and all(one.entered >= t for t in completed)
        ]
        is_half_done = any(
            not (is_as_before(one.error) or invocation.UNREACHABLE in one.error)
            for one in since
        )
        return cls([one.update for one in since], is_half_done)
