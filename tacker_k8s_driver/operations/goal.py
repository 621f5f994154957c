"""What an update asks for: the revision to go to, and why it may not be had."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package.request import chart_sources
from tacker_k8s_driver.package.update import MOVED, Update
from tacker_k8s_driver.rules import comparison, revisions, spelling
from tacker_k8s_driver.rules.revisions import InstanceRevision
from tacker_k8s_driver.sources import editing
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.definition import Definition

_AT = "additionalParams.update"


@dataclass(frozen=True)
class State:
    """A revision, with its CNF at the scale levels that it is to have."""

    revision: InstanceRevision
    cnf: Cnf


def target_revision(
    definition: Definition, update: Update, history: Sequence[InstanceRevision]
) -> InstanceRevision:
    present = history[-1]
    if update.if_revision not in (None, present.number):
        reason = f"{MOVED}, and the instance is at revision {present.number}"
        raise DriverError(Problem(reason, subject=f"{_AT}.if_revision"))
    if update.revision:
        if not (found := [r for r in history if r.number == update.revision]):
            kept = f"{history[0].number} to {present.number}"
            reason = f"is not kept; the revisions are {kept}"
            raise DriverError(Problem(reason, subject=f"{_AT}.revision"))
        return found[0]
    vnfd_id = update.vnfd_id or present.vnfd_id
    params = definition.params_for_move(present.params, vnfd_id)
    params = comparison.patched(params, update.params)
    if update.edits:
        params = editing.edited(params, update.edits, definition.defaults_of(vnfd_id))
    return replace(present, vnfd_id=vnfd_id, params=params)


def _with_pinned_charts(old: State, new: State) -> State:
    """A repository's chart stays at its version until the request names another."""
    before, after = (chart_sources(state.cnf.request) for state in (old, new))
    versions = {
        name: version
        for name, version in old.revision.chart_versions.items()
        if before.get(name) == after.get(name)
    }
    return replace(new, revision=replace(new.revision, chart_versions=versions))


def problems_of_move(update: Update, old: State, new: State) -> Iterator[Problem]:
    for at, patch in (
        ("params", update.params),
        ("edits.request", update.edits.request),
    ):
        # A null removes a key, which may be a misspelt one.
        given = {key: value for key, value in patch.items() if value is not None}
        yield from spelling.misspelt_keys({"additionalParams": given})
        if revisions.KEY in patch:
            yield Problem("is the driver's own", subject=f"{_AT}.{at}.{revisions.KEY}")
    same_request = old.cnf.request.namespace == new.cnf.request.namespace
    if old.cnf.namespace not in new.cnf.namespaces and (
        new.cnf.contents.manifests or not same_request
    ):
        reason = f"cannot change, from {old.cnf.namespace} to {new.cnf.namespace}"
        yield Problem(reason, subject="the namespace")
    yield from new.cnf.replica_policy.level_problems(old.cnf.replica_policy.levels)


def states(
    definition: Definition, history: Sequence[InstanceRevision], update: Update
) -> tuple[State, State]:
    """Return the present state, and the one that an update asks for."""
    present = State(history[-1], definition.cnf())
    revision = target_revision(definition, update, history)
    if revision.has_request_of(present.revision):
        return present, State(revision, present.cnf)
    goal = State(revision, definition.cnf_of(revision))
    return present, goal if update.revision else _with_pinned_charts(present, goal)
