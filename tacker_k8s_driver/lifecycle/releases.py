"""Helm releases: finding ours, reading what they hold, and uninstalling them."""

import base64
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tacker_k8s_driver.helm import storage
from tacker_k8s_driver.helm.client import Helm
from tacker_k8s_driver.lifecycle import planning
from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, each
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest, uid_of
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.package.reader import Reader
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.ownership import LABEL, Record, Role

RELEASE = Ref("helm.sh/v3", "Release")
_TEMPLATE = re.compile(r"^---\n# Source: (.+)\n", re.MULTILINE)


@dataclass(frozen=True)
class Rendered:
    objects: list[Manifest]
    hooks: list[Manifest]

    @property
    def managed(self) -> list[Manifest]:
        """Leave out what the chart's author wants to outlive the release."""
        policy = "helm.sh/resource-policy"
        return [
            m
            for m in self.objects
            if ownership.annotations(m.body).get(policy) != "keep"
        ]


def name_of(release: Ref) -> str:
    return f"{release.namespace}/{release.name}"


def open_helm(op: Operation) -> Helm:
    connection = op.cluster.connection
    access = connection.access

    def kubeconfig() -> Json:
        ca = base64.b64encode((access.ca or "").encode()).decode()
        server: Json = {"server": access.url, "certificate-authority-data": ca}
        server["insecure-skip-tls-verify"] = not access.verify
        token = connection.token()
        basic = {"username": access.username, "password": access.password}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "vim",
            "clusters": [{"name": "vim", "cluster": server}],
            "users": [{"name": "vim", "user": {"token": token} if token else basic}],
            "contexts": [{"name": "vim", "context": {"cluster": "vim", "user": "vim"}}],
        }

    return Helm(op.settings.helm_binary, kubeconfig, op.deadline, op.cluster.redactor)


def revisions(op: Operation, release: Ref) -> list[storage.Revision]:
    secrets = kinds.SECRET.within(release.namespace)
    selector = storage.selector(release.name)
    return storage.history(op.cluster.find_all(secrets, labelSelector=selector))


def is_ours(op: Operation, release: Ref, history: list[storage.Revision]) -> bool:
    record = op.inventory.get(release)
    labelled = any(op.owner.has_labelled(revision.secret) for revision in history)
    return labelled or (bool(history) and op.owner.owns(history[0].secret, record))


def drop(op: Operation, history: list[storage.Revision]) -> None:
    """Make Helm forget revisions, and leave their objects standing."""
    for revision in history:
        op.cluster.delete(Ref.of(revision.secret), uid_of(revision.secret))


def label(op: Operation) -> str:
    return f"{LABEL}={op.owner.id}"


def read(op: Operation, release: Ref, files: list[tuple[str, str]]) -> list[Manifest]:
    """Read rendered templates, and put each object where Helm does."""
    reader = Reader(op.settings)
    for path, text in files:
        reader.read(path, text.encode())
    raise_if_any(reader.contents.problems)
    manifests = reader.contents.manifests
    is_namespaced = planning.learn_kinds(op, manifests)

    def placed(manifest: Manifest) -> Manifest:
        namespace = manifest.ref.namespace or release.namespace
        return manifest.with_fields(
            "metadata", namespace=namespace if is_namespaced(manifest.ref) else None
        )

    return [placed(manifest) for manifest in manifests]


def rendered(op: Operation, release: Ref, document: Json) -> Rendered:
    first, *parts = _TEMPLATE.split(document.get("manifest") or "")
    templates = [(release.name, first), *zip(parts[::2], parts[1::2], strict=True)]
    hooks = [
        (hook["path"], hook["manifest"])
        for hook in each(document, "hooks")
        if hook.get("events") != ["test"]
    ]
    named_hooks = [hook for hook in read(op, release, hooks) if hook.ref.name]
    return Rendered(read(op, release, templates), named_hooks)


def deployed(op: Operation, release: Ref) -> tuple[storage.Revision, Rendered]:
    history = revisions(op, release)
    good = storage.last_good(history)
    if not good or not is_ours(op, release, history):
        reason = "is gone, or is not this instance's; heal the whole VNF to restore it"
        raise DriverError(op.problem(Record(release, 0), reason))
    return good, rendered(op, release, good.release())


def hook_records(release: Ref, hooks: list[Manifest]) -> Iterator[Record]:
    for hook in hooks:
        yield Record(hook.ref, 0, "", hook.source, Role.HOOK, name_of(release))


def strangers(
    op: Operation, release: Ref, contents: Rendered
) -> list[tuple[Manifest, Json]]:
    """Return other people's objects that Helm, which goes by name, would touch."""
    hooks = {record.ref.key: record for record in hook_records(release, contents.hooks)}

    def is_releases(obj: Json) -> bool:
        ref = Ref.of(obj)
        if ownership.labels(obj).get(LABEL, op.owner.id) != op.owner.id:
            return False
        made_by_it = ownership.release_of(obj) == name_of(release)
        return made_by_it or op.owns(obj) or op.owner.owns(obj, hooks.get(ref.key))

    named = [
        m
        for m in contents.objects + contents.hooks
        if op.cluster.discovery.serves(m.ref)
    ]
    found = op.require(lambda manifest: op.cluster.get(manifest.ref), named)
    return [(manifest, obj) for manifest, obj in found if obj and not is_releases(obj)]


def _why_not_by_helm(op: Operation, release: Ref, contents: Rendered) -> str | None:
    if shared := [m for m in contents.managed if kinds.is_shared(m.ref)]:
        return f"it would delete {shared[0].ref} even if that is in use"
    if foreign := strangers(op, release, contents):
        return f"it would delete {foreign[0][0].ref}, which is somebody else's"
    return None


def _uninstall(
    op: Operation, release: Ref, on_tick: Callable[[], object]
) -> list[Record]:
    history = revisions(op, release)
    if not is_ours(op, release, history):
        return []
    hooks = []
    # A release that was never deployed whole has nothing for its hooks to undo.
    if storage.last_good(history):
        contents = rendered(op, release, history[-1].release())
        if why := _why_not_by_helm(op, release, contents):
            op.log.warning("%s goes without helm and its hooks: %s", release, why)
        else:
            hooks = list(hook_records(release, contents.hooks))
            op.inventory.write(hooks)
            with open_helm(op) as helm:
                helm.on_tick = on_tick
                helm.uninstall(release.namespace, release.name)
            history = revisions(op, release)
    drop(op, history)
    return hooks


def uninstall_all(op: Operation, on_tick: Callable[[], object]) -> list[Record]:
    """Uninstall the releases, last first. Return the hooks, which Helm leaves."""
    hooks = []
    recorded = [record for record in op.inventory if record.role is Role.RELEASE]
    for record in sorted(recorded, key=lambda r: r.order or 0, reverse=True):
        try:
            hooks += _uninstall(op, record.ref, on_tick)
        except DriverError as error:
            op.deadline.stop_if_cancelled(ask_now=True)
            raise DriverError(op.problem(record, error)) from None
    return hooks
