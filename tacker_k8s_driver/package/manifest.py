"""A Kubernetes object as its author wrote it, and the name that it goes by."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from tacker_k8s_driver.errors import Problem

Json = dict[str, Any]


def dig(value: Any, *path: str) -> Any:
    """Follow keys through data of any shape, to a value or to None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def each(value: Any, *path: str) -> list[Json]:
    """Return the mappings in the list at that path, if there is such a list."""
    found = dig(value, *path)
    return [i for i in found if isinstance(i, dict)] if isinstance(found, list) else []


def uid_of(obj: Json) -> str:
    return str(obj["metadata"]["uid"])


class Key(NamedTuple):
    """Equal for one object under any version of its API."""

    group: str
    kind: str
    namespace: str
    name: str


@dataclass(frozen=True)
class Ref:
    api_version: str
    kind: str
    namespace: str = ""
    name: str = ""

    @classmethod
    def of(cls, obj: Json) -> Self:
        namespace, name = (dig(obj, "metadata", k) or "" for k in ("namespace", "name"))
        return cls(obj["apiVersion"], obj["kind"], namespace, name)

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def group_kind(self) -> tuple[str, str]:
        return self.group, self.kind

    @property
    def key(self) -> Key:
        return Key(self.group, self.kind, self.namespace, self.name)

    def within(self, namespace: str, name: str = "") -> Self:
        """Return a reference to the same kind somewhere else."""
        return replace(self, namespace=namespace, name=name)

    def __str__(self) -> str:
        path = "/".join(filter(None, (self.namespace, self.name)))
        return f"{self.kind} {path}".strip()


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
