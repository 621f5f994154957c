"""tacker-k8s delete: terminates an instance, and removes it from Tacker."""

import argparse

from tacker_k8s_driver.cli import confirmation
from tacker_k8s_driver.cli.following import Follower
from tacker_k8s_driver.client import instances, occurrences
from tacker_k8s_driver.client.tacker import Tacker
from tacker_k8s_driver.client.views import Occurrence, VnfInstance
from tacker_k8s_driver.model.problems import DriverError


def _question(instance: VnfInstance) -> str:
    where = f" in namespace {instance.namespace}" if instance.namespace else ""
    return f"Delete {instance.name}, with its objects and their data{where}?"


def _check_nothing_is_left(follower: Follower) -> None:
    """Tacker terminates no instance whose instantiate was marked failed."""
    listed = occurrences.of_instance(follower.tacker, follower.instance.id)
    if listed and listed[-1].state == "FAILED" and not follower.args.force:
        recover = f"`tacker-k8s recover {follower.instance.id} --yes`"
        raise DriverError(
            f"its {listed[-1].operation} was marked failed, and may have left objects; "
            f"delete them with {recover} on Tacker's host, and then give --force"
        )


def _empty(follower: Follower, failed: Occurrence | None) -> Occurrence | None:
    """Return the operation that was to delete the objects, if one was needed."""
    instance = follower.instance
    if failed and failed.operation == "INSTANTIATE":
        return follower.resume(failed, "rollback")
    if failed and not instance.is_instantiated:
        return follower.resume(failed, "retry")
    if failed:
        occurrences.mark_failed(follower.tacker, failed)
    if not instance.is_instantiated:
        _check_nothing_is_left(follower)
        return None
    request = {"terminationType": "FORCEFUL" if follower.args.force else "GRACEFUL"}
    return follower.operate("terminate", request, "Terminate")


def run(args: argparse.Namespace) -> bool:
    tacker = Tacker(args.os_cloud)
    instance = instances.find(tacker, args.instance)
    follower = Follower.of(args, tacker, instance)
    unfinished = occurrences.unfinished(tacker, instance.id)
    if unfinished and unfinished.is_running:
        raise follower.busy(unfinished)
    if confirmation.is_needed(args):
        confirmation.ask(_question(instance))
    ended = _empty(follower, unfinished)
    is_rollback = ended and ended.operation == "INSTANTIATE"
    if ended and ended.state != ("ROLLED_BACK" if is_rollback else "COMPLETED"):
        return follower.conclude(ended)
    tacker.send("DELETE", instances.path_of(instance.id))
    follower.narrator.say(f"{instance.name} is deleted")
    follower.print_json(ended, exists=False)
    return True
