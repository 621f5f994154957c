"""Who last set each field of an object, as its managedFields say."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.model.parts import ManagedFields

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
        return cls(trees, is_tracked=bool(trees))

    def _below(self, find: Callable[[Json], Json | None], *, atomic: bool) -> Self:
        found = []
        for manager, tree in self.trees:
            if (subtree := tree if atomic and not tree else find(tree)) is not None:
                found.append((manager, subtree))
        return replace(self, trees=tuple(found))

    def field(self, key: str) -> Self:
        # A manager with no entry below a field has all of it, or only made it
        # empty. Entries from another manager tell the two apart.
        atomic = not any(tree for _, tree in self.trees)
        return self._below(lambda tree: tree.get(f"f:{key}"), atomic=atomic)

    def item(self, value: Any) -> Self:
        def find(tree: Json) -> Json | None:
            for name, subtree in tree.items():
                form, _, written = name.partition(":")
                if form == "v" and json.loads(written) == value:
                    return dict(subtree)
                is_keyed = form == "k" and isinstance(value, dict)
                if is_keyed and json.loads(written).items() <= value.items():
                    return dict(subtree)
            return None

        return self._below(find, atomic=not any(tree for _, tree in self.trees))

    @property
    def names(self) -> set[str]:
        return {manager for manager, _ in self.trees}

    @property
    def only_us(self) -> bool:
        return bool(self.trees) and all(name in _OURS for name in self.names)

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
    def has_controller(self) -> bool:
        named = self.names - {*_OURS, _PYTHON_CLIENT}
        return _ROLLOUT in named or not all(
            _PEOPLE.fullmatch(name) or _UNNAMED.fullmatch(name) for name in named
        )
