"""A repair of named objects, as the conductor makes it with nobody asking.

It writes what the record says, renders nothing and prunes nothing. It waits for no
Pod, since Tacker refuses every request for an instance while an operation runs.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from tacker_k8s_driver.engine import present, releases
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.planning import Planning
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.engine.wanted import Wanted
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import RunsPods
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.operations import move, status
from tacker_k8s_driver.operations.result import Result, carry_out
from tacker_k8s_driver.operations.status import ObjectStatus
from tacker_k8s_driver.rules import drift, references
from tacker_k8s_driver.rules.changes import Desired, Handling, Policy, Prune
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.restarts import is_configuration
from tacker_k8s_driver.rules.revisions import PastUpdates
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.stage import manifests_of, problems_of

_POLICY = Policy(Scope.DRIFT, Prune.DROPPED, within=())


def _named(found: Sequence[ObjectStatus], names: Collection[str]) -> list[ObjectStatus]:
    named = [entry for entry in found if str(entry.ref) in names]
    unknown = sorted(set(names) - {str(entry.ref) for entry in named})
    left = (entry for entry in named if entry.has_drifted and entry.why_left)
    raise_if_any(
        [
            *(Problem("is no object of this instance", subject=n) for n in unknown),
            *(Problem(entry.why_left, subject=str(entry.ref)) for entry in left),
        ]
    )
    return [entry for entry in named if not entry.why_left]


def _narrowed(
    whole: Wanted, found: Sequence[ObjectStatus], names: Collection[str]
) -> Wanted:
    named = _named(found, names)
    chosen = {entry.ref.key for entry in named}
    undrifted = {e.ref.key for e in found if not (e.has_drifted or e.why_left)}

    def is_concerned(desired: Desired) -> bool:
        """Pods may have started with the configuration that had drifted."""
        key, view = desired.ref.key, desired.manifest.view
        used = references.used_by_pods(view) if isinstance(view, RunsPods) else ()
        return key in chosen or (key in undrifted and not chosen.isdisjoint(used))

    stages = [
        replace(
            stage,
            objects=[
                desired.handled(Handling.NOT_AWAITED)
                for desired in filter(is_concerned, stage.objects)
            ],
        )
        for stage in whole.stages
    ]
    # An earlier try may have mended the configuration, and not rolled its users.
    is_retry = any(is_configuration(e.ref) and not e.has_drifted for e in named)
    policy = replace(_POLICY, has_unfinished_update=is_retry)
    return Wanted(stages, policy, rolls_pods=True)


def run(op: Operation, cnf: Cnf, names: Collection[str]) -> Result:
    refs: list[Ref] = []

    def planning() -> Planning:
        releases.recognize(op)
        present.recall(op, is_needed=True)
        if not (revision := present.recorded(op)):
            raise DriverError(drift.NO_RECORD)
        whole = move.repair_of(op, revision, cnf.replica_policy.levels, PastUpdates())
        raise_if_any(problems_of(whole.stages))
        refs.extend(manifest.ref for manifest in manifests_of(whole.stages))
        found = status.run(op, revision, whole, {})
        return Planning(op, _narrowed(whole, found, names), ReadinessWaiter(op))

    result = carry_out(op, planning, cnf.replica_policy)
    # The Pods that are there now are about to go. The synchronization will follow.
    return replace(
        result, pods=None, refs=[ref for ref in refs if op.inventory.get(ref)]
    )
