"""Whether an object in a Namespace is somebody else's, and so keeps it from going."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import (
    Job,
    KubeObject,
    RbacRole,
    RunsPods,
)
from tacker_k8s_driver.rules import ownership, references
from tacker_k8s_driver.rules.managers import FieldManagers
from tacker_k8s_driver.rules.ownership import KEPT_BY, LABEL, Owner

_ANYTHING = "*"
_ALWAYS_HOLD = kinds.RUN_PODS | {kinds.CLAIM.group_kind}
# The cluster or a service mesh puts these into every namespace.
_EVERYWHERE = {
    ("ServiceAccount", "default"),
    ("ConfigMap", "kube-root-ca.crt"),
    ("ConfigMap", "openshift-service-ca.crt"),
    ("ConfigMap", "istio-ca-root-cert"),
}
_TOKEN_OF = "kubernetes.io/service-account.name"
_CONTROL_PLANE = re.compile(r"(kube|openshift)-controller-manager|kubelet|k3s")
# People deploy with these, so what they make is never the CNF's own.
_DEPLOYMENT_TOOLS = re.compile(
    r"(?i:helm.*|argocd.*|kustomize-controller|.*terraform.*|hashicorp|pulumi.*"
    r"|velero.*|kapp|rancher|fleet.*|tacker-k8s-driver)"
)
# Kubernetes' own roles that let their subject create nearly anything.
_BROAD_ROLES = ("cluster-admin", "admin", "edit")


def _creatable(
    account: Ref, package: Mapping[Key, KubeObject]
) -> Iterator[tuple[str, str]]:
    for binding in references.bindings_of(account, package.values()):
        role = package.get(binding.role.key)
        if isinstance(role, RbacRole):
            rules = (r for r in role.rules if {"create", _ANYTHING} & {*r.verbs})
            yield from (
                (g, name) for r in rules for g in r.api_groups for name in r.resources
            )
        elif binding.role.name in _BROAD_ROLES:
            yield _ANYTHING, _ANYTHING


def _allows(rights: Collection[tuple[str, str]], group: str, plural: str) -> bool:
    return any(
        g in (group, _ANYTHING) and name in (plural, _ANYTHING) for g, name in rights
    )


@dataclass(frozen=True)
class JobRun:
    """Its times are as in ``creationTimestamp``."""

    began: str
    ended: str
    rights: Collection[tuple[str, str]]


@dataclass(frozen=True)
class Makers:
    """The API groups and resources that a package's own Pods may create."""

    rights: Collection[tuple[str, str]] = ()
    job_runs: Sequence[JobRun] = ()

    @classmethod
    def of(
        cls, objects: Iterable[KubeObject], hook_runs: Mapping[Key, tuple[str, str]]
    ) -> Self:
        package = {obj.ref.key: obj for obj in objects}
        by_account: dict[Ref, set[tuple[str, str]]] = {}
        runs = []
        for obj in package.values():
            if not (isinstance(obj, RunsPods) and obj.pod_spec.mounts_token):
                continue
            name = obj.pod_spec.service_account
            account = kinds.SERVICE_ACCOUNT.within(obj.ref.namespace, name)
            if account not in by_account:
                by_account[account] = set(_creatable(account, package))
            if times := hook_runs.get(obj.ref.key):
                runs.append(JobRun(*times, by_account[account]))
            elif isinstance(obj, Job) and obj.completed:
                runs.append(JobRun(obj.created, obj.completed, by_account[account]))
        return cls({right for rights in by_account.values() for right in rights}, runs)

    def made(self, obj: KubeObject, plural: str) -> bool:
        """A Job may use kubectl as a person does; only the time tells them apart."""
        managers, group = FieldManagers.of(obj), obj.ref.group
        if any(map(_DEPLOYMENT_TOOLS.fullmatch, managers.names)):
            return False
        if managers.is_tracked and not (managers.has_person or managers.has_unnamed):
            return _allows(self.rights, group, plural)
        return len(managers.names) <= 1 and any(
            run.began <= obj.created <= run.ended and _allows(run.rights, group, plural)
            for run in self.job_runs
        )


def _is_clusters_own(obj: KubeObject) -> bool:
    managers = FieldManagers.of(obj)
    if (obj.ref.kind, obj.ref.name) in _EVERYWHERE:
        return True
    if managers.is_tracked:
        return all(map(_CONTROL_PLANE.fullmatch, managers.names))
    return obj.ref.kind == "Endpoints" or _TOKEN_OF in obj.annotations


def holds_namespace(obj: KubeObject, plural: str, owner: Owner, makers: Makers) -> bool:
    if obj.is_terminating:
        return False
    if ownership.is_kept(obj) or KEPT_BY in obj.annotations:
        return True
    if LABEL in obj.labels:
        return not owner.has_labelled(obj)
    if obj.ref.group_kind in _ALWAYS_HOLD:
        return True
    # What has an owner goes with that, which is judged itself.
    return not (obj.owners or _is_clusters_own(obj) or makers.made(obj, plural))
