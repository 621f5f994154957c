"""A Kubernetes object as its author wrote it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import Crd, KubeObject, view_of
from tacker_k8s_driver.model.problems import Problem


@dataclass(frozen=True, eq=False)
class Manifest:
    """YAML aliases share parts of ``body``, so it is copied and never changed."""

    body: Json
    file: str
    line: int

    @cached_property
    def view(self) -> KubeObject:
        return view_of(self.body)

    @property
    def ref(self) -> Ref:
        return self.view.ref

    @property
    def source(self) -> str:
        return f"{self.file}:{self.line}"

    def problem(self, reason: str) -> Problem:
        return Problem(reason, self.source, str(self.ref))

    def with_fields(self, section: str, **fields: Any) -> Self:
        """Return a copy with fields of a section set, or removed if None."""
        merged = {**(self.body.get(section) or {}), **fields}
        kept = {k: v for k, v in merged.items() if v is not None or k not in fields}
        return replace(self, body={**self.body, section: kept})

    def with_marks(self, section: str, marks: Json) -> Self:
        """Return a copy with more ``labels`` or ``annotations``."""
        own = self.view.labels if section == "labels" else self.view.annotations
        return self.with_fields("metadata", **{section: own | marks})


def resources_defined_in(manifests: Iterable[Manifest]) -> list[kinds.Resource]:
    crds = (m.view for m in manifests if isinstance(m.view, Crd))
    return [resource for crd in crds for resource in crd.resources]
