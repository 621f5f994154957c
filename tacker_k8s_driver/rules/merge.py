"""Merges what a package asks for into a live object, leaving others their fields.

Three things decide each field: the manifest, the manifests applied before it, and
who last set the field. The server's defaults count as set by whoever created the
object, so removing one is harmless: the server gives it again.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.rules import comparison, ownership
from tacker_k8s_driver.rules.comparison import ABSENT
from tacker_k8s_driver.rules.managers import FieldManagers

_REPLICAS = ".spec.replicas"
_CLAIM_SIZE = ".spec.resources.requests.storage"
_HOLD_QUANTITIES = re.compile(
    r"\.(limits|requests|hard|capacity|overhead|sizeLimit|\w*Value)\b"
)
_DATA = (".data.", ".binaryData.")
# Each key of these stands alone, and an empty value is a value.
_STRING_MAP = re.compile(r"^\.(data|binaryData)|\.(labels|annotations|nodeSelector)")
# Admission and controllers add to these lists without always signing it.
_OPEN_LISTS = re.compile(
    r"^\.(secrets|imagePullSecrets|metadata\.finalizers|spec\.finalizers"
    r"|spec\.(volumes|tolerations|imagePullSecrets|\w*[cC]ontainers\[.*\]\.volumeMounts))$"
)
_RESOURCE_POLICY = f".metadata.annotations.{ownership.RESOURCE_POLICY}"
_SHARING_MARK = f".metadata.labels.{ownership.USER_LABEL}"


class Scope(Enum):
    """Which differences between a manifest and its object are written."""

    NOTHING = auto()
    # Only the fields that differ from what was applied before.
    CHANGES = auto()
    # All but what somebody has edited by hand.
    OUR_FIELDS = auto()
    # All but what another controller manages.
    DRIFT = auto()


@dataclass(frozen=True)
class Merge:
    patch: Json
    # The paths that surely differ. The rest of the patch may undo no more than
    # defaults, which only a dry run can tell.
    fields: list[str]


@dataclass(frozen=True)
class _Place:
    """One field, in the manifest, the live object and the earlier manifests."""

    path: str
    desired: Any
    live: Any
    previous: list[Any]
    managers: FieldManagers

    def field(self, key: str) -> "_Place":
        def below(value: Any) -> Any:
            return value.get(key, ABSENT) if isinstance(value, dict) else ABSENT

        return _Place(
            f"{self.path}.{key}",
            below(self.desired),
            below(self.live),
            [below(value) for value in self.previous],
            self.managers.field(key),
        )

    def items(self) -> dict[str, "_Place"]:
        """Return the manifest's items in its order, and then the others."""
        desired, live, *previous = (
            comparison.by_identity(self.path, items)
            for items in (self.desired, self.live, *self.previous)
        )
        return {
            name: _Place(
                f"{self.path}[{name}]",
                desired.get(name, ABSENT),
                live.get(name, ABSENT),
                [items.get(name, ABSENT) for items in previous],
                self.managers.item(live.get(name)),
            )
            for name in desired | live
        }

    @property
    def is_changed(self) -> bool:
        return any(value != self.desired for value in self.previous)

    @property
    def was_written(self) -> bool:
        return any(not self.is_blank(v) or v == self.live for v in self.previous)

    def is_blank(self, value: Any) -> bool:
        """The server takes these as not given, and may fill them in."""
        if value == "":
            return not _STRING_MAP.search(self.path)
        return value is ABSENT or value is None or value == []


def _is_kept_by_somebody(place: _Place) -> bool:
    """To ask that an object never be deleted is no drift."""
    if place.path != _RESOURCE_POLICY or str(place.live).strip().lower() != "keep":
        return False
    was_ours = place.live in place.previous and not place.managers.has_person
    return not was_ours


class _Merger:
    def __init__(self, scope: Scope, *, may_have_dropped: bool) -> None:
        self._scope, self._may_have_dropped = scope, may_have_dropped
        self.fields: list[str] = []

    def _differs(self, place: _Place, value: Any) -> Any:
        self.fields.append(place.path[1:])
        return value

    def value(self, place: _Place) -> Any:
        """Return what the field is to hold."""
        desired, live = place.desired, place.live
        if desired == live or (self._scope is Scope.CHANGES and not place.is_changed):
            return live
        if _is_kept_by_somebody(place):
            return live
        if place.is_blank(desired):
            left = self._unwanted(place)
            # In a custom resource an empty value is not the same as none.
            is_emptied = left is ABSENT and live is not ABSENT and desired in ("", [])
            return desired if is_emptied else left
        if isinstance(desired, dict) and isinstance(live, dict):
            return self._mapping(place)
        if isinstance(desired, dict) and live is ABSENT:
            return self._mapping(place)
        by_item = comparison.is_merged_by_item(place.path, desired, live)
        if isinstance(desired, list) and isinstance(live, list) and by_item:
            return self._list(place)
        if live is ABSENT and desired in (0, False):
            return desired  # the server leaves most of these out
        return live if self._stays(place) else self._differs(place, desired)

    def _mapping(self, place: _Place) -> Json:
        keys = (
            k for v in (place.live, place.desired) if isinstance(v, dict) for k in v
        )
        merged = ((key, self.value(place.field(key))) for key in dict.fromkeys(keys))
        return {key: value for key, value in merged if value is not ABSENT}

    def _list(self, place: _Place) -> list[Any]:
        merged = {}
        for name, item in place.items().items():
            if item.desired is ABSENT:
                value = ABSENT if self._item_goes(place, item) else item.live
            elif item.live is ABSENT:
                passed_over = self._scope is Scope.CHANGES and not item.is_changed
                value = ABSENT if passed_over else item.desired
            else:
                value = self.value(item)
            if value is not ABSENT:
                merged[name] = value
        live = comparison.by_identity(place.path, place.live)
        wanted = comparison.by_identity(place.path, place.desired)
        in_order = [n for n in live if n in wanted] == [
            n for n in merged if n in wanted
        ]
        # Somebody's item keeps its place among ours, where it can.
        names = [n for n in live if n in merged] if in_order else list(merged)
        items = [merged[name] for name in names]
        return items if names == list(live) else self._differs(place, items)

    def _stays(self, place: _Place) -> bool:
        """Say whether a value other than the manifest's is to be left."""
        path, managers = place.path, place.managers
        if _HOLD_QUANTITIES.search(path):
            wanted, present = map(comparison.amount, (place.desired, place.live))
            if wanted is not None and present is not None:
                has_grown = path == _CLAIM_SIZE and present > wanted
                if wanted == present or has_grown:
                    return True
        if self._scope is Scope.CHANGES:
            return False
        if managers.has_controller:
            return path == _REPLICAS or not place.is_changed
        by_hand = managers.has_person or managers.has_unnamed
        return by_hand and self._scope is Scope.OUR_FIELDS and not place.is_changed

    def _is_drift(self, place: _Place, *, unsigned_too: bool) -> bool:
        managers = place.managers
        unsigned = managers.has_unnamed or not managers.is_tracked
        by_hand = managers.has_person or (unsigned_too and unsigned)
        return by_hand and self._scope is Scope.DRIFT

    def _may_be_dropped(self, place: _Place) -> bool:
        return self._may_have_dropped and place.managers.only_us

    def _item_goes(self, items: _Place, item: _Place) -> bool:
        if item.was_written:
            return True
        if item.managers.has_controller:
            return False
        if _OPEN_LISTS.match(items.path):
            return self._is_drift(item, unsigned_too=False)
        return self._is_drift(item, unsigned_too=True) or self._may_be_dropped(item)

    def _unwanted(self, place: _Place) -> Any:
        """Decide on a field that the manifest does not give."""
        live, managers = place.live, place.managers
        if live is ABSENT or live is None:
            return live
        if place.path == _REPLICAS or place.path.startswith(_SHARING_MARK):
            return live
        if (
            live
            and isinstance(live, list)
            and comparison.is_merged_by_item(place.path, live)
        ):
            return self._list(place) or ABSENT
        is_one_thing = place.was_written and not managers.has_controller
        if (
            isinstance(live, dict)
            and live
            and (_STRING_MAP.search(place.path) or not is_one_thing)
        ):
            return self._mapping(place) or ABSENT
        if managers.has_controller:
            return live
        is_data = place.path.startswith(_DATA)
        if place.was_written or self._is_drift(place, unsigned_too=is_data):
            return self._differs(place, ABSENT)
        return ABSENT if self._may_be_dropped(place) else live


def merge(
    desired: Json,
    live: KubeObject,
    previous: Sequence[Json],
    scope: Scope,
    *,
    has_unknown_fields: bool = False,
) -> Merge:
    """``previous`` has the manifests that may have been applied, if they are known."""
    present = comparison.writable(live.raw)
    whole = _Place(
        "",
        comparison.writable(desired),
        present,
        [comparison.writable(manifest) for manifest in previous],
        FieldManagers.of(live),
    )
    if scope is Scope.NOTHING:
        return Merge({}, [])
    may_have_dropped = scope is not Scope.CHANGES and (
        whole.is_changed or has_unknown_fields or not previous
    )
    merger = _Merger(scope, may_have_dropped=may_have_dropped)
    merged = merger.value(whole)
    return Merge(comparison.merge_patch(present, merged), merger.fields)
