"""tacker-k8s update: another package, other values, the way back, or a repair."""

import argparse

from tacker_k8s_driver.cli import (
    confirmation,
    hints,
    invocations,
    losses,
    output,
    proposal,
)
from tacker_k8s_driver.cli.following import Follower
from tacker_k8s_driver.cli.lookup import by_api
from tacker_k8s_driver.cli.lookup.by_api import ApiLookup, ApiVnf
from tacker_k8s_driver.cli.proposal import Proposal
from tacker_k8s_driver.client import instances, occurrences
from tacker_k8s_driver.client.history import History
from tacker_k8s_driver.client.views import Occurrence, VnfInstance
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations import goal
from tacker_k8s_driver.package import v2
from tacker_k8s_driver.package.request import FILES, RUN_TESTS
from tacker_k8s_driver.package.update import MOVED, REFUSED, is_as_before

# How often it starts anew because another update came first.
_ATTEMPTS = 5


def only_healed(instance: VnfInstance) -> DriverError:
    """Another driver takes an update for a heal, and completes it."""
    need = "updates need the infra driver kubernetes_cnf, 0.3.0 or later"
    need = hints.NEEDS_CONDUCTOR if instance.api == "v2" else need
    return DriverError(f"Tacker healed the instance, and did not update it; {need}")


def _check_took_effect(follower: Follower, vnf: ApiVnf, proposed: Proposal) -> None:
    now = instances.show(follower.tacker, follower.instance)
    number, before = History(follower.tacker, now).revision_number, vnf.revisions
    if number == before[-1].number:
        wanted = goal.target_revision(proposed.definition, proposed.update, before)
        if not wanted.has_request_of(before[-1]):
            raise only_healed(now)
    follower.narrator.say(f"{now.name} is at revision {number}")


def settle(follower: Follower, failed: Occurrence) -> Occurrence:
    """End a failed update, so that the instance takes the next request."""
    if failed.can_roll_back:
        return follower.resume(failed, "rollback")
    occurrences.mark_failed(follower.tacker, failed)
    return Occurrence(failed.raw | {"operationState": "FAILED"})


def _unblock(follower: Follower, failed: Occurrence) -> bool:
    follower.tell_cause(failed)
    hints.tell([failed.error])
    if (ended := settle(follower, failed)).state == "FAILED_TEMP":
        return follower.conclude(ended)
    if not failed.can_roll_back:
        output.remark("The operation is marked failed, so the next update is accepted.")
    follower.print_json(ended)
    return False


def _request(instance: VnfInstance, body: Json) -> tuple[str, Json]:
    """Return the operation that carries an update, and its request."""
    if instance.api == "v2" and "vnfdId" in body:
        # Tacker insists on the first three.
        params = {
            "upgrade_type": "RollingUpdate",
            "vdu_params": [],
            FILES: v2.NO_FILES_NAMED,
        }
        request = {
            "vnfdId": body["vnfdId"],
            "additionalParams": params | {"update": body},
        }
        return "change_vnfpkg", request
    request = {"additionalParams": {"update": body}}
    # A driver that knows no update then restarts one Pod, and not the whole CNF.
    if instance.vnfcs:
        request["vnfcInstanceId"] = [instance.vnfcs[0].id]
    return "heal", request


def send(
    follower: Follower, instance: VnfInstance, body: Json, what: str
) -> Occurrence | None:
    """Return None if another update came first, and this one has changed nothing."""
    ended = invocations.operate(follower, *_request(instance, body), what)
    if ended.state == "FAILED_TEMP" and REFUSED in ended.error and MOVED in ended.error:
        occurrences.mark_failed(follower.tacker, ended)
        return None
    return ended


def _body(args: argparse.Namespace, vnf: ApiVnf, proposed: Proposal) -> Json:
    body = proposed.body | ({"on_failure": "keep"} if args.keep else {})
    body |= {RUN_TESTS: True} if args.test else {}
    # What was judged or worked out for this revision may not hold for another.
    has_required = proposed.update.edits.required_variables is not None
    if not args.yes or proposed.package or has_required:
        body["if_revision"] = vnf.summary.revision
    return body


def _send(
    lookup: ApiLookup, follower: Follower, vnf: ApiVnf, proposed: Proposal
) -> Occurrence | None:
    body = _body(follower.args, vnf, proposed)
    if proposed.package and "vnfdId" in body:
        body["vnfdId"] = proposed.package.onboard(
            lookup.packages, follower.narrator.say
        )
    now = instances.show(lookup.tacker, follower.instance)
    if History(lookup.tacker, now).revision_number != vnf.summary.revision:
        return None
    is_repair = not (proposed.update.names_a_change or proposed.update.revision)
    return send(follower, now, body, "Repair" if is_repair else "Update")


def _conclude(
    follower: Follower, vnf: ApiVnf, proposed: Proposal, ended: Occurrence
) -> bool:
    if ended.state == "COMPLETED":
        _check_took_effect(follower, vnf, proposed)
    if ended.state == "FAILED_TEMP" and is_as_before(ended.error):
        return _unblock(follower, ended)
    return follower.conclude(ended)


def run(args: argparse.Namespace) -> bool:
    proposal.check_usage(args)
    confirmed: set[losses.Loss] = set()
    with by_api.opened(args) as lookup:
        name_or_id = args.instance
        for _ in range(_ATTEMPTS):
            vnf = lookup.one(name_or_id)
            name, name_or_id = vnf.summary.name, vnf.summary.id
            follower = Follower.of(args, lookup.tacker, vnf.instance)
            follower.check_idle()
            if not vnf.summary.revision:
                raise DriverError(f"{name} is not instantiated")
            proposed = proposal.of(args, vnf)
            found = [] if args.yes else losses.of(vnf, proposed)
            if not confirmed.issuperset(found):
                confirmation.require(args, f"Update {name}?", losses.lines(found))
                confirmed.update(found)
            if ended := _send(lookup, follower, vnf, proposed):
                return _conclude(follower, vnf, proposed, ended)
            output.remark(f"Starting anew, as {MOVED}.")
    raise DriverError(f"{MOVED}, {_ATTEMPTS} times; nothing was changed")
