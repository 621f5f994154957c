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
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import RunsPods
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.operations import move, status
from tacker_k8s_driver.operations.result import Result, carry_out
from tacker_k8s_driver.operations.status import ObjectStatus
from tacker_k8s_driver.rules import drift, references
from tacker_k8s_driver.rules.changes import Desired, Handling, Policy, Prune
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.revisions import PastUpdates
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.stage import manifests_of, problems_of

_POLICY = Policy(Scope.DRIFT, Prune.DROPPED, within=())


def _chosen(found: Sequence[ObjectStatus], names: Collection[str]) -> set[Key]:
    """An object that is well again by now needs nothing."""
    named = [entry for entry in found if str(entry.ref) in names]
    unknown = sorted(set(names) - {str(entry.ref) for entry in named})
    raise_if_any(
        [
            *(Problem("is no object of this instance", subject=n) for n in unknown),
            *(Problem(e.why_left, subject=str(e.ref)) for e in named if e.why_left),
        ]
    )
    return {entry.ref.key for entry in named if entry.has_drifted}


def _narrowed(
    whole: Wanted, found: Sequence[ObjectStatus], names: Collection[str]
) -> Wanted:
    chosen = _chosen(found, names)
    calm = {e.ref.key for e in found if not (e.has_drifted or e.is_paused)}

    def is_concerned(desired: Desired) -> bool:
        """Pods may have started with the configuration that had drifted."""
        key, view = desired.ref.key, desired.manifest.view
        used = references.used_by_pods(view) if isinstance(view, RunsPods) else ()
        return key in chosen or (key in calm and not chosen.isdisjoint(used))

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
    return Wanted(stages, _POLICY, rolls_pods=True)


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
    return replace(result, refs=[ref for ref in refs if op.inventory.get(ref)])
