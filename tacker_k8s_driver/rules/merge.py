"""Merges what a package asks for into a live object, leaving others their fields.

Three things decide each field: the manifest, the manifests applied before it, and
who last set the field. The server's defaults count as set by whoever created the
object, so removing one is harmless: the server gives it again.

Nothing here knows a schema. Whatever may differ goes into the patch, and a dry run
tells whether it does.
"""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.objects import Claim, KubeObject
from tacker_k8s_driver.rules import comparison, ownership
from tacker_k8s_driver.rules.comparison import ABSENT, may_be_stored_as, same
from tacker_k8s_driver.rules.managers import FieldManagers
from tacker_k8s_driver.rules.places import DryRuns, Place, is_empty

_REPLICAS = ".spec.replicas"
_CLAIM_SIZE = ".spec.resources.requests.storage"
_DATA = (".data.", ".binaryData.")
# Everybody writes into these, each key for itself.
_SHARED_MAPS = (".labels", ".annotations", ".data", ".binaryData")
# Admission and controllers add to these lists without always signing it.
_OPEN_LISTS = re.compile(
    r"^\.(secrets|imagePullSecrets|metadata\.finalizers"
    r"|spec\.(volumes|imagePullSecrets|\w*[cC]ontainers\[.*\]\.volumeMounts))$"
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


@dataclass
class Merge:
    patch: Json = field(default_factory=dict)
    # The paths that surely differ. Of the rest of the patch only a dry run can tell.
    fields: list[str] = field(default_factory=list)
    # Those among them that nobody else has written, so that admission may have.
    maybe_admitted: list[str] = field(default_factory=list)
    # The paths whose change the server takes and ignores, by the dry runs.
    ignored: list[str] = field(default_factory=list)


def _is_kept_by_somebody(place: Place) -> bool:
    """To ask that an object never be deleted is no drift."""
    if place.path != _RESOURCE_POLICY or str(place.live).strip().lower() != "keep":
        return False
    was_ours = place.live in place.previous and not place.managers.has_person
    return not was_ours


def _has_grown(size: Place) -> bool:
    """A size that the package itself takes back is for the server to refuse."""
    wanted, present, *before = map(
        comparison.amount, (size.desired, size.live, *size.previous)
    )
    is_larger = wanted is not None and present is not None and present > wanted
    return is_larger and present not in before


def _has_neighbour(dropped: Place) -> bool:
    """Say whether a controller has fields of its own in a mapping that is dropped.

    One that also holds the package's fields has copied it, and its defaults with it.
    """
    copiers = {n for leaf in dropped.given_leaves() for n in leaf.managers.controllers}
    return bool(dropped.managers.controllers - copiers)


def _or_absent(value: Any) -> Any:
    return ABSENT if value is None else value


@dataclass
class _Merger:
    scope: Scope
    is_claim: bool
    # The live object may hold fields of a manifest that is not among the previous.
    has_unknown_fields: bool
    has_new_manifest: bool
    was_refused: bool
    loses_autoscaler: bool
    makers: set[str]
    result: Merge = field(default_factory=Merge)

    def _is_as_we_left_it(self, place: Place) -> bool:
        is_known = not (place.is_changed or self.has_unknown_fields)
        return is_known and place.managers.only_us

    def _note(self, place: Place) -> None:
        self.result.fields.append(place.path[1:])
        if self._is_as_we_left_it(place):
            self.result.maybe_admitted.append(place.path[1:])

    def _as_created(self, place: Place, value: Any) -> Any:
        """Return what to send for the field to end as in a new object."""
        if not place.dry_runs:
            return value
        created, patched = map(_or_absent, place.dry_runs)
        if same(created, patched) and not self.was_refused:
            return value
        managers, live = place.managers, _or_absent(place.live)
        by_hand = managers.has_person or managers.has_unnamed
        if place.is_changed or by_hand or not place.previous:
            if same(patched, live) and not self.was_refused:
                self.result.ignored.append(place.path[1:])
        elif managers.only_us and not may_be_stored_as(value, created):
            return place.live  # admission may give each new object another value
        return created

    def _written(self, place: Place, value: Any) -> Any:
        value = self._as_created(place, value)
        is_edited = place.managers.has_person and not same(value, place.live)
        if is_edited or not may_be_stored_as(value, place.live):
            self._note(place)
        return value

    def value(self, place: Place) -> Any:
        """Return what the field is to hold."""
        desired, live = place.desired, place.live
        if self.scope is Scope.CHANGES and not place.is_changed:
            return live
        if same(desired, live) or _is_kept_by_somebody(place):
            return live
        if is_empty(desired):
            return self._emptied(place)
        if isinstance(desired, dict) and isinstance(live, dict):
            is_replaced = place.managers.is_atomic and place.is_changed
            if not is_replaced:
                return self._mapping(place)
        elif isinstance(desired, dict) and desired and live is ABSENT:
            return self._mapping(place)
        elif isinstance(desired, list) and place.list_key:
            return self._list(place)
        return live if self._stays(place) else self._written(place, desired)

    def _mapping(self, place: Place) -> Json:
        keys = (
            k for v in (place.live, place.desired) if isinstance(v, dict) for k in v
        )
        merged = ((key, self.value(place.field(key))) for key in dict.fromkeys(keys))
        return {key: value for key, value in merged if value is not ABSENT}

    def _item(self, items: Place, item: Place) -> Any:
        if item.desired is ABSENT:
            goes = self._item_goes(items, item)
            return self._as_created(item, ABSENT) if goes else item.live
        if item.live is not ABSENT:
            return self.value(item)
        passed_over = self.scope is Scope.CHANGES and not item.is_changed
        return ABSENT if passed_over else self._as_created(item, item.desired)

    def _list(self, place: Place) -> list[Any]:
        items = place.items()
        values = ((key, self._item(place, item)) for key, item in items.items())
        merged = {key: value for key, value in values if value is not ABSENT}
        live = list(place.identified(place.live))
        ours = [key for key in merged if items[key].desired is not ABSENT]
        order = [key for key in live if key in merged]
        if [key for key in order if key in ours] != ours:
            # What somebody has put before all of the package's items stays there.
            first = next((n for n, key in enumerate(order) if key in ours), 0)
            order = list(dict.fromkeys([*order[:first], *merged]))
        if order != live:
            self._note(place)
        return [merged[key] for key in order]

    def _stays(self, place: Place) -> bool:
        """Say whether a value other than the manifest's is to be left."""
        managers = place.managers
        if self.is_claim and place.path == _CLAIM_SIZE and _has_grown(place):
            return True
        if self.scope is Scope.CHANGES:
            return False
        if place.path == _REPLICAS and self.loses_autoscaler:
            return False
        if place.path == _REPLICAS and managers.controllers - self.makers:
            return True
        if managers.controllers:
            return not place.is_changed
        if place.is_changed:
            return False
        if managers.has_person or managers.has_unnamed:
            return self.scope is Scope.OUR_FIELDS
        # It saves a dry run: whoever writes to such a list becomes its manager.
        is_ours = not self.has_unknown_fields and isinstance(place.live, list)
        return is_ours and may_be_stored_as(place.desired, place.live)

    def _is_drift(self, place: Place, *, unsigned_too: bool) -> bool:
        managers = place.managers
        unsigned = managers.has_unnamed or not managers.is_tracked
        by_hand = managers.has_person or (unsigned_too and unsigned)
        return by_hand and self.scope is Scope.DRIFT

    def _may_be_dropped(self, place: Place) -> bool:
        is_doubtful = self.has_new_manifest or self.has_unknown_fields
        is_whole = self.scope is not Scope.CHANGES
        return is_doubtful and is_whole and place.managers.only_us

    def _item_goes(self, items: Place, item: Place) -> bool:
        if item.was_given:
            return True
        if item.managers.controllers:
            return False
        if _OPEN_LISTS.match(items.path):
            return self._is_drift(item, unsigned_too=False)
        return self._is_drift(item, unsigned_too=True) or self._may_be_dropped(item)

    def _emptied(self, place: Place) -> Any:
        """Decide on a field that the manifest does not give, or gives as empty."""
        live, managers, empty = place.live, place.managers, _or_absent(place.desired)
        if live is ABSENT or live is None:
            value = self._as_created(place, empty)
            return live if value is ABSENT else value
        if place.path == _REPLICAS or place.path.startswith(_SHARING_MARK):
            return live
        if live and place.list_key:
            return self._list(place) or empty
        if live and isinstance(live, dict) and self._goes_key_by_key(place):
            return self._mapping(place) or empty
        if not place.was_given and managers.controllers:
            return live
        is_edited = place.path.startswith(_DATA) or (
            empty is not ABSENT and managers.has_unnamed
        )
        if place.was_given or self._is_drift(place, unsigned_too=is_edited):
            return self._written(place, empty)
        return self._as_created(place, empty) if self._may_be_dropped(place) else live

    def _goes_key_by_key(self, place: Place) -> bool:
        is_shared = place.path.endswith(_SHARED_MAPS)
        return is_shared or not place.was_given or _has_neighbour(place)


def merge(
    desired: Json,
    live: KubeObject,
    previous: Sequence[Json],
    scope: Scope,
    *,
    has_unknown_fields: bool = False,
    loses_autoscaler: bool = False,
    dry_runs: DryRuns | None = None,
) -> Merge:
    """``previous`` has the manifests that may have been applied, if they are known."""
    if scope is Scope.NOTHING:
        return Merge()
    present = comparison.writable(live.raw)
    whole = Place(
        "",
        comparison.writable(desired),
        present,
        [comparison.writable(manifest) for manifest in previous],
        FieldManagers.of(live),
        dry_runs,
    )
    merger = _Merger(
        scope,
        is_claim=isinstance(live, Claim),
        has_unknown_fields=has_unknown_fields or not previous,
        has_new_manifest=whole.is_changed,
        was_refused=bool(dry_runs and dry_runs.patched is ABSENT),
        loses_autoscaler=loses_autoscaler,
        makers=whole.managers.makers,
    )
    patch = comparison.merge_patch(present, merger.value(whole))
    return replace(merger.result, patch=patch)


class LastMerges:
    """Spares the planner the merges that the preflight has made."""

    def __init__(self) -> None:
        self._known: dict[Key, tuple[tuple[object, ...], Merge]] = {}

    def merge(
        self,
        desired: Json,
        live: KubeObject,
        previous: Sequence[Json],
        scope: Scope,
        **options: Any,
    ) -> Merge:
        inputs = (desired, live, previous, scope, *options.values())
        known = self._known.get(live.ref.key)
        # By identity, since to Python true equals 1.
        if known and all(map(operator.is_, inputs, known[0])):
            return known[1]
        merged = merge(desired, live, previous, scope, **options)
        self._known[live.ref.key] = inputs, merged
        return merged
