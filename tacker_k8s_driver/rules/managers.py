"""What managedFields say: who last set each field, and what identifies an item."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.model.parts import ManagedFields
from tacker_k8s_driver.rules.list_keys import ListKey
from tacker_k8s_driver.rules.ownership import LABEL

# This driver, and helm, whose objects it takes over.
_OURS = ("tacker-k8s-driver", "helm")
# Kubernetes' Python client, with which Tacker's built-in driver writes, but also
# management drivers and some operators.
_PYTHON_CLIENT = "OpenAPI-Generator"
_PEOPLE = re.compile(r"kubectl.*|oc|k9s|dashboard")
# `kubectl rollout restart` and `pause` steer a workload; they do not edit it.
_ROLLOUT = "kubectl-rollout"
# What a library or a browser calls itself, whoever is behind it.
_UNNAMED = re.compile(
    r"(?i:python.*|curl|mozilla|node-fetch|unknown|before-first-apply)"
)
# Its tree tells the keys of an object's lists, and nothing of who wrote them.
_NOBODY = ""


def with_list_keys(obj: KubeObject, tracked: KubeObject) -> KubeObject:
    """Give an object that names no managers the keys that another version shows."""
    trees = [{"manager": _NOBODY, "fieldsV1": e.fields} for e in tracked.managed_fields]
    if FieldManagers.of(obj).is_tracked or not trees:
        return obj
    return obj.with_metadata(managedFields=trees)


def _has_key(item: Json, key: Json) -> bool:
    """The key spells out an empty part that the stored item omits."""
    return all(item.get(field, "") == value for field, value in key.items())


@dataclass(frozen=True)
class FieldManagers:
    """The managers of one field, and of the fields below it."""

    # For each manager, its part of the tree of FieldsV1 from here down.
    trees: tuple[tuple[str, Json], ...] = ()
    # An object may have none: before Kubernetes 1.18, or if they were cleared.
    is_tracked: bool = True

    @classmethod
    def of(cls, obj: KubeObject) -> Self:
        def name(entry: ManagedFields) -> str:
            # Only a workload's creator sets its selector, and so has its defaults.
            made_it = "f:selector" in entry.fields.get("f:spec", {})
            is_built_in = entry.manager == _PYTHON_CLIENT and made_it
            return _OURS[0] if is_built_in else entry.manager

        trees = tuple((name(e), e.fields) for e in obj.managed_fields if e.fields)
        return cls(trees, is_tracked=any(name != _NOBODY for name, _ in trees))

    def _below(self, find: Callable[[Json], Json | None], *, atomic: bool) -> Self:
        found = []
        for manager, tree in self.trees:
            if (subtree := tree if atomic and not tree else find(tree)) is not None:
                found.append((manager, subtree))
        return type(self)(tuple(found), self.is_tracked)

    def field(self, key: str) -> Self:
        # A manager with no entry below a field has all of it, or only made it
        # empty. Entries from another manager tell the two apart.
        return self._below(lambda tree: tree.get(f"f:{key}"), atomic=self.is_atomic)

    def item(self, value: Any) -> Self:
        def find(tree: Json) -> Json | None:
            for name, subtree in tree.items():
                form, _, written = name.partition(":")
                if form == "v" and json.loads(written) == value:
                    return dict(subtree)
                is_keyed = form == "k" and isinstance(value, dict)
                if is_keyed and _has_key(value, json.loads(written)):
                    return dict(subtree)
            return None

        return self._below(find, atomic=self.is_atomic)

    def without(self, names: set[str]) -> Self:
        return replace(self, trees=tuple(t for t in self.trees if t[0] not in names))

    @property
    def is_atomic(self) -> bool:
        """Say whether the server takes the field as one value."""
        return bool(self.trees) and not any(tree for _, tree in self.trees)

    @property
    def list_key(self) -> ListKey | None:
        """None for a list that is one value, or of which nothing is known."""
        entries = [name for _, tree in self.trees for name in tree]
        if keyed := [json.loads(e[2:]) for e in entries if e.startswith("k:")]:
            return ListKey(sorted({field for key in keyed for field in key}))
        return ListKey() if any(e.startswith("v:") for e in entries) else None

    @property
    def names(self) -> set[str]:
        return {manager for manager, _ in self.trees} - {_NOBODY}

    @property
    def makers(self) -> set[str]:
        """Of a whole object: who wrote the instance's label, as in a restored copy."""
        return self.field("metadata").field("labels").field(LABEL).names

    @property
    def only_us(self) -> bool:
        return bool(self.names) and all(name in _OURS for name in self.names)

    @property
    def may_be_tackers(self) -> bool:
        """Say whether some driver of Tacker's has written it, or nobody is named."""
        return not self.is_tracked or bool(self.names & {*_OURS, _PYTHON_CLIENT})

    @property
    def has_person(self) -> bool:
        return any(_PEOPLE.fullmatch(n) and n != _ROLLOUT for n in self.names)

    @property
    def has_unnamed(self) -> bool:
        return any(_UNNAMED.fullmatch(name) for name in self.names)

    @property
    def controllers(self) -> set[str]:
        return {
            name
            for name in self.names - {*_OURS, _PYTHON_CLIENT}
            if name == _ROLLOUT
            or not (_PEOPLE.fullmatch(name) or _UNNAMED.fullmatch(name))
        }
