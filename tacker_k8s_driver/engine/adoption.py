"""Finds what runs already of a CNF, and records it as the instance's. No write."""

import base64
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tacker_k8s_driver.engine import releases
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.plan import GiveBack
from tacker_k8s_driver.helm import records
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package.customization import VALUES_KEY
from tacker_k8s_driver.package.request import ADOPTED_VALUES
from tacker_k8s_driver.rules import adoption, ownership
from tacker_k8s_driver.rules.changes import Desired
from tacker_k8s_driver.rules.ownership import KEPT_BY, LABEL, Provenance, Record, Role
from tacker_k8s_driver.sources.rendering import Rendering
from tacker_k8s_driver.sources.stage import WAVE_OF_HOOKS, Stage


def is_under_way(op: Operation) -> bool:
    """Ask only of an instance whose instantiate has not completed."""
    return any(record.provenance is Provenance.ADOPTED for record in op.inventory)


def forget_lost(op: Operation) -> None:
    """Since an earlier try, another instance may have adopted the same."""
    adopted = [r for r in op.inventory if r.provenance is Provenance.ADOPTED]
    live = op.read(op.still_served(adopted))

    def is_lost(record: Record) -> bool:
        objects = [live.get(record.ref.key)]
        if record.role is Role.RELEASE:
            objects = [revision.secret for revision in op.context.history(record.ref)]
        return any(o and adoption.is_another_instances(o, op.owner) for o in objects)

    op.inventory.forget(filter(is_lost, adopted))


def _record_objects(op: Operation, desired: Sequence[Desired]) -> dict[Key, Json]:
    """Return what kubectl last applied to those that are adopted."""
    discovery = op.cluster.discovery
    due = [d for d in desired if d.ref.group_kind not in kinds.UNSTORED]
    due = [d for d in due if discovery.serves(d.ref)]
    live, found, applied = op.read(due), [], {}
    for one in due:
        obj, known = live[one.ref.key], op.inventory.get(one.ref)
        if not obj or (known and known.provenance is not Provenance.ADOPTED):
            continue
        is_hook = one.role is not Role.HOOK or ownership.HELM_HOOK in obj.annotations
        if is_hook and adoption.can_adopt(obj, op.owner, one.release):
            record = Record(
                one.ref, one.wave, obj.uid, one.source, one.role, one.release
            )
            found.append(replace(record, provenance=Provenance.ADOPTED))
            if body := adoption.last_applied(obj):
                applied[one.ref.key] = body
    op.inventory.write(found)
    return applied


def record_files(op: Operation, stages: Sequence[Stage]) -> dict[Key, Json]:
    """A Namespace or a CRD that is there stays somebody else's, and is only used."""
    desired = (d for stage in stages for d in stage.objects)
    return _record_objects(op, [d for d in desired if not kinds.is_shared(d.ref)])


def record_release(op: Operation, ref: Ref, position: int) -> None:
    history, known = op.context.history(ref), op.inventory.get(ref)
    if known or not (deployed := records.last_deployed(history)):
        return
    for secret in (revision.secret for revision in history):
        if adoption.is_another_instances(secret, op.owner):
            raise DriverError(Problem(ownership.taken_by(secret), subject=str(ref)))
    if history[-1].is_pending or history[-1].status == records.UNINSTALLING:
        reason = f"is {history[-1].status}; let helm finish, or roll it back"
        raise DriverError(Problem(reason, subject=str(ref)))
    name, chart = ownership.release_name(ref), deployed.release.chart_label
    for revision in records.in_effect(history):
        stage = Rendering.of_record(op.context, ref, revision).stage(op.context)
        hooks = (Desired(m, WAVE_OF_HOOKS, name, Role.HOOK) for m in stage.all_hooks)
        _record_objects(op, [*hooks, *stage.objects])
    record = Record(ref, position, history[0].secret.uid, chart, Role.RELEASE)
    op.inventory.write([replace(record, provenance=Provenance.ADOPTED)])


def to_reserve(op: Operation) -> list[Ref]:
    """One object stands for each release, and one for the files."""
    adopted = [r for r in op.inventory if r.provenance is Provenance.ADOPTED]
    adopted.sort(key=lambda record: record.ref.key)
    histories = (op.context.history(r.ref) for r in adopted if r.role is Role.RELEASE)
    of_files = [r.ref for r in adopted if r.role is Role.OBJECT and not r.release]
    return [*(history[0].secret.ref for history in histories if history), *of_files[:1]]


def _values_of(release: Ref) -> Ref:
    return kinds.SECRET.within(release.namespace, f"{ADOPTED_VALUES}{release.name}")


def record_kept_values(op: Operation, release: Ref) -> None:
    """An earlier instance has adopted the release, and left them with the data."""
    live = op.context.read_once(ref := _values_of(release))
    if live and KEPT_BY in live.annotations and LABEL not in live.labels:
        name = ownership.release_name(release)
        record = Record(ref, WAVE_OF_HOOKS, live.uid, "adopt", Role.HOOK, name)
        op.inventory.write([replace(record, provenance=Provenance.EARLIER_INSTANCE)])


def keeping_values(op: Operation) -> Iterator[Stage]:
    """Put each adopted release's values into a Secret, as they may hold passwords.

    Like what a hook leaves, that stays for as long as its release does.
    """
    for record in op.inventory.having(Role.RELEASE):
        deployed = records.last_deployed(releases.own_history(op, record.ref))
        if record.provenance is not Provenance.ADOPTED or not deployed:
            continue
        live = op.context.read_once(ref := _values_of(record.ref))
        if (live and op.owner.has_labelled(live)) or not (
            live or deployed.release.values
        ):
            continue
        text = json.dumps(deployed.release.values, indent=2)
        data = {VALUES_KEY: base64.b64encode(text.encode()).decode()}
        manifest = Manifest(ref.as_stub() | {"data": data}, "adopt", 1)
        op.context.learn_kinds([manifest])
        # The charts are rendered before it exists.
        op.context.value_sources[ref] = manifest.view
        labelled = ownership.labelled(manifest, op.owner)
        name = ownership.release_name(record.ref)
        yield Stage([Desired(labelled, WAVE_OF_HOOKS, name, Role.HOOK)])


def giving_back(op: Operation) -> GiveBack:
    """All stays but the instance's own Secrets, and its marks on shared objects."""
    made = {_values_of(record.ref).key for record in op.inventory.having(Role.RELEASE)}
    leaving = [
        record
        for record in op.inventory
        if record.role not in (Role.REVISION, Role.SHARED)
        and record.ref.key not in made
    ]
    objects = list(filter(None, op.read(op.still_served(leaving)).values()))
    for record in op.inventory.having(Role.RELEASE):
        objects += [revision.secret for revision in op.context.history(record.ref)]
    return GiveBack(list(filter(op.owner.has_labelled, objects)), leaving)
