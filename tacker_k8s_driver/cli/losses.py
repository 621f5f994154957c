"""What an update would take away: objects that it replaces or prunes, and values."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tacker_k8s_driver.cli import diff, named_values, output
from tacker_k8s_driver.cli.inputs import NO_INSTANCE_YET
from tacker_k8s_driver.cli.lookup.vnf import Vnf
from tacker_k8s_driver.cli.proposal import Proposal
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.operations import goal
from tacker_k8s_driver.rules.changes import Action
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.stage import manifests_of

_PRUNE, _REPLACE, _DROP = "Would prune", "Would replace", "Would drop"
_UNKNOWN = "There is no telling what it would prune"
_OF_ACTION = {Action.PRUNE: _PRUNE, Action.REPLACE: _REPLACE}
# Kubernetes cannot change these in place.
_IMMUTABLE = kinds.table(core="Pod", batch="Job")


class Loss(NamedTuple):
    title: str
    subject: str


def _unknown(problems: Iterable[Problem]) -> list[Loss]:
    return [Loss(_UNKNOWN, str(problem)) for problem in problems]


def _by_packages(vnf: Vnf, proposed: Proposal) -> list[Loss]:
    """Compare two renderings, for somebody who may not reach the cluster."""
    losses = []
    if proposed.update.replaces:
        losses.append(Loss(_REPLACE, "each object whose immutable field has changed"))
    present, wanted = goal.states(proposed.definition, vnf.revisions, proposed.update)
    if wanted.cnf is present.cnf:
        return losses
    context = Context(vnf.settings, NO_INSTANCE_YET)
    renderings = [state.cnf.to_install(context) for state in (present, wanted)]
    # A release that did not render has no objects, and would hide any prune.
    unrendered = (s for one in renderings for s in one if s.release and not s.objects)
    raise_if_any(warning for stage in unrendered for warning in stage.warnings)
    old, new = ({m.ref.key: m for m in manifests_of(one)} for one in renderings)
    for key, manifest in old.items():
        ref = manifest.ref
        if key not in new and not kinds.holds_data(ref):
            losses.append(Loss(_PRUNE, str(ref)))
        elif ref.group_kind in _IMMUTABLE and manifest.body != new[key].body:
            losses.append(Loss(_REPLACE, str(ref)))
    return losses


def _by_cluster(vnf: Vnf, proposed: Proposal) -> list[Loss]:
    found = diff.preview_of(vnf, proposed)
    losses = [
        Loss(_OF_ACTION[difference.action], str(difference.ref))
        for difference in found.differences
        if difference.action in _OF_ACTION
    ]
    return losses + _unknown(found.warnings)


def _objects(vnf: Vnf, proposed: Proposal) -> list[Loss]:
    try:
        return _by_cluster(vnf, proposed)
    except DriverError as error:
        output.remark(f"Not compared with the cluster: {error.problems[0]}")
    try:
        return _by_packages(vnf, proposed)
    except DriverError as error:
        return _unknown(error.problems[:1])


def of(vnf: Vnf, proposed: Proposal) -> list[Loss]:
    history = vnf.revisions
    wanted = goal.target_revision(proposed.definition, proposed.update, history)
    dropped = named_values.dropped(history[-1].params, wanted.params)
    return _objects(vnf, proposed) + [Loss(_DROP, name) for name in dropped]


def lines(losses: Iterable[Loss]) -> list[str]:
    subjects = defaultdict(list)
    for loss in losses:
        subjects[loss.title].append(loss.subject)
    return [f"{title}: {', '.join(names)}" for title, names in subjects.items()]
