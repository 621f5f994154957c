"""Has each request say who sent it and why, for ``history`` to show."""

from tacker_k8s_driver.cli.following import Follower
from tacker_k8s_driver.client.views import Occurrence
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.package.invocation import Invocation


def operate(follower: Follower, action: str, request: Json, what: str) -> Occurrence:
    args = follower.args
    said = {"user": follower.tacker.user, "message": args.message} | args.invocation
    return follower.operate(action, Invocation(said).added_to(request), what)
