"""An instance's revisions: each a package and the parameters for it.

They are stored among the instance's additionalParams, so the format may only grow.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.package.update import Update

KEY = "tacker-k8s-driver/revisions"
KEPT = 10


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

    def is_like(self, other: "InstanceRevision") -> bool:
        mine, theirs = ((r.vnfd_id, r.params, r.chart_versions) for r in (self, other))
        return mine == theirs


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
    """Return stored additionalParams without the revisions."""
    return {key: value for key, value in stored.items() if key != KEY}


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
    if (last.vnfd_id, last.params) == (present.vnfd_id, present.params):
        return listed
    return [*listed, replace(present, number=last.number + 1, operation_id="")]


def previous_vnfd_id(stored: Mapping[str, Any]) -> str | None:
    """Return the package that the instance had before its present one."""
    packages = [entry["vnfdId"] for entry in stored.get(KEY) or ()]
    return next((one for one in reversed(packages) if one != packages[-1]), None)


def to_stored(revisions: Sequence[InstanceRevision]) -> Json:
    """Return the additionalParams of an instance that is at the last of these."""
    return revisions[-1].params | {KEY: [_to_entry(r) for r in revisions[-KEPT:]]}


def unfinished(updates: Iterable[tuple[Update, str, datetime]]) -> list[Update]:
    """Return those that were tried since the last that completed.

    Each comes with the state of its op-occ, and when that was entered.
    """
    listed = list(updates)
    completed = [entered for _, state, entered in listed if state == "COMPLETED"]
    # The times are in whole seconds, so they may not tell which came last.
    return [
        update
        for update, state, entered in listed
        if state != "COMPLETED" and all(entered >= other for other in completed)
    ]
