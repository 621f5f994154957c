"""Installs, restores and scales Helm releases, under the same rules as manifests."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tacker_k8s_driver.deadline import do_nothing
from tacker_k8s_driver.helm import storage, values
from tacker_k8s_driver.helm.client import Chart, Helm
from tacker_k8s_driver.lifecycle import claims, creation, instantiate, releases, removal
from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.lifecycle.preflight import Preflight
from tacker_k8s_driver.lifecycle.watching import ReadinessWaiter
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest, uid_of
from tacker_k8s_driver.model.problems import (
    Cancelled,
    DriverError,
    Problem,
    raise_if_any,
)
from tacker_k8s_driver.package.artifacts import Artifacts
from tacker_k8s_driver.package.request import Release, Request
from tacker_k8s_driver.rules import namespaces, order, ownership
from tacker_k8s_driver.rules.ownership import Record, Role
from tacker_k8s_driver.rules.plan import Plan
from tacker_k8s_driver.rules.replicas import ReplicaPolicy

# Keeps the releases' orders apart, each having one for every tier.
_ORDERS_FOR_A_RELEASE = 100


@dataclass
class _Prepared:
    release: Ref
    contents: releases.Rendered
    history: list[storage.Revision]
    # None where the release stands, and needs at most its objects back.
    chart: Chart | None = None


@contextlib.contextmanager
def _concerning(release: Ref) -> Iterator[None]:
    try:
        yield
    except Cancelled:
        raise
    except DriverError as error:
        named = (
            p if p.subject else replace(p, subject=str(release)) for p in error.problems
        )
        raise DriverError(*named) from None


class Charts:
    def __init__(
        self,
        op: Operation,
        request: Request,
        artifacts: Artifacts,
        replica_policy: ReplicaPolicy,
    ) -> None:
        self._op, self._request = op, request
        self._artifacts, self._replica_policy = artifacts, replica_policy
        namespace = request.namespace or namespaces.DEFAULT
        self._releases = {
            releases.RELEASE.within(namespace, r.name): r for r in request.releases
        }

    def _replica_values(self, release: Release, aspects: list[str]) -> dict[str, str]:
        counts = {}
        for aspect in aspects:
            for vdu in self._replica_policy.flavour.scaled_by(aspect):
                mapped = self._request.vdu_mapping.get(vdu.id)
                named = mapped.release if mapped else ""
                if not named and len(self._releases) > 1:
                    at = f"additionalParams.vdu_mapping.{vdu.id}"
                    raise DriverError(Problem("needs a helmreleasename", subject=at))
                if aspect not in self._request.replica_values:
                    at = "additionalParams.helm_replica_values"
                    raise DriverError(Problem(f"has no entry for {aspect}", subject=at))
                if named in ("", release.name):
                    counts[self._request.replica_values[aspect]] = str(
                        self._replica_policy.replicas(vdu)
                    )
        return counts

    def _fetch(self, helm: Helm, release: Release, version: str | None = None) -> Chart:
        if release.chart_file:
            return Chart(
                helm.save(self._artifacts.read(release.chart_file), ".tgz"), {}
            )
        return Chart(helm.pull(release.repository_url, release.chart_name, version), {})

    def _prepare(
        self, helm: Helm, watch: ReadinessWaiter, ref: Ref, release: Release
    ) -> _Prepared:
        op = self._op
        history = releases.revisions(op, ref)
        if history and not releases.is_ours(op, ref, history):
            raise DriverError(ownership.taken_by(history[0].secret))
        if good := storage.last_good(history):
            return _Prepared(ref, releases.rendered(op, ref, good.release()), history)
        given = values.parse(release.values)
        given |= self._replica_values(
            release, list(self._replica_policy.flavour.max_levels)
        )
        chart = replace(self._fetch(helm, release), values=given)
        # Helm cannot render their resources without them, and never deletes them.
        if crds := releases.read(
            op, ref, [(f"{ref.name}/crds", helm.crds(chart).decode())]
        ):
            plan = Plan([[ownership.labelled(crd, op.owner) for crd in crds]])
            standing = instantiate.check(op, plan, watch).standing
            creation.Creation(op, watch, standing).run(plan.waves)
            watch.until_ready()
        # With no revision in its way, an install adopts what an earlier try made.
        releases.drop(op, history)
        document = helm.render(ref.namespace, ref.name, chart)
        return _Prepared(ref, releases.rendered(op, ref, document), [], chart)

    def _records(self, index: int, prepared: _Prepared) -> list[Record]:
        first, name = (
            (index + 1) * _ORDERS_FOR_A_RELEASE,
            releases.name_of(prepared.release),
        )
        return [
            Record(m.ref, first + order.tier(m.ref), "", m.source, release=name)
            for m in prepared.contents.managed
        ]

    def _check(self, watch: ReadinessWaiter, prepared: list[_Prepared]) -> None:
        op = self._op
        everything = [m for entry in prepared for m in entry.contents.objects]
        problems = self._replica_policy.mapping_problems(
            manifest.ref for manifest in everything
        )
        for entry in prepared:
            foreign = releases.strangers(op, entry.release, entry.contents)
            problems += [op.problem(m, ownership.taken_by(obj)) for m, obj in foreign]
        raise_if_any(problems)
        # Hooks come first and may cure a refusal; they get no dry run themselves.
        waves = [
            w
            for e in prepared
            for w in (e.contents.hooks, *order.waves(e.contents.managed))
        ]
        hooks = {hook.ref.key for entry in prepared for hook in entry.contents.hooks}
        raise_if_any(Preflight(op, Plan(waves)).run(skip=hooks).problems)
        for manifest in everything:
            if not kinds.is_a(manifest.ref, kinds.CRD) and op.cluster.discovery.serves(
                manifest.ref
            ):
                watch.prepare(manifest.body)
        watch.informer.wait_for_sync()

    def _apply(
        self, helm: Helm, watch: ReadinessWaiter, index: int, prepared: _Prepared
    ) -> None:
        op, ref, contents = self._op, prepared.release, prepared.contents
        records = self._records(index, prepared)
        if prepared.chart or not op.inventory.get(ref):
            op.inventory.write([Record(ref, index, role=Role.RELEASE)])
        op.inventory.write(releases.hook_records(ref, contents.hooks))
        op.inventory.write(
            record for record in records if not op.inventory.get(record.ref)
        )
        located = op.locate(records)
        spent = [
            (r, o)
            for r, o in located
            if o and (creation.has_failed(o) or ownership.is_terminating(o))
        ]
        removal.remove_now(op, spent)
        absent = {r.ref.key for r, obj in located if not obj} | {
            r.ref.key for r, _ in spent
        }
        claims.note_adopted(
            op, watch.view, (m.body for m in contents.objects if m.ref.key in absent)
        )
        # What helm makes anew has a UID that no record holds.
        op.inventory.write(record for record in records if record.ref.key in absent)
        for manifest in contents.hooks + contents.managed:
            if manifest.ref.group_kind in kinds.RUN_PODS:
                watch.look_out_for(manifest)
        if prepared.chart:
            self._remove_old_hooks(ref, contents.hooks, watch)
        helm.on_tick = watch.check
        try:
            if prepared.chart:
                helm.install(
                    ref.namespace, ref.name, prepared.chart, releases.label(op)
                )
            elif absent and (good := self._unlock(prepared.history)):
                helm.roll_back(ref.namespace, ref.name, good.number)
        except DriverError:
            watch.check(wait=True)  # of a failed hook, it can say more than helm does
            raise
        helm.on_tick = do_nothing
        watch.stop_looking_out()

    def _remove_old_hooks(
        self, ref: Ref, hooks: list[Manifest], watch: ReadinessWaiter
    ) -> None:
        """Left by an earlier try, a failed hook would fail this one too."""
        running = [hook for hook in hooks if hook.ref.group_kind in kinds.RUN_PODS]
        located = self._op.locate(list(releases.hook_records(ref, running)))
        old = [(record, obj) for record, obj in located if obj]
        removal.remove_now(self._op, old)
        for _, obj in old:
            watch.view.remove(obj)

    def _unlock(self, history: list[storage.Revision]) -> storage.Revision | None:
        """Drop the revisions of a helm that was killed, which bar every later one."""
        releases.drop(self._op, [r for r in history if r.status.startswith("pending-")])
        return storage.last_good(history)

    def _adopt(
        self, watch: ReadinessWaiter, index: int, prepared: _Prepared
    ) -> list[Ref]:
        """Label, record and await what Helm really made, whatever its names."""
        op = self._op
        _, contents = releases.deployed(op, prepared.release)
        planned = {record.ref.key: record for record in self._records(index, prepared)}
        records = self._records(index, replace(prepared, contents=contents))
        op.inventory.write(r for r in records if not op.inventory.get(r.ref))
        op.inventory.forget(
            planned[key] for key in planned.keys() - {r.ref.key for r in records}
        )

        def labelled(record: Record) -> Json:
            obj = op.cluster.get(record.ref) or watch.view.last_named(record.ref)
            if not obj or not (op.owns(obj) or op.owner.owns(obj, record)):
                raise DriverError(ownership.taken_by(obj) if obj else "it is gone")
            if op.owner.has_labelled(obj) or uid_of(obj) in watch.view.deleted:
                return obj
            return op.label(obj)

        watch.informer.update(wait=False)
        found = op.require(labelled, records)
        op.inventory.write(replace(record, uid=uid_of(obj)) for record, obj in found)
        for record, obj in found:
            watch.add(record, obj)
        return [record.ref for record in records]

    def install(self) -> instantiate.Deployed:
        op, watch = self._op, ReadinessWaiter(self._op)
        refs, prepared = [], []
        with releases.open_helm(op) as helm:
            for ref, release in self._releases.items():
                with _concerning(ref):
                    prepared.append(self._prepare(helm, watch, ref, release))
            self._check(watch, prepared)
            for index, entry in enumerate(prepared):
                with _concerning(entry.release):
                    self._apply(helm, watch, index, entry)
                    refs += self._adopt(watch, index, entry)
        return instantiate.finish(op, watch, refs)

    def resize(self, aspect: str) -> None:
        op = self._op
        with releases.open_helm(op) as helm:
            for ref, release in self._releases.items():
                if not (counts := self._replica_values(release, [aspect])):
                    continue
                with _concerning(ref):
                    good, _ = releases.deployed(op, ref)
                    version = dig(good.release(), "chart", "metadata", "version")
                    chart = replace(self._fetch(helm, release, version), values=counts)
                    self._unlock(releases.revisions(op, ref))
                    helm.upgrade(ref.namespace, ref.name, chart, releases.label(op))
                    _, contents = releases.deployed(op, ref)
                    # A chart may have an object for each replica.
                    index = list(self._releases).index(ref)
                    records = self._records(index, _Prepared(ref, contents, []))
                    op.inventory.write(
                        r for r in records if not op.inventory.get(r.ref)
                    )

    def manifests(self) -> list[Manifest]:
        """Return the releases' objects, marked so that Helm knows them as its own."""
        marked = []
        for ref in self._releases:
            notes = {
                ownership.HELM_RELEASE: ref.name,
                ownership.HELM_NAMESPACE: ref.namespace,
            }
            for manifest in releases.deployed(self._op, ref)[1].objects:
                labels = ownership.labels(manifest.body) | {
                    "app.kubernetes.io/managed-by": "Helm"
                }
                annotations = ownership.annotations(manifest.body) | notes
                as_helm = manifest.with_fields(
                    "metadata", labels=labels, annotations=annotations
                )
                marked.append(ownership.labelled(as_helm, self._op.owner))
        return marked
