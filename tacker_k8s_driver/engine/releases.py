"""Reads Helm's records, for which releases are the instance's and what they hold."""

from collections.abc import Iterator
from dataclasses import replace

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.wanted import Wanted
from tacker_k8s_driver.helm import records
from tacker_k8s_driver.helm.records import Revision
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.rules import order, ownership
from tacker_k8s_driver.rules.changes import Prune
from tacker_k8s_driver.rules.ownership import Provenance, Record, Role
from tacker_k8s_driver.sources.rendering import Rendering
from tacker_k8s_driver.sources.stage import NewRevision


def recognize(op: Operation) -> None:
    """Find out which recorded releases are still the instance's. Writes nothing."""
    context, ours = op.context, set()
    for record in op.inventory.having(Role.RELEASE):
        name = ownership.release_name(record.ref)
        # With no revision, only a row that lacks its UID says that helm made something.
        if context.history(record.ref):
            is_ours = not context.is_foreign(record.ref)
        else:
            is_ours = any(r.release == name and not r.uid for r in op.inventory)
        if is_ours:
            ours.add(name)
    op.owner = replace(op.owner, releases=frozenset(ours))


def own_history(op: Operation, release: Ref) -> list[Revision]:
    is_ours = ownership.release_name(release) in op.owner.releases
    return op.context.history(release) if is_ours else []


def own_histories(op: Operation) -> dict[Ref, list[Revision]]:
    releases = (record.ref for record in op.inventory.having(Role.RELEASE))
    return {ref: list(own_history(op, ref)) for ref in releases}


def uninstalls(op: Operation, wanted: Wanted) -> dict[Ref, NewRevision]:
    """Return the revision to undo, for each release that is not wanted."""
    if wanted.policy.prune is Prune.NOTHING or wanted.policy.within is not None:
        return {}
    desired, found = {stage.release for stage in wanted.stages}, {}
    for ref, history in own_histories(op).items():
        if history and ref not in desired:
            revision = records.last_deployed(history) or history[-1]
            hooks = Rendering.of_record(op.context, ref, revision).marked_hooks(
                op.owner
            )
            found[ref] = NewRevision(ref, revision.release, hooks, "delete", "")
    return found


def record_made_by_helm(op: Operation) -> None:
    """Recognize the releases, and record what helm itself made for them."""
    recognize(op)
    for ref, history in own_histories(op).items():
        op.inventory.write(_made_by_helm(op, ref, history))


def note_charts(op: Operation) -> None:
    """Name the chart in each release's row. Without it, the files count as ignored."""
    for record in op.inventory.having(Role.RELEASE):
        deployed = records.last_deployed(op.context.history(record.ref))
        if deployed and not record.source:
            op.inventory.write([replace(record, source=deployed.release.chart_label)])


def _made_by_helm(op: Operation, ref: Ref, history: list[Revision]) -> Iterator[Record]:
    name, in_effect = ownership.release_name(ref), records.in_effect(history)
    for revision in (r for r in history if not r.is_by_driver):
        rendering = Rendering.of_record(op.context, ref, revision)
        for manifest in rendering.objects.values() if revision in in_effect else ():
            known = op.inventory.get(manifest.ref)
            place = order.tier(manifest.ref).value
            record = known or Record(manifest.ref, place, source=manifest.source)
            yield replace(record, release=name)
        for index, hook in rendering.hooks.items():
            if revision.release.hooks[index].phase and not op.inventory.get(hook.ref):
                made = Record(hook.ref, 0, "", hook.source, Role.HOOK, name)
                yield replace(made, provenance=Provenance.HELM)
