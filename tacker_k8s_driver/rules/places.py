"""One field of an object, in all the versions of it that a merge looks at."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from tacker_k8s_driver.rules import comparison
from tacker_k8s_driver.rules.comparison import ABSENT
from tacker_k8s_driver.rules.list_keys import Identity, ListKey
from tacker_k8s_driver.rules.managers import FieldManagers


class DryRuns(NamedTuple):
    """What the server makes of a manifest: as a new object, and as a patch."""

    created: Any
    # Absent as a whole if the patch was refused.
    patched: Any


def is_empty(value: Any) -> bool:
    """The server may take these as not given, and fill them in."""
    return value is ABSENT or value is None or value in ("", [])


@dataclass(frozen=True)
class Place:
    path: str
    desired: Any
    live: Any
    # In each manifest that may have been applied.
    previous: list[Any]
    managers: FieldManagers
    dry_runs: DryRuns | None = None

    def field(self, key: str) -> "Place":
        def below(value: Any) -> Any:
            return value.get(key, ABSENT) if isinstance(value, dict) else ABSENT

        return Place(
            f"{self.path}.{key}",
            below(self.desired),
            below(self.live),
            [below(value) for value in self.previous],
            self.managers.field(key),
            self.dry_runs and DryRuns(*map(below, self.dry_runs)),
        )

    @property
    def list_key(self) -> ListKey | None:
        if not isinstance(self.live, list):
            return None
        # Admission adds finalizers without signing, and none may be lost with the list.
        is_set = self.path == ".metadata.finalizers"
        return ListKey() if is_set else self.managers.list_key

    def identified(self, items: Any) -> dict[Identity, Any]:
        versions = (self.live, *(self.dry_runs or ()))
        stored = [one for one in versions if isinstance(one, list)]
        return (self.list_key or ListKey()).identify(items, stored)

    def items(self) -> dict[Identity, "Place"]:
        """Return the manifest's items in its order, and then the others."""
        desired, live, *previous = map(
            self.identified, (self.desired, self.live, *self.previous)
        )
        answers = list(map(self.identified, self.dry_runs or ()))
        every = desired | live
        labels = comparison.by_label(list(every.values()))
        return {
            key: Place(
                f"{self.path}[{label}]",
                desired.get(key, ABSENT),
                live.get(key, ABSENT),
                [items.get(key, ABSENT) for items in previous],
                self.managers.item(live.get(key)),
                self.dry_runs and DryRuns(*(a.get(key, ABSENT) for a in answers)),
            )
            for key, label in zip(every, labels, strict=True)
        }

    @property
    def is_changed(self) -> bool:
        return not all(comparison.same(v, self.desired) for v in self.previous)

    @property
    def was_given(self) -> bool:
        return any(not is_empty(v) or v == self.live for v in self.previous)

    def given_leaves(self) -> Iterator["Place"]:
        keys = {key for v in self.previous if isinstance(v, dict) for key in v}
        if not keys:
            yield self
        for key in keys:
            yield from self.field(key).given_leaves()
