"""What is not as the present revision has it, beyond the changes of a repair's plan."""

from collections.abc import Iterator

from tacker_k8s_driver.engine import claims, present
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.plan import (
    BeginRelease,
    ForgetRelease,
    Plan,
    SetReleaseStatus,
)
from tacker_k8s_driver.engine.present import Divergence
from tacker_k8s_driver.engine.wanted import Wanted
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.applied import AppliedRevision
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Action


def _replaced_claims(
    revision: AppliedRevision, wanted: Wanted, cache: ObjectCache
) -> Iterator[Divergence]:
    for key, uid in claims.uids_in_use(cache, wanted.stages).items():
        if revision.claims.get(key, uid) != uid:
            ref = kinds.CLAIM.within(key.namespace, key.name)
            yield Divergence(ref, "it is not the claim that it was", "replaced")


def _unsettled_releases(op: Operation, plan: Plan) -> Iterator[Divergence]:
    for ref in (begun.revision.ref for begun in plan.of(BeginRelease)):
        if not all(last.was_deployed for last in op.context.history(ref)[-1:]):
            yield Divergence(ref, "its last revision is not the deployed one")
    for unsettled in plan.of(SetReleaseStatus):
        yield Divergence(unsettled.ref, "an operation on it was interrupted")
    for dropped in plan.of(ForgetRelease):
        yield Divergence(dropped.record.ref, "it is no part of the present revision")


def _outdated_crds(plan: Plan) -> Iterator[Divergence]:
    for change in plan.change_set.left_as_they_are():
        is_left = change.action is not Action.UPDATE
        if is_left and change.fields and kinds.is_a(change.ref, kinds.CRD):
            yield Divergence(change.ref, change.reason)


def divergences(
    op: Operation,
    revision: AppliedRevision,
    wanted: Wanted,
    plan: Plan,
    cache: ObjectCache,
) -> list[Divergence]:
    """Return one for each object at most."""
    found = [
        *present.divergences(op, revision),
        *_replaced_claims(revision, wanted, cache),
        *_unsettled_releases(op, plan),
        *_outdated_crds(plan),
    ]
    if op.records.pending:
        reason = "an update is half done; retry it, or undo it by a repair"
        found.append(Divergence(op.records.pending[-1].secrets[0].ref, reason))
    first = {one.ref.key: one for one in reversed(found)}
    return [one for one in found if first[one.ref.key] is one]
