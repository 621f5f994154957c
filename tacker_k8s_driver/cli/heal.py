"""tacker-k8s heal: replaces some Pods or the whole CNF, and follows that."""

import argparse

from tacker_k8s_driver.cli import confirmation, invocations
from tacker_k8s_driver.cli.following import Follower
from tacker_k8s_driver.client import instances
from tacker_k8s_driver.client.tacker import Tacker
from tacker_k8s_driver.model.problems import DriverError


def run(args: argparse.Namespace) -> bool:
    tacker = Tacker(args.os_cloud)
    instance = instances.instantiated(tacker, args.instance)
    chosen = []
    for given in dict.fromkeys(args.pods):
        matches = [vnfc.id for vnfc in instance.vnfcs if given in (vnfc.id, vnfc.pod)]
        if len(matches) != 1:
            known = ", ".join(f"{v.pod} ({v.id})" for v in instance.vnfcs) or "none"
            how_many = "several Pods" if matches else "no Pod or VNFC"
            raise DriverError(f"Tacker knows {how_many} {given}; it knows: {known}")
        chosen += matches
    follower = Follower.of(args, tacker, instance)
    # The v2 API takes a heal during another operation, and then drops it.
    if not chosen or instance.api == "v2":
        follower.check_idle()
    if not chosen:
        confirmation.require(args, f"Stop all of {instance.name}, and make it anew?")
    request = {"vnfcInstanceId": list(dict.fromkeys(chosen))} if chosen else {}
    return follower.conclude(invocations.operate(follower, "heal", request, "Heal"))
