"""The names that an object goes by."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from tacker_k8s_driver.model.fields import Json, dig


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

    @cached_property
    def key(self) -> Key:
        return Key(self.group, self.kind, self.namespace, self.name)

    def within(self, namespace: str, name: str = "") -> Self:
        """Return a reference to the same kind somewhere else."""
        return type(self)(self.api_version, self.kind, namespace, name)

    def as_stub(self) -> Json:
        """Return an object that has this name and nothing else."""
        metadata = {"namespace": self.namespace, "name": self.name}
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata}

    def __str__(self) -> str:
        path = "/".join(filter(None, (self.namespace, self.name)))
        return f"{self.kind} {path}".strip()
