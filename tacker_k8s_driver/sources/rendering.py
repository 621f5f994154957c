"""A chart as helm has rendered it: its objects and hooks, read and placed."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from tacker_k8s_driver.helm.records import HelmRelease, Revision
from tacker_k8s_driver.helm.values import Values
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import yaml_writer
from tacker_k8s_driver.package.reader import Reader
from tacker_k8s_driver.rules import comparison, order, ownership, placement
from tacker_k8s_driver.rules.hooks import Hook
from tacker_k8s_driver.rules.ownership import Owner
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.stage import NewRevision, Stage, in_waves

_SOURCE = re.compile(r"^---\n# Source: (.+)\n", re.MULTILINE)
_SEPARATOR = re.compile(r"^---\s*", re.MULTILINE)
_CRDS_FOLDER = re.compile(r"[^/]+/(charts/[^/]+/)*crds/")
_HOOK_ANNOTATION = re.compile(r"""["']?helm\.sh/hook["']?\s*:""")
_MANAGED_BY_HELM = {"app.kubernetes.io/managed-by": "Helm"}


@contextlib.contextmanager
def named_in_errors(release: Ref) -> Iterator[None]:
    try:
        yield
    except DriverError as error:
        error.problems = [
            replace(p, subject=p.subject or str(release)) for p in error.problems
        ]
        raise


@dataclass(frozen=True, eq=False)
class Rendered(Manifest):
    """An object with the text that helm gave, if that says just this."""

    text: str = ""

    def with_body(self, body: Json) -> Self:
        is_same = comparison.same(body, self.body)
        return self if is_same else replace(self, body=body, text="")

    def as_yaml(self) -> str:
        return self.text or yaml_writer.dump_all([self.body])


def _documents(stream: str) -> list[tuple[str, str]]:
    """Return each template's path and text."""
    first, *rest = _SOURCE.split(stream)
    return [("", first), *zip(rest[::2], rest[1::2], strict=True)]


@dataclass(frozen=True)
class Rendering:
    ref: Ref
    release: HelmRelease
    objects: dict[Key, Rendered]
    # By their place in the release's list of hooks.
    hooks: dict[int, Rendered]
    problems: list[Problem]

    @classmethod
    def of(
        cls, context: Context, ref: Ref, release: HelmRelease, *, tests: bool = False
    ) -> Self:
        """With ``tests``, its hooks are the tests and no others."""
        if context.cluster:
            secrets = Values(release.values, release.secret_paths).secrets
            context.cluster.redactor.add_confidential(secrets)
        reader = Reader(context.settings)

        def read(path: str, written: str) -> list[Rendered]:
            reader.contents.manifests = []
            reader.read(path or ref.name, written.encode())
            found = reader.contents.manifests
            whole = written if len(found) == 1 else ""
            return [Rendered(m.body, m.file, m.line, whole) for m in found]

        objects = [m for entry in _documents(release.manifest) for m in read(*entry)]
        hooks = {
            index: manifest
            for index, hook in enumerate(release.hooks)
            for manifest in read(hook.path, hook.manifest)
            if (
                Hook(manifest, index).is_test if tests else Hook(manifest, index).events
            )
        }
        written = [*objects, *hooks.values()]
        is_namespaced = context.learn_kinds(written)
        placed = [
            m.with_fields(
                "metadata",
                namespace=(m.ref.namespace or ref.namespace)
                if is_namespaced(m.ref)
                else None,
            )
            for m in placement.with_names(written, f"{context.owner.id} {ref.name}")
        ]
        chosen, problems = placement.distinct(placed[: len(objects)])
        return cls(
            ref,
            release,
            {manifest.ref.key: manifest for manifest in chosen},
            dict(zip(hooks, placed[len(objects) :], strict=True)),
            reader.contents.problems + problems,
        )

    @staticmethod
    def of_record(context: Context, ref: Ref, revision: Revision) -> "Rendering":
        release = revision.release
        known = context.renderings.get((ref, revision.number))
        hooks = [hook.manifest for hook in release.hooks]
        if (
            not known
            or known.release.manifest != release.manifest
            or [hook.manifest for hook in known.release.hooks] != hooks
        ):
            known = Rendering.of(context, ref, release)
            context.renderings[ref, revision.number] = known
        return replace(known, release=release)

    @classmethod
    def of_template(
        cls, context: Context, ref: Ref, stream: str, *, crds: bool
    ) -> Self:
        """Take either the CRDs or all else from the output of ``helm template``."""
        objects, hooks = [], []
        documents = [
            (path, document)
            for path, written in _documents(stream)
            for document in ([written] if crds else _SEPARATOR.split(written))
        ]
        for path, written in documents:
            if bool(_CRDS_FOLDER.match(path)) != crds:
                continue
            if not crds and _HOOK_ANNOTATION.search(written):
                hooks.append({"path": path, "manifest": written})
            elif path:
                objects.append(f"---\n# Source: {path}\n{written}")
        release = HelmRelease({"manifest": "".join(objects), "hooks": hooks})
        return cls.of(context, ref, release)

    @property
    def manifests(self) -> list[Rendered]:
        return [*self.objects.values(), *self.hooks.values()]

    def hook_like(self, hook: Rendered) -> Rendered | None:
        """Return this rendering's hook of the same object and template."""
        same = (
            h for h in self.hooks.values() if (h.ref, h.file) == (hook.ref, hook.file)
        )
        return next(same, None)

    def rewritten(
        self, objects: dict[Key, Rendered], hooks: dict[int, Rendered]
    ) -> Self:
        """Return it with other contents, in its record too, which must stay true."""
        release = self.release
        if objects != self.objects:
            documents = (
                f"---\n# Source: {m.file}\n{m.as_yaml().rstrip(chr(10))}\n"
                for m in objects.values()
            )
            release = release.with_fields(manifest="".join(documents))
        for index, hook in hooks.items():
            if hook is not self.hooks[index]:
                release = release.with_hook(index, manifest=hook.as_yaml())
        return replace(self, release=release, objects=objects, hooks=hooks)

    def marked(self, owner: Owner) -> list[Manifest]:
        """Return the objects, marked as the instance's and as Helm marks its own."""
        notes = ownership.release_annotations(ownership.release_name(self.ref))
        return [
            ownership.labelled(manifest, owner)
            .with_marks("labels", _MANAGED_BY_HELM)
            .with_marks("annotations", notes)
            for manifest in self.objects.values()
        ]

    def marked_hooks(self, owner: Owner) -> list[Hook]:
        return [Hook(ownership.labelled(m, owner), i) for i, m in self.hooks.items()]

    def stage(
        self, context: Context, operation: str = "", description: str = ""
    ) -> Stage:
        """With no ``operation``, no hook runs and no revision is stored."""
        manifests, hooks = self.marked(context.owner), self.marked_hooks(context.owner)
        revision = None
        if operation:
            description = description or f"{operation.capitalize()} complete"
            revision = NewRevision(
                self.ref, self.release, hooks, operation, description
            )
        due = revision.hooks_at("pre") + revision.hooks_at("post") if revision else []
        unserved = context.unserved(manifests + [hook.manifest for hook in due])
        waves = order.waves(manifests, as_one_file=True)
        return Stage(
            in_waves(waves, unserved, ownership.release_name(self.ref)),
            [*self.problems, *unserved.values()],
            self.ref,
            revision,
            all_hooks=[hook.manifest for hook in hooks],
        )
