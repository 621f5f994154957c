"""What a source may know of the place for which it renders."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from tacker_k8s_driver.deadline import Deadline
from tacker_k8s_driver.helm import records
from tacker_k8s_driver.helm.client import Helm
from tacker_k8s_driver.helm.records import Revision
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest, resources_defined_in
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.rules import namespaces, placement, redaction
from tacker_k8s_driver.rules.ownership import Owner, Record
from tacker_k8s_driver.rules.redaction import Redactor
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources.memory import Memory

if TYPE_CHECKING:  # the offline commands never load the Kubernetes client
    from tacker_k8s_driver.kube.cluster import Cluster
    from tacker_k8s_driver.sources.rendering import Rendering

Log = logging.Logger | logging.LoggerAdapter[logging.Logger]


@dataclass
class Context:
    """With no cluster, kinds are taken on trust and nothing is installed yet."""

    settings: Settings
    owner: Owner
    cluster: "Cluster | None" = None
    inventory: Mapping[Key, Record] = field(default_factory=dict)
    log: Log = field(default_factory=lambda: logging.getLogger("tacker_k8s_driver"))
    # Each release's revisions, read once. The engine keeps them current.
    histories: dict[Ref, list[Revision]] = field(default_factory=dict)
    # The objects that values come from, read once for all renderings.
    value_sources: dict[Ref, KubeObject | None] = field(
        default_factory=dict, repr=False
    )
    # The ServiceAccounts that earlier stages define.
    accounts: dict[Ref, KubeObject] = field(default_factory=dict)
    # What Helm's records hold, read once, by release and revision.
    renderings: dict[tuple[Ref, int], "Rendering"] = field(
        default_factory=dict, repr=False
    )
    memory: Memory = field(default_factory=Memory)
    # For a rendering that is only to be shown: stand-ins for what a Secret gives.
    masks_secrets: bool = False

    @cached_property
    def helm(self) -> Helm:
        if not (cluster := self.cluster):
            deadline = Deadline(self.settings.ready_timeout, "ready_timeout")
            return Helm(self.settings, deadline, Redactor(), dict)
        deadline = cluster.connection.deadline
        return Helm(self.settings, deadline, cluster.redactor, cluster.kubeconfig)

    def history(self, release: Ref) -> list[Revision]:
        if self.cluster and release not in self.histories:
            secrets = self.cluster.find_all(
                kinds.SECRET.within(release.namespace),
                labelSelector=records.selector(release.name),
            )
            self.histories[release] = records.history(secrets)
        return self.histories.get(release, [])

    def read_once(self, ref: Ref) -> KubeObject | None:
        if self.cluster and ref not in self.value_sources:
            self.value_sources[ref] = self.cluster.get(ref)
        return self.value_sources.get(ref)

    def is_foreign(self, release: Ref) -> bool:
        """Say whether somebody else has a release of this name."""
        secrets = [revision.secret for revision in self.history(release)]
        if not secrets or any(map(self.owner.has_labelled, secrets)):
            return False
        return not self.owner.owns(secrets[0], self.inventory.get(release.key))

    def learn_secrets(self, manifests: Iterable[Manifest]) -> None:
        if self.cluster:
            self.cluster.redactor.add(
                value for m in manifests for value in redaction.secret_values(m.body)
            )

    def learn_kinds(self, manifests: Sequence[Manifest]) -> namespaces.IsNamespaced:
        """Also makes their Secrets' values known, to be masked from now on."""
        guess = placement.offline_scope(manifests)
        if not self.cluster:
            return guess
        discovery = self.cluster.discovery
        self.learn_secrets(manifests)
        discovery.expect(resources_defined_in(manifests))
        discovery.load(manifest.ref for manifest in manifests)
        return lambda ref: r.namespaced if (r := discovery.find(ref)) else guess(ref)

    def serves(self, resource: kinds.Resource) -> bool:
        return bool(self.cluster and self.cluster.discovery.serves(resource.ref))

    def _why_not_creatable(self, kind: Ref) -> str | None:
        if not self.cluster:
            return None
        if not (resource := self.cluster.discovery.find(kind)):
            return self.cluster.discovery.why_unknown(kind)
        return None if "create" in resource.verbs else "this kind is read-only"

    def unserved(self, manifests: Sequence[Manifest]) -> dict[Manifest, Problem]:
        """Return the objects whose kind the cluster cannot create."""
        refusals = {
            kind: why
            for kind in {manifest.ref.within("") for manifest in manifests}
            if (why := self._why_not_creatable(kind))
        }
        return {
            m: m.problem(why)
            for m in manifests
            if (why := refusals.get(m.ref.within("")))
        }
