"""Terminate, and the rollback of an instantiate: nothing is desired."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from tacker_k8s_driver.engine import (
    adoption,
    inspection,
    kept_data,
    preflight,
    present,
    releases,
)
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.planning import Planning
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.engine.wanted import DeleteHooks, DeleteOptions, Wanted
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.operations import adopt
from tacker_k8s_driver.operations.result import Outcome, Result, carry_out
from tacker_k8s_driver.package.request import KEEP_DATA, switch
from tacker_k8s_driver.rules import spelling
from tacker_k8s_driver.rules.changes import Observed, Policy, Prune
from tacker_k8s_driver.rules.ownership import Role
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.stage import manifests_of

# With 0 the server drops a Pod's object while its container may still run.
FORCEFUL = DeleteOptions(DeleteHooks.TRIED, grace=1)
ROLLBACK = DeleteOptions(DeleteHooks.TRIED, is_rollback=True)


def graceful(timeout: int | None) -> DeleteOptions:
    return DeleteOptions(DeleteHooks.REQUIRED, timeout)


def with_choice_of_data(
    options: DeleteOptions, stored: Json, own: Json
) -> DeleteOptions:
    """The request's ``own`` parameters outrank the instance's."""
    raise_if_any(spelling.misspelt_keep_data(own))
    params = stored | {key: value for key, value in own.items() if value is not None}
    return replace(options, keeps_data=switch(params, KEEP_DATA))


def _files(op: Operation, cnf_of: Callable[[], Cnf] | None) -> list[Manifest]:
    """Only with no record is the package read, and a terminate does without it."""
    if cnf_of and kept_data.may_retain(op) and not present.last_applied(op):
        with contextlib.suppress(DriverError):
            return manifests_of(cnf_of().deployed_files(op.context))
    return []


def _planning(
    op: Operation, options: DeleteOptions, cnf_of: Callable[[], Cnf] | None
) -> Planning:
    if options.is_rollback and adoption.is_under_way(op):
        adopt.give_back(op)
    op.cluster.connection.expect_requests(len(op.inventory))
    releases.record_made_by_helm(op)
    inspection.follow_dependents(op, (r.ref for r in op.still_served(op.inventory)))
    policy, observed = Policy(prune=Prune.EVERYTHING), Observed()
    preflight.read_undesired(op, [], policy, observed)
    stored = (observed.live.get(r.ref.key) for r in op.inventory.having(Role.REVISION))
    present.take_records(op, list(filter(None, stored)))
    spared, kept = kept_data.find(op, options, _files(op, cnf_of), observed.live)
    wanted = Wanted([], replace(policy, spared=spared), options, kept)
    return Planning(op, wanted, ReadinessWaiter(op), observed.live)


def run(
    op: Operation,
    options: DeleteOptions = ROLLBACK,
    cnf_of: Callable[[], Cnf] | None = None,
) -> Result:
    result = carry_out(op, lambda: _planning(op, options, cnf_of))
    if result.outcome is not Outcome.COMPLETED:
        return result
    # A claim that was there first, as from a backup, stays whatever was asked.
    adopted = op.read(op.inventory.having(Role.PREEXISTING)).values()
    left = dict.fromkeys([*result.left, *(claim.ref for claim in adopted if claim)])
    op.inventory.forget(op.inventory)
    return replace(result, pods=None, left=list(left))
