"""tacker-k8s update: another package, other values, the way back, or a repair."""

import argparse

from tacker_k8s_driver.cli import confirmation, diff, output, proposal
from tacker_k8s_driver.cli.fleet import by_api
from tacker_k8s_driver.cli.fleet.members import Member
from tacker_k8s_driver.cli.following import Follower
from tacker_k8s_driver.cli.inputs import NO_INSTANCE_YET
from tacker_k8s_driver.cli.proposal import Proposal
from tacker_k8s_driver.client import instances, occurrences
from tacker_k8s_driver.client.history import History
from tacker_k8s_driver.client.views import Occurrence
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations import goal
from tacker_k8s_driver.package.update import is_as_before
from tacker_k8s_driver.rules.changes import Action
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.stage import manifests_of

_UNKNOWN = "There is no telling what it would prune"


def _losses_offline(member: Member, proposed: Proposal) -> list[str]:
    """Compare the two packages, for somebody who may not reach the cluster."""
    context = Context(member.settings, NO_INSTANCE_YET)
    states = goal.states(proposed.definition, member.revisions, proposed.update)
    old, new = (
        {m.ref.key: m.ref for m in manifests_of(state.cnf.to_install(context))}
        for state in states
    )
    gone = [str(r) for k, r in old.items() if k not in new and not kinds.holds_data(r)]
    losses = [f"Would prune: {', '.join(gone)}"] if gone else []
    if proposed.update.replaces:
        losses.append("Would replace each object whose immutable field has changed")
    return losses


def _losses(member: Member, proposed: Proposal) -> list[str]:
    """Return the lines to confirm, or none if nothing would be replaced or pruned."""
    try:
        found = diff.preview_of(member, proposed)
    except DriverError as error:
        output.remark(f"Not compared with the cluster: {error.problems[0]}")
    else:
        actions = {difference.action for difference in found.differences}
        doubts = [f"{_UNKNOWN}: {doubt}" for doubt in found.doubts]
        is_lossy = actions & {Action.REPLACE, Action.PRUNE} or doubts
        return diff.consequences(found) + doubts if is_lossy else []
    try:
        return _losses_offline(member, proposed)
    except DriverError as error:
        return [f"{_UNKNOWN}: {error.problems[0]}"]


def _check_took_effect(follower: Follower, member: Member, proposed: Proposal) -> None:
    """Another driver takes an update for a heal, and completes it."""
    now = instances.show(follower.tacker, follower.instance.id)
    number, before = History(follower.tacker, now).revision_number, member.revisions
    if number == before[-1].number:
        wanted = goal.target_revision(proposed.definition, proposed.update, before)
        if (wanted.vnfd_id, wanted.params) != (before[-1].vnfd_id, before[-1].params):
            raise DriverError(
                "Tacker healed the instance, and did not update it; "
                "updates need the infra driver kubernetes_cnf, 0.2.0 or later"
            )
    follower.narrator.say(f"{now.name} is at revision {number}")


def _free(follower: Follower, failed: Occurrence) -> bool:
    follower.tell_cause(failed)
    if '"replace": true' in failed.error:
        output.remark('Give --replace for "replace": true.')
    occurrences.mark_failed(follower.tacker, failed)
    output.remark("The operation is marked failed, so the next update is accepted.")
    follower.print_json(Occurrence(failed.raw | {"operationState": "FAILED"}))
    return False


def _send(follower: Follower, proposed: Proposal) -> Occurrence:
    body = proposed.body | ({"on_failure": "keep"} if follower.args.keep else {})
    request: dict[str, object] = {"additionalParams": {"update": body}}
    # A driver that knows no update then restarts one Pod, and not the whole CNF.
    if vnfcs := instances.show(follower.tacker, follower.instance.id).vnfcs:
        request["vnfcInstanceId"] = [vnfcs[0].id]
    is_repair = not proposed.body.keys() & {"vnfdId", "params", "revision"}
    return follower.operate("heal", request, "Repair" if is_repair else "Update")


def run(args: argparse.Namespace) -> bool:
    proposal.check_usage(args)
    with by_api.opened(args) as fleet:
        member = fleet.one(args.instance)
        follower = Follower.of(args, fleet.tacker, member.instance)
        follower.check_idle()
        if not member.summary.revision:
            raise DriverError(f"{member.summary.name} is not instantiated")
        proposed = proposal.of(args, member)
        if confirmation.is_needed(args) and (losses := _losses(member, proposed)):
            output.remark("\n".join(losses))
            confirmation.ask(f"Update {member.summary.name}?")
        if proposed.package:
            proposed.package.onboard(fleet.packages, follower.narrator.say)
        ended = _send(follower, proposed)
        if ended.state == "COMPLETED":
            _check_took_effect(follower, member, proposed)
    if ended.state == "FAILED_TEMP" and is_as_before(ended.error):
        return _free(follower, ended)
    return follower.conclude(ended)
