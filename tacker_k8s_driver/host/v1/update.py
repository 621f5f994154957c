"""An update, which a heal carries."""

from collections.abc import Sequence

from tacker_k8s_driver.host import outcomes
from tacker_k8s_driver.host.v1.call import Call
from tacker_k8s_driver.host.v1.revisions import StoredRevisions
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.operations import update
from tacker_k8s_driver.operations.result import Outcome
from tacker_k8s_driver.package.update import Update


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
        raise outcomes.failure_of_update(result, number)
    call.set_vnfcs(result)
    call.set_levels(result.replica_policy.levels)
    call.log.info("It is updated")
    return result.refs
