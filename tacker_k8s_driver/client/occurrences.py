"""Starts operations, follows them, and settles the ones that fail."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tacker_k8s_driver.client import instances
from tacker_k8s_driver.client.patience import Patience, longest_stillness
from tacker_k8s_driver.client.tacker import Refused, Tacker, Unreachable
from tacker_k8s_driver.client.views import Occurrence, VnfInstance, occurrence_path
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError

_UNFINISHED = "(in,operationState,STARTING,PROCESSING,ROLLING_BACK,FAILED_TEMP)"
# Long enough for tacker-server to be restarted.
_LONGEST_OUTAGE_SECONDS = 60
# Tacker answers 500 while its database is away, and the operation outlives that.
_LONGEST_ERROR_SECONDS = 600
# FAILED_TEMP stays in view until a conductor takes a retry or a rollback.
_SECONDS_TO_RESUME = 15
# A live conductor notices a cancel within a second. A dead one never does.
_SECONDS_TO_STOP = 10


def show(tacker: Tacker, path: str) -> Occurrence:
    return Occurrence(tacker.call("GET", path))


def _in_order(listed: Iterable[Json]) -> list[Occurrence]:
    """The oldest come first. A modify of v1 blocks nothing, and may never end."""
    found = map(Occurrence, listed)
    return sorted(
        (one for one in found if (one.api, one.operation) != ("v1", "MODIFY_INFO")),
        key=lambda one: (one.started, one.entered),
    )


def _of(tacker: Tacker, instance: VnfInstance, **query: str) -> Iterator[Json]:
    return tacker.pages(f"/vnflcm/{instance.api}/vnf_lcm_op_occs", **query)


def _every(tacker: Tacker, instance: VnfInstance) -> Iterator[Json]:
    wanted = f"(eq,vnfInstanceId,{instance.id})"
    return _of(tacker, instance, filter=wanted, fields="operationParams,error")


def of_instance(tacker: Tacker, instance: VnfInstance) -> list[Occurrence]:
    return _in_order(_every(tacker, instance))


def with_modifies(tacker: Tacker, instance: VnfInstance) -> list[Occurrence]:
    """Return all of an instance's, in no order."""
    return list(map(Occurrence, _every(tacker, instance)))


def all_unfinished(tacker: Tacker) -> dict[str, Occurrence]:
    """Return the latest of each instance that has any."""
    listed = tacker.pages_of_both(
        "vnf_lcm_op_occs", filter=_UNFINISHED, fields="operationParams"
    )
    return {one.instance_id: one for one in _in_order(listed)}


def unfinished(tacker: Tacker, instance: VnfInstance) -> Occurrence | None:
    wanted = f"{_UNFINISHED};(eq,vnfInstanceId,{instance.id})"
    found = _in_order(_of(tacker, instance, filter=wanted))
    return show(tacker, found[-1].path) if found else None


def start(tacker: Tacker, instance: VnfInstance, action: str, request: Json) -> str:
    """Return the id of the new op-occ."""
    response = tacker.send("POST", f"{instance.path}/{action}", json=request)
    return response.headers["Location"].rpartition("/")[2]


def _is_deleted(tacker: Tacker, instance: VnfInstance) -> bool:
    """The v1 API answers 500 for an operation of such an instance."""
    with contextlib.suppress(Refused, Unreachable):
        return tacker.find(instance.path) is None
    return False


def _look_at(tacker: Tacker, instance: VnfInstance, occurrence_id: str) -> Occurrence:
    """To show one of v1, Tacker loads the instance too. A list costs it half."""
    if instance.api == "v1":
        query = {"filter": f"(eq,id,{occurrence_id})", "fields": "operationParams"}
        for listed in map(Occurrence, _of(tacker, instance, **query)):
            if listed.is_running:
                return listed
    return show(tacker, occurrence_path(instance.api, occurrence_id))


class Pace(NamedTuple):
    """How often a running operation is asked about. The pauses grow."""

    first_pause: float = 0.1
    longest_pause: float = 1
    # The progress line takes a request of its own.
    seconds_between_lines: float = 0


def follow(
    tacker: Tacker,
    instance: VnfInstance,
    occurrence_id: str,
    patience: Patience,
    pace: Pace,
    tell: Callable[[str], None],
    warn: Callable[[str], None],
) -> Occurrence:
    """Return it once it no longer runs.

    ``tell`` hears the driver's progress line, and ``warn`` of a standstill.
    """
    pause, answered_at = pace.first_pause, time.monotonic()
    told_at = answered_at
    stillness_allowed = longest_stillness({})
    while True:
        try:
            occurrence = _look_at(tacker, instance, occurrence_id)
            if not occurrence.is_running:
                return occurrence
            if time.monotonic() - told_at >= pace.seconds_between_lines:
                instance, told_at = instances.show(tacker, instance), time.monotonic()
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
        except Refused as refusal:
            if refusal.status in (404, 500) and _is_deleted(tacker, instance):
                raise DriverError(f"somebody has deleted {instance.name}") from None
            is_lasting = time.monotonic() - answered_at > _LONGEST_ERROR_SECONDS
            if refusal.status != 500 or is_lasting:
                raise
            tell("Tacker answers 500; trying again")
        patience.check(time.monotonic(), stillness_allowed)
        if warning := patience.warning(time.monotonic()):
            warn(warning)
        time.sleep(pause)
        pause = min(1.3 * pause, pace.longest_pause)


def _wait_while(
    tacker: Tacker,
    path: str,
    holds: Callable[[Occurrence], bool],
    seconds: float,
) -> Occurrence:
    """Return it as it was last seen, even if the time ran out."""
    end = time.monotonic() + seconds
    while holds(seen := show(tacker, path)) and time.monotonic() < end:
        time.sleep(0.05)
    return seen


def _wait_until_stopped(tacker: Tacker, path: str) -> Occurrence:
    return _wait_while(
        tacker, path, lambda one: one.is_cancel_unconfirmed, _SECONDS_TO_STOP
    )


def resume(tacker: Tacker, failed: Occurrence, action: str) -> bool:
    """Ask for a retry or a rollback, and say whether a conductor was seen to begin it.

    Only another state shows that: the attempt before may still write its error.
    """
    tacker.send("POST", f"{failed.path}/{action}")
    seen = _wait_while(
        tacker, failed.path, lambda one: one.state == failed.state, _SECONDS_TO_RESUME
    )
    return seen.state != failed.state


def mark_failed(tacker: Tacker, occurrence: Occurrence) -> None:
    # A conductor that stops later would turn FAILED back into FAILED_TEMP.
    if occurrence.is_cancel_unconfirmed:
        _wait_until_stopped(tacker, occurrence.path)
    tacker.send("POST", f"{occurrence.path}/fail")


def cancel(tacker: Tacker, occurrence: Occurrence) -> Occurrence:
    body = {"cancelMode": "FORCEFUL"}
    tacker.send("POST", f"{occurrence.path}/cancel", json=body)
    return _wait_until_stopped(tacker, occurrence.path)
