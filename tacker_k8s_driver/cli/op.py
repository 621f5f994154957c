"""tacker-k8s op: follows an instance's unfinished operation, or settles it."""

import argparse

from tacker_k8s_driver.cli import confirmation, output
from tacker_k8s_driver.cli.following import Follower
from tacker_k8s_driver.client import instances, occurrences
from tacker_k8s_driver.client.tacker import Refused, Tacker
from tacker_k8s_driver.client.views import Occurrence
from tacker_k8s_driver.model.problems import DriverError


def _follow(follower: Follower, unfinished: Occurrence | None) -> bool:
    """It may have ended since somebody stopped following it."""
    tacker, instance = follower.tacker, follower.instance
    listed = [unfinished] if unfinished else occurrences.of_instance(tacker, instance)
    if not listed:
        raise DriverError(f"{instance.name} has had no operation")
    last = listed[-1]
    return follower.conclude(follower.follow(last.id, last.operation.capitalize()))


def _check_allowed(follower: Follower, action: str, occurrence: Occurrence) -> None:
    if (action, occurrence.api) == ("cancel", "v2"):
        raise DriverError(
            f"Tacker's v2 API has no cancel; {follower.next_step(occurrence)}"
        )
    is_allowed = {
        "cancel": occurrence.is_running,
        "retry": not occurrence.is_running,
        "rollback": not occurrence.is_running and occurrence.can_roll_back,
        # No request could then delete what it has made.
        "fail": not occurrence.is_running and occurrence.operation != "INSTANTIATE",
    }
    if not is_allowed[action]:
        what = f"its {occurrence.operation} is {occurrence.state}"
        raise DriverError(f"no {action} while {what}; {follower.next_step(occurrence)}")


def _confirm_retry(follower: Follower, failed: Occurrence) -> None:
    """A retry repeats a request that somebody else may have sent."""
    name = follower.instance.name
    if failed.deletes_data:
        confirmation.require(follower.args, f"Terminate {name}, and delete its data?")
    elif failed.is_whole_heal:
        confirmation.require(follower.args, f"Stop all of {name}, and make it anew?")


def _cancel(follower: Follower, running: Occurrence) -> Occurrence:
    try:
        ended = occurrences.cancel(follower.tacker, running)
    except Refused as refusal:
        if refusal.status != 409:
            raise
        meanwhile = follower.command("op", "follow")
        raise DriverError(
            f"{refusal}; try again later, or wait with {meanwhile}"
        ) from None
    if ended.is_cancel_unconfirmed:
        output.remark(
            "No conductor has confirmed the cancel: "
            "it has died, or it is busy outside the driver."
        )
    is_failed = ended.state == "FAILED_TEMP"
    next_step = f"; {follower.next_step(ended)}" if is_failed else ""
    follower.narrator.say(f"Its {ended.operation} is {ended.state}{next_step}")
    return ended


def run(args: argparse.Namespace) -> bool:
    tacker = Tacker(args.os_cloud)
    instance = instances.find(tacker, args.instance)
    follower = Follower.of(args, tacker, instance)
    occurrence = occurrences.unfinished(tacker, instance)
    if args.action == "follow":
        return _follow(follower, occurrence)
    if not occurrence:
        raise DriverError(f"{instance.name} has no unfinished operation")
    _check_allowed(follower, args.action, occurrence)
    if args.action == "retry":
        _confirm_retry(follower, occurrence)
    if args.action in ("retry", "rollback"):
        ended = follower.resume(occurrence, args.action)
        if args.action == "retry" or ended.state != "ROLLED_BACK":
            return follower.conclude(ended)
    elif args.action == "cancel":
        ended = _cancel(follower, occurrence)
    else:
        occurrences.mark_failed(tacker, occurrence)
        ended = occurrences.show(tacker, occurrence.path)
        follower.narrator.say(f"Its {ended.operation} is {ended.state}")
    follower.print_json(ended)
    return True
