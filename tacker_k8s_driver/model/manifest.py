"""A Kubernetes object as its author wrote it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import Problem


def uid_of(obj: Json) -> str:
    return str(obj["metadata"]["uid"])


@dataclass(frozen=True, eq=False)
class Manifest:
    """YAML aliases share parts of ``body``, so it is copied and never changed."""

    body: Json
    file: str
    line: int

    @cached_property
    def ref(self) -> Ref:
        return Ref.of(self.body)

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
