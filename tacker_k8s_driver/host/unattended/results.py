"""Turns a check into the text of the instance's ``metadata``."""

import json

from tacker_k8s_driver.host.unattended.troubles import (
    CheckHistory,
    Finding,
    shortened,
)
from tacker_k8s_driver.model.check_result import CheckResult, stamp
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.operations.status import ObjectStatus

# A result that stays the same is written again only to show that it still holds.
_ROUNDS_TO_RENEW, _ROUNDS_TO_EXPIRE = 6, 9
_LEAST_SECONDS_TO_RENEW = 30
_MOST_LISTED, _MOST_FIELDS = 20, 10


def _of_object(entry: ObjectStatus, history: CheckHistory, *, repairs: bool) -> Json:
    ref, own = entry.ref, (str(entry.ref), entry.state)
    since = (stamp(t.since) for t in history.troubles if (t.subject, t.state) == own)
    fields = {
        "apiVersion": ref.api_version,
        "kind": ref.kind,
        "namespace": ref.namespace,
        "name": ref.name,
        "state": entry.state,
        "detail": shortened(entry.detail),
        "changed": list(map(shortened, entry.changed[:_MOST_FIELDS])),
        "since": next(since, ""),
        "paused": entry.is_paused,
        "notRepaired": repairs and history.why_left(entry),
    }
    return {key: value for key, value in fields.items() if value}


def findings(finding: Finding, history: CheckHistory) -> Json:
    """``history`` includes the finding already."""
    found: Json = {}
    if errors := [one for one in history.troubles if not one.is_of_object]:
        found["error"] = "; ".join(one.detail for one in errors)
        found["errorSince"] = stamp(errors[0].since)
    if (objects := finding.objects) is None:
        return found
    since = {one.subject: one.since for one in history.troubles}
    notable = sorted(
        (entry for entry in objects if entry.state != "ready" or entry.is_paused),
        key=lambda e: (since.get(str(e.ref), float("inf")), str(e.ref)),
    )
    listed, repairs = notable[:_MOST_LISTED], finding.repairs_drift
    return found | {
        "objects": len(objects),
        "ready": sum(entry.is_ready for entry in objects),
        "drifted": sum(entry.has_drifted for entry in objects),
        "listed": [_of_object(entry, history, repairs=repairs) for entry in listed],
        "unlisted": len(notable) - len(listed),
    }


def to_store(found: Json, stored: object, time: float, interval: float) -> str | None:
    """Return None if what is ``stored`` will do."""
    pace = max(interval, _LEAST_SECONDS_TO_RENEW / _ROUNDS_TO_RENEW)
    old = CheckResult.of(stored)
    if old and old.findings == found:
        is_young = 0 <= time - old.checked < _ROUNDS_TO_RENEW * pace
        if is_young and old.expires - time > 2 * pace:
            return None
    times = {"checked": stamp(time), "expires": stamp(time + _ROUNDS_TO_EXPIRE * pace)}
    return json.dumps(times | found, separators=(",", ":"))
