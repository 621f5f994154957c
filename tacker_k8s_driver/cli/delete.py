"""tacker-k8s delete: terminates an instance, and removes it from Tacker."""

import argparse

from tacker_k8s_driver.cli import confirmation, invocations, output
from tacker_k8s_driver.cli.following import Follower
from tacker_k8s_driver.client import instances, occurrences
from tacker_k8s_driver.client.tacker import Tacker
from tacker_k8s_driver.client.views import Occurrence, VnfInstance
from tacker_k8s_driver.fleet.marks import Marks
from tacker_k8s_driver.model.problems import DriverError


def _is_rollback(occurrence: Occurrence | None) -> bool:
    return occurrence is not None and occurrence.operation == "INSTANTIATE"


def check_data_can_stay(follower: Follower, failed: Occurrence | None) -> None:
    instance = follower.instance
    anyway = f"to delete it, run {follower.command('delete', '--delete-data')}"
    if instance.is_instantiated and not instance.can_keep_data:
        raise DriverError(
            f"the infra driver that last worked on {instance.name} cannot keep its "
            "data; once the conductors run kubernetes_cnf 0.3.0 or later, run "
            f"{follower.command('update')} first; {anyway}"
        )
    if failed and failed.deletes_data and not instance.is_instantiated:
        raise DriverError(
            "Tacker can only repeat its failed terminate, which deletes the data; "
            f"{anyway}"
        )


def _confirm(follower: Follower, failed: Occurrence | None) -> None:
    args, instance = follower.args, follower.instance
    where = f" in namespace {instance.namespace}" if instance.namespace else ""
    lines = []
    if _is_rollback(failed):
        what = f", with all that its failed instantiate made{where}, claims included"
    elif not instance.is_instantiated and not failed:
        what = ", which is not instantiated"
    elif args.delete_data:
        what = f", with its objects and their data{where}"
    else:
        what = f", with its objects{where}, and keep their data"
        if failed and failed.deletes_data:
            lines.append("Its failed terminate may have deleted some data already")
    confirmation.require(args, f"Delete {instance.name}{what}?", lines)


def _check_nothing_is_left(follower: Follower) -> None:
    """Tacker terminates no instance whose instantiate was marked failed."""
    listed = occurrences.of_instance(follower.tacker, follower.instance)
    if listed and listed[-1].state == "FAILED" and not follower.args.force:
        recover = f"`tacker-k8s recover {follower.instance.id} --yes`"
        raise DriverError(
            f"its {listed[-1].operation} was marked failed, and may have left objects; "
            f"delete them with {recover} on Tacker's host, and then give --force"
        )


def _empty(follower: Follower, failed: Occurrence | None) -> Occurrence | None:
    """Return the operation that was to delete the objects, if one was needed."""
    args, instance = follower.args, follower.instance
    if failed and _is_rollback(failed):
        return follower.resume(failed, "rollback")
    if failed and not instance.is_instantiated and instance.api == "v2":
        # Only a terminate that has completed leaves it so, and this was a second one.
        occurrences.mark_failed(follower.tacker, failed)
        return None
    if failed and not instance.is_instantiated:
        return follower.resume(failed, "retry")
    if failed:
        occurrences.mark_failed(follower.tacker, failed)
    if not instance.is_instantiated:
        _check_nothing_is_left(follower)
        return None
    request = {
        "terminationType": "FORCEFUL" if args.force else "GRACEFUL",
        "additionalParams": {"keep_data": not args.delete_data},
    }
    return invocations.operate(follower, "terminate", request, "Terminate")


def remove(
    follower: Follower, failed: Occurrence | None
) -> tuple[Occurrence | None, list[str] | None]:
    """Return its last operation, and what that has kept, or None if it has failed."""
    ended = _empty(follower, failed)
    if ended and ended.state != ("ROLLED_BACK" if _is_rollback(ended) else "COMPLETED"):
        return ended, None
    # The list goes with the instance.
    kept = instances.show(follower.tacker, follower.instance).kept
    follower.tacker.send("DELETE", follower.instance.path)
    return ended, kept


def _check_not_needed(tacker: Tacker, instance: VnfInstance) -> None:
    if not (instance.is_instantiated and (marks := Marks.of(instance.raw))):
        return
    users = [
        other.name
        for other in instances.everyone(tacker)
        if other.is_instantiated and (theirs := Marks.of(other.raw))
        if marks.is_needed_by(theirs)
    ]
    if users:
        raise DriverError(
            f"{instance.name} is needed by {', '.join(sorted(users))}; delete that "
            f"first, or apply the fleet {marks.fleet} without this need"
        )


def _tell_kept(follower: Follower, kept: list[str], *, is_usable: bool) -> None:
    for name in kept:
        follower.narrator.say(f"Kept {name}")
    why = (
        "To take them up again, run `tacker-k8s deploy` with the same package, "
        "values and options."
        if is_usable
        else "They are marked to be kept, or this instance did not make them."
    )
    output.remark(f"{why} To remove them, use `kubectl delete`.")


def run(args: argparse.Namespace) -> bool:
    tacker = Tacker(args.os_cloud)
    instance = instances.find(tacker, args.instance)
    follower = Follower.of(args, tacker, instance)
    unfinished = occurrences.unfinished(tacker, instance)
    if unfinished and unfinished.is_running:
        raise follower.busy(unfinished)
    _check_not_needed(tacker, instance)
    if not args.delete_data:
        check_data_can_stay(follower, unfinished)
    _confirm(follower, unfinished)
    ended, kept = remove(follower, unfinished)
    if kept is None:
        assert ended
        return follower.conclude(ended, kept=[])
    follower.narrator.say(f"{instance.name} is deleted")
    if kept:
        _tell_kept(follower, kept, is_usable=not args.delete_data)
    follower.print_json(ended, exists=False, kept=kept)
    return True
