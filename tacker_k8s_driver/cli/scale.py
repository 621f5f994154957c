"""tacker-k8s scale: moves an aspect to another level, and follows that."""

import argparse

from tacker_k8s_driver.cli import invocations
from tacker_k8s_driver.cli.following import Follower
from tacker_k8s_driver.client import instances
from tacker_k8s_driver.client.tacker import Tacker
from tacker_k8s_driver.client.views import VnfInstance
from tacker_k8s_driver.model.problems import DriverError


def _aspect(instance: VnfInstance, given: str | None) -> str:
    levels = instance.levels
    if not levels:
        raise DriverError(
            f"{instance.name} has no scaling aspect; update it to a package that "
            "has one, as --scalable makes"
        )
    if given in levels or (not given and len(levels) == 1):
        return given or next(iter(levels))
    known = ", ".join(f"{name} (at level {level})" for name, level in levels.items())
    raise DriverError(f"give one of the aspects of {instance.name}: {known}")


def _check_vim_type(follower: Follower) -> None:
    """Tacker would take it for a Heat stack, and answer with a bare 500."""
    link = follower.instance.vim
    if link.vim_type != "kubernetes" and link.as_vim().type != "openstack":
        raise DriverError(
            f"Tacker cannot scale out while it has the VIM's type as {link.vim_type}; "
            f"{follower.command('update')} corrects that"
        )


def run(args: argparse.Namespace) -> bool:
    tacker = Tacker(args.os_cloud)
    instance = instances.instantiated(tacker, args.instance)
    follower = Follower.of(args, tacker, instance)
    aspect = _aspect(instance, args.aspect)
    follower.check_idle()
    level = instance.levels[aspect]
    steps = (args.steps_out or 0) - (args.steps_in or 0) or args.to - level
    if not steps:
        follower.narrator.say(f"{aspect} is at level {level} already")
        follower.print_json(None)
        return True
    if steps > 0 and instance.api == "v1":
        _check_vim_type(follower)
    direction = "out" if steps > 0 else "in"
    request = {
        "type": f"SCALE_{direction.upper()}",
        "aspectId": aspect,
        "numberOfSteps": abs(steps),
    }
    ended = invocations.operate(follower, "scale", request, f"Scale {direction}")
    if ended.state == "COMPLETED":
        follower.narrator.say(f"{aspect} is at level {level + steps}")
    return follower.conclude(ended)
