"""An update, which a heal carries, and the words in which its outcome is told."""

from collections.abc import Sequence

from tacker_k8s_driver.host.v1.call import Call
from tacker_k8s_driver.host.v1.revisions import StoredRevisions
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.operations import update
from tacker_k8s_driver.operations.result import Outcome, Result
from tacker_k8s_driver.operations.update import UpdateResult
from tacker_k8s_driver.package.update import REFUSED, RESTORED, Update


def _first_line(result: Result, number: int) -> str:
    """The v1 API has no field for how a failed update ended."""
    previous = f"the previous revision, {number},"
    if result.outcome is Outcome.REFUSED:
        return REFUSED
    if result.outcome is Outcome.RESTORED:
        left = ", ".join(map(str, result.left))
        but = f", but for what cannot be changed back: {left}" if left else ""
        return f"{previous} {RESTORED}{but}"
    if isinstance(result, UpdateResult) and result.restore_problems:
        return f"{previous} could not be restored: {result.restore_problems[0]}"
    if isinstance(result, UpdateResult) and result.was_refused:
        return (
            "this try was refused, and what an earlier one changed stays; "
            "retry, or mark it failed and repair"
        )
    return "what was changed stays; retry, or mark it failed and update again"


def run(call: Call, asked: Update) -> Sequence[Ref]:
    revisions = StoredRevisions(call)
    number = revisions.history[-1].number
    revisions.hand_over_present()
    result = update.run(
        lambda: call.operation("ready_timeout"),
        call.instance.definition,
        revisions,
        asked,
    )
    if result.outcome is Outcome.CANCELLED:
        result.check()
    if result.outcome is not Outcome.HALF_DONE:
        revisions.release_packages()
    if result.outcome is not Outcome.COMPLETED:
        # A retry needs the VNFCs that the heal has named.
        call.set_vnfcs(result, call.occurrence.body.get("vnfcInstanceId") or ())
        raise DriverError(Problem(_first_line(result, number)), *result.problems)
    call.set_vnfcs(result)
    call.set_levels(result.replica_policy.levels)
    call.log.info("It is updated")
    return result.refs
