"""The present revision, as the cluster's record or else the package has it."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from tacker_k8s_driver.deadline import do_nothing
from tacker_k8s_driver.engine import revision_records
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.kube.cluster import whole
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.applied import AppliedRevision, AppliedStage
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.package.vnfd import Levels
from tacker_k8s_driver.rules import comparison, redaction
from tacker_k8s_driver.rules.ownership import Role
from tacker_k8s_driver.sources import applied, cluster_values
from tacker_k8s_driver.sources.charts import ChartSource
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.memory import Memory
from tacker_k8s_driver.sources.stage import Stage, problems_of, without_repeats

NOT_DEPLOYED = "no revision is deployed"


@dataclass(frozen=True)
class Divergence:
    """Something other than an object's fields that is not as the revision has it."""

    ref: Ref
    reason: str
    # As ``status`` names it.
    state: str = "changed"


def recall(
    op: Operation,
    *,
    is_needed: bool = False,
    has_rows: bool = True,
    meanwhile: Callable[[], object] = do_nothing,
) -> None:
    """Read the cluster's records. Unless they are needed, a missing right means none.

    A reader that ``has_rows`` trusts only the records that the inventory vouches for.
    """
    rows = op.inventory.having(Role.REVISION)
    if has_rows and not (rows or is_needed):
        return
    if rows:
        op.current = replace(op.current, namespace=rows[0].ref.namespace)
    selector = revision_records.selector(op.owner.id)
    [found] = op.cluster.each(
        lambda kind: op.cluster.find_all(kind, view=whole, labelSelector=selector),
        [kinds.SECRET.within(op.current.namespace)],
        meanwhile=meanwhile,
    )
    if not isinstance(found, DriverError):
        take_records(op, found, has_rows=has_rows)
    elif is_needed or not (isinstance(found, ApiError) and found.status == 403):
        raise DriverError(f"cannot read the instance's record: {found}")


def take_records(
    op: Operation, secrets: Sequence[KubeObject], *, has_rows: bool = True
) -> None:
    rows = {r.ref: r.source for r in op.inventory.having(Role.REVISION)}
    vouched = (s.ref for s in secrets if rows.get(s.ref) == revision_records.digest(s))
    op.records = revision_records.of_secrets(
        secrets, op.current, vouched if has_rows else None
    )
    if revision := last_applied(op):
        op.memory = _memory(op, revision)


def last_applied(op: Operation) -> AppliedRevision | None:
    """An instance whose first update is half done has only that one's restore point."""
    records = op.records
    found = (
        records.applied.revision if records.applied else records.restore_point.revision
    )
    return found or None


def recorded(op: Operation) -> AppliedRevision | None:
    """Return None also where a modify has since given the instance another package."""
    revision = last_applied(op)
    is_usable = revision and op.current.is_like(revision) and revision.is_what_ran
    return revision if is_usable else None


def _memory(op: Operation, revision: AppliedRevision) -> Memory:
    earlier = {key: entry["body"] for key, entry in revision.retired.items()}
    secrets = {k: {"kind": "Secret", "data": d} for k, d in revision.passwords.items()}
    for key, body in (*secrets.items(), *op.records.restore_point.bodies.items()):
        earlier[key] = comparison.patched(earlier.get(key), body)
    tried = [record.revision for record in op.records.pending]
    bodies = [
        *earlier.values(),
        *(o.body for r in (revision, *tried) for s in r.stages for o in s.objects),
    ]
    op.cluster.redactor.add(v for body in bodies for v in redaction.secret_values(body))
    generated = {
        stage.release: stage.generated
        for stage in revision.stages
        if stage.release and stage.generated is not None
    }
    crds = {
        Ref.of(obj.body).key: [obj.body]
        for stage in revision.stages
        for obj in (stage.objects if stage.crds_of else ())
    }
    return Memory(frozenset(revision.variables), generated, earlier, crds)


def _mentions(obj: KubeObject, name: str) -> bool:
    texts = (
        json.dumps(comparison.writable(obj.raw)),
        *redaction.secret_values(obj.raw),
    )
    return any(f"${{{name}}}" in text for text in texts)


def _filled_before(op: Operation, cnf: Cnf) -> set[str]:
    """With no record, a live object shows by lacking a name that it was filled."""
    filled = cnf.substitution(op.context)
    if not (filled.unfilled and cnf.request.customization.variables_from):
        return filled.used
    sources = {left.manifest.source for left in filled.unfilled}
    stages = cnf.deployed_files(op.context)
    suspects = [d for stage in stages for d in stage.objects if d.source in sources]
    live = op.read([d for d in suspects if op.cluster.discovery.serves(d.ref)])
    standing = [(d.source, o) for d in suspects if (o := live.get(d.ref.key))]
    return filled.used | {
        left.name
        for left in filled.unfilled
        if (
            objs := [
                o for at, o in standing if at == left.manifest.source and op.owns(o)
            ]
        )
        if not any(_mentions(obj, left.name) for obj in objs)
    }


def infer_variables(op: Operation, cnf: Cnf) -> None:
    if not recorded(op):
        names = op.memory.variables | _filled_before(op, cnf)
        op.memory = replace(op.memory, variables=names)


def _deployed_release(chart: ChartSource) -> Stage:
    if not chart.is_deployed:
        return Stage(release=chart.ref)
    keys = None
    if chart.has_edited_secret():
        # A repair asks again, and says why it cannot.
        with contextlib.suppress(DriverError):
            keys = chart.generated_keys()
    return replace(chart.as_deployed(), generated=keys)


def _has_other_values(chart: ChartSource) -> bool:
    try:
        return chart.is_deployed and chart.has_other_values()
    except DriverError:
        return True


def from_package(op: Operation, cnf: Cnf) -> AppliedRevision:
    """Return the record that an instance of an earlier release would have."""
    infer_variables(op, cnf)
    context, current = op.context, op.current
    charts = cnf.charts(context)
    stages = [*cnf.deployed_files(context), *map(_deployed_release, charts)]
    raise_if_any(problems_of(stages))
    made = applied.revision_of(context, cnf, stages, current.number, current.vnfd_id)
    unapplied = {
        key
        for c in charts
        if c.site_keys and _has_other_values(c)
        for key in c.site_keys
    }
    has_files = any(stage.objects and not stage.crds_of for stage in made.stages)
    return made.with_fields(
        doubtful=bool(has_files and cnf.request.customization.variables_from),
        siteValues=[
            value.raw
            | ({"digest": "unknown"} if (value.ref, value.key) in unapplied else {})
            for value in made.site_values
        ],
    )


def without_files(op: Operation) -> AppliedRevision:
    """For an instance that has no record, and whose package cannot be read."""
    stages = [{"release": name} for name in sorted(op.owner.releases)]
    named = {"revision": op.current.number, "vnfdId": op.current.vnfd_id}
    return AppliedRevision(named | {"stages": stages, "partial": True})


def tried_files(op: Operation, levels: Levels) -> list[dict[Key, Json]]:
    return [applied.file_bodies(r.revision, levels) for r in op.records.pending]


def unknown_release(release: Ref) -> Stage:
    """Stands for a release of which nothing is known, and so nothing is pruned."""
    return Stage(
        release=release, warnings=[Problem(NOT_DEPLOYED, subject=str(release))]
    )


def stages_of(op: Operation, revision: AppliedRevision, levels: Levels) -> list[Stage]:
    """Return what a repair wants, as long as nothing has to be rendered anew."""
    context, tried = op.context, tried_files(op, levels)

    def stage_of(stored: AppliedStage) -> Stage:
        if not stored.release:
            objects = applied.objects_stage(context, revision, levels, stored)
            return applied.with_tried(objects, tried)
        if not (release := applied.release_of(context, stored)).is_deployed:
            return unknown_release(release.ref)
        return applied.at_levels(revision, levels, release.repaired(stored.generated))

    stages = without_repeats(list(map(stage_of, revision.stages)))
    return applied.with_handling(stages, revision)


def _of_release(op: Operation, stored: AppliedStage) -> str | None:
    release = applied.release_of(op.context, stored)
    if not release.is_deployed:
        return NOT_DEPLOYED
    if edit := release.upgrade_by_hand():
        return edit
    if stored.is_customized and not release.is_by_driver:
        return "helm has written it by hand, which drops the site's customizing"
    before = op.records.restore_point.releases.get(release.ref.name)
    if before not in (None, release.deployed_number):
        return (
            f"its revision {release.deployed_number} is of an update that is half done"
        )
    if stored.generated is None and release.has_edited_secret():
        return "one of its Secrets was edited"
    return None


def divergences(op: Operation, revision: AppliedRevision) -> Iterator[Divergence]:
    """Yield what a repair can mend only by rendering the package again."""
    changed: dict[Ref, list[str]] = {}
    for value in revision.site_values:
        digest = cluster_values.digest(op.context, value.ref, value.key)
        if digest != value.digest:
            how = "has changed, and is not applied yet" if digest else "is gone"
            changed.setdefault(value.ref, []).append(f"{value.key} {how}")
    for ref, reasons in changed.items():
        yield Divergence(ref, "; ".join(reasons))
    for stored in revision.stages:
        if stored.release and (reason := _of_release(op, stored)):
            yield Divergence(
                stored.release,
                reason,
                "missing" if reason == NOT_DEPLOYED else "changed",
            )


def applied_files(op: Operation, levels: Levels) -> Sequence[Stage] | None:
    """Return the files as they were applied, if there is a record of that."""
    if not (revision := recorded(op)):
        return None
    files = (s for s in revision.stages if not (s.release or s.crds_of))
    return [applied.objects_stage(op.context, revision, levels, s) for s in files]
