"""Starts operations, follows them, and settles the ones that fail."""

import time
from collections.abc import Callable, Iterator
from urllib.parse import quote

from tacker_k8s_driver.client import instances
from tacker_k8s_driver.client.patience import Patience, longest_stillness
from tacker_k8s_driver.client.tacker import Tacker, Unreachable
from tacker_k8s_driver.client.views import Occurrence
from tacker_k8s_driver.model.fields import Json

_PATH = "/vnflcm/v1/vnf_lcm_op_occs"
_UNFINISHED = "(in,operationState,STARTING,PROCESSING,ROLLING_BACK,FAILED_TEMP)"
# Long enough for tacker-server to be restarted.
_LONGEST_OUTAGE_SECONDS = 60
# FAILED_TEMP stays in view until a conductor takes a retry or a rollback.
_SECONDS_TO_RESUME = 15
# A live conductor notices a cancel within a second. A dead one never does.
_SECONDS_TO_STOP = 10


def _path(occurrence_id: str) -> str:
    return f"{_PATH}/{quote(occurrence_id, safe='')}"


def show(tacker: Tacker, occurrence_id: str) -> Occurrence:
    return Occurrence(tacker.call("GET", _path(occurrence_id)))


def _listed(tacker: Tacker, **query: str) -> list[Occurrence]:
    """Return them the oldest first. A modify blocks nothing, and may never end."""
    found = map(Occurrence, tacker.pages(_PATH, **query))
    return sorted(
        (one for one in found if one.operation != "MODIFY_INFO"),
        key=lambda one: (one.started, one.entered),
    )


def of_instance(tacker: Tacker, instance_id: str) -> list[Occurrence]:
    wanted = f"(eq,vnfInstanceId,{instance_id})"
    return _listed(tacker, filter=wanted, fields="operationParams")


def all_unfinished(tacker: Tacker) -> dict[str, Occurrence]:
    """Return the latest of each instance that has any."""
    found = _listed(tacker, filter=_UNFINISHED, fields="operationParams")
    return {one.instance_id: one for one in found}


def unfinished(tacker: Tacker, instance_id: str) -> Occurrence | None:
    found = _listed(tacker, filter=f"{_UNFINISHED};(eq,vnfInstanceId,{instance_id})")
    return show(tacker, found[-1].id) if found else None


def start(tacker: Tacker, instance_id: str, action: str, request: Json) -> str:
    """Return the id of the new op-occ."""
    path = f"{instances.path_of(instance_id)}/{action}"
    return (
        tacker.send("POST", path, json=request).headers["Location"].rpartition("/")[2]
    )


def _pauses() -> Iterator[float]:
    pause = 0.1
    while True:
        yield pause
        pause = min(1.3 * pause, 1)


def follow(
    tacker: Tacker,
    occurrence_id: str,
    patience: Patience,
    tell: Callable[[str], None],
    warn: Callable[[str], None],
) -> Occurrence:
    """Return it once it no longer runs.

    ``tell`` hears the driver's progress line, and ``warn`` of a standstill.
    """
    pauses, answered_at = _pauses(), time.monotonic()
    stillness_allowed = longest_stillness({})
    while True:
        try:
            occurrence = show(tacker, occurrence_id)
            if not occurrence.is_running:
                return occurrence
            instance = instances.show(tacker, occurrence.instance_id)
            tell(instance.progress)
            answered_at = time.monotonic()
            shown = (occurrence.id, occurrence.state, instance.progress)
            patience.observe(shown, answered_at)
            stillness_allowed = max(
                longest_stillness(instance.shown_params | params)
                for params in (occurrence.params, occurrence.updated_params)
            )
        except Unreachable:
            if time.monotonic() - answered_at > _LONGEST_OUTAGE_SECONDS:
                raise
            tell("Tacker does not answer; trying again")
        patience.check(time.monotonic(), stillness_allowed)
        if warning := patience.warning(time.monotonic()):
            warn(warning)
        time.sleep(next(pauses))


def _wait_while(
    tacker: Tacker,
    occurrence_id: str,
    holds: Callable[[Occurrence], bool],
    seconds: float,
) -> Occurrence:
    """Return it as it was last seen, even if the time ran out."""
    end = time.monotonic() + seconds
    while holds(seen := show(tacker, occurrence_id)) and time.monotonic() < end:
        time.sleep(0.05)
    return seen


def _wait_until_stopped(tacker: Tacker, occurrence_id: str) -> Occurrence:
    return _wait_while(
        tacker, occurrence_id, lambda one: one.is_cancel_unconfirmed, _SECONDS_TO_STOP
    )


def resume(tacker: Tacker, failed: Occurrence, action: str) -> bool:
    """Ask for a retry or a rollback, and say whether a conductor was seen to begin it.

    Only another state shows that: the attempt before may still write its error.
    """
    tacker.send("POST", f"{_path(failed.id)}/{action}")
    seen = _wait_while(
        tacker, failed.id, lambda one: one.state == failed.state, _SECONDS_TO_RESUME
    )
    return seen.state != failed.state


def mark_failed(tacker: Tacker, occurrence: Occurrence) -> None:
    # A conductor that stops later would turn FAILED back into FAILED_TEMP.
    if occurrence.is_cancel_unconfirmed:
        _wait_until_stopped(tacker, occurrence.id)
    tacker.send("POST", f"{_path(occurrence.id)}/fail")


def cancel(tacker: Tacker, occurrence: Occurrence) -> Occurrence:
    body = {"cancelMode": "FORCEFUL"}
    tacker.send("POST", f"{_path(occurrence.id)}/cancel", json=body)
    return _wait_until_stopped(tacker, occurrence.id)
