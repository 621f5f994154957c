"""An instance's parameters and revisions, as the driver has them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tacker_k8s_driver.caching import cached_property
from tacker_k8s_driver.client import occurrences
from tacker_k8s_driver.client.tacker import Tacker
from tacker_k8s_driver.client.views import Occurrence, VnfInstance
from tacker_k8s_driver.model.fields import Json, dig, each
from tacker_k8s_driver.package import v2, v2_updates
from tacker_k8s_driver.package.request import RELEASE_NAME, RELEASES
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.rules import revisions
from tacker_k8s_driver.rules.revisions import InstanceRevision, PastUpdates, TriedUpdate


def as_shown(value: Any) -> Any:
    """Return a value as Tacker's view of an instance gives it."""
    if isinstance(value, dict):
        return {k: "" if v is None else as_shown(v) for k, v in value.items()}
    if isinstance(value, list):
        return [as_shown(item) for item in value if item is not None]
    return value


def with_nulls(shown: Any, sent: Sequence[Any]) -> Any:
    """Undo ``as_shown``, from what the requests had in that place, the latest first.

    A null counts: it removes a chart's default value, and "" does not.
    """
    if isinstance(shown, dict):
        mappings = [value for value in sent if isinstance(value, dict)]
        return {
            key: _releases_with_nulls(value, mappings)
            if key == RELEASES and isinstance(value, list)
            else with_nulls(value, [m[key] for m in mappings if key in m])
            for key, value in shown.items()
        }
    for value in sent:
        if ("" if value is None else as_shown(value)) == shown:
            return value
    if isinstance(shown, list):
        items = [item for value in sent if isinstance(value, list) for item in value]
        return [with_nulls(v, items) if isinstance(v, dict) else v for v in shown]
    return shown


def _releases_with_nulls(shown: list[Any], sent: Sequence[Json]) -> list[Any]:
    """An entry that was sent with no name was for every release."""
    entries = [entry for params in sent for entry in each(params, RELEASES)]

    def restored(release: Any) -> Any:
        names = None, dig(release, RELEASE_NAME)
        return with_nulls(release, [e for e in entries if e.get(RELEASE_NAME) in names])

    return list(map(restored, shown))


def _sent_by(update: Update) -> list[Json]:
    """Return the parameters that it carried, those that win first."""
    edits = update.edits
    return [edits.as_params(), edits.request, update.params]


def _has_empty_text(value: Any) -> bool:
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return any(map(_has_empty_text, inner))
    return bool(value == "")


class History:
    """Reads the instance's op-occs only for what its own view cannot tell."""

    def __init__(self, tacker: Tacker, instance: VnfInstance) -> None:
        self._tacker, self._instance = tacker, instance

    @cached_property
    def _occurrences(self) -> list[Occurrence]:
        return occurrences.of_instance(self._tacker, self._instance)

    @cached_property
    def _instantiation(self) -> Occurrence:
        found = [o for o in self._occurrences if o.operation == "INSTANTIATE"]
        completed = [one for one in found if one.state == "COMPLETED"]
        return completed[-1] if completed else Occurrence(None)

    @cached_property
    def _updates(self) -> list[tuple[Occurrence, Update]]:
        if self._instance.api == "v2":
            release = v2.release_name(self._instance.id)
            return [
                (one, update)
                for one in self._occurrences
                if one.state not in v2_updates.WITHOUT_EFFECT
                if (
                    update := v2_updates.of_request(one.operation, one.request, release)
                )
            ]
        heals = (one for one in self._occurrences if one.operation == "HEAL")
        return [(one, u) for one in heals if (u := Update.of_heal(one.request))]

    @property
    def instantiation_level(self) -> str | None:
        return self._instantiation.request.get("instantiationLevelId")

    @property
    def past_updates(self) -> PastUpdates:
        tried = (TriedUpdate(u, o.state, o.entered, o.error) for o, u in self._updates)
        return PastUpdates.of(tried)

    def _exact(self, shown: Json) -> Json:
        if self._instance.api == "v2" or not _has_empty_text(shown):
            return shown
        done = [u for one, u in reversed(self._updates) if one.state == "COMPLETED"]
        sent = [params for update in done for params in _sent_by(update)]
        first = dig(self._instantiation.request, "additionalParams")
        # A package's own values lie under all of the site's.
        contents = [update.edits.contents for update in done]
        return dict(with_nulls(shown, [*sent, first or {}, *contents]))

    @cached_property
    def _stored(self) -> Json:
        if self._instance.is_of_tackers_v2_driver:
            return self._instance.params_given(self._instantiation.params)
        return self._instance.shown_params

    @cached_property
    def params(self) -> Json:
        return self._exact(revisions.own_params(self._stored))

    def _revisions(self, stored: Json, time: str) -> list[InstanceRevision]:
        instance = self._instance
        present = InstanceRevision(
            1,
            instance.vnfd_id,
            revisions.own_params(stored),
            instance.software_version,
            time,
        )
        return revisions.history(stored, present)

    @property
    def revision_number(self) -> int:
        return self._revisions(self._instance.shown_params, "")[-1].number

    @cached_property
    def revisions(self) -> list[InstanceRevision]:
        first = self._instantiation
        time = revisions.stamp(first.entered) if first else ""
        return [
            replace(revision, params=self._exact(revision.params))
            for revision in self._revisions(self._stored, time)
        ]
