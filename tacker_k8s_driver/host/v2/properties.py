"""What ``vnfConfigurableProperties`` change in an instance's parameters."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from tacker_k8s_driver.helm import values
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.package import v2_updates, values_files
from tacker_k8s_driver.package.request import RELEASE_NAME, Request
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.rules import comparison
from tacker_k8s_driver.sources import editing

HELM_VALUES = "helmvalues"


def _dropped_values(
    stored: Json, given: Mapping[str, Any], request: Request
) -> list[str]:
    """In a merge patch null removes a property, where for Helm it hides a default."""

    def paths(tree: Any) -> set[values.Path]:
        return {
            path
            for path, _ in values.assignments(tree if isinstance(tree, dict) else {})
        }

    after = comparison.patched(stored, dict(given))
    gone = paths(stored.get(HELM_VALUES)) - paths(after.get(HELM_VALUES))
    in_force = {path for one in request.releases for path in paths(one.value_tree)}
    return sorted(map(values.key_of, gone & in_force))


def added_to(
    update: Update,
    given: Mapping[str, Any],
    request_of: Callable[[Update], Request],
    stored: Json | None = None,
) -> Update:
    """Add what configurable properties change. The update's own values outrank them.

    ``request_of`` gives the request that the instance would have after an update.
    ``given`` is a merge patch over the ``stored`` properties.
    """
    if not given or update.problems:
        return update
    request, edits = request_of(update), update.edits
    site = request.customization.variables
    own = {*edits.variables, *(edits.variables_file or ())}
    own |= editing.variables_of(update.params).keys()
    named = {
        name: value
        for name, value in given.items()
        if name in site.keys() | request.declared.keys() and name not in own
        if value != site.get(name)
    }
    removed = [name for name, value in named.items() if value is None]
    removed += _dropped_values(stored or {}, given, request)
    edits = replace(
        edits,
        variables={k: v for k, v in named.items() if v is not None} | edits.variables,
        unset=(*edits.unset, *removed),
    )
    if (tree := given.get(HELM_VALUES)) is not None and request.releases:
        if not isinstance(tree, dict):
            at = f"vnfConfigurableProperties.{HELM_VALUES}"
            return replace(update, problems=[Problem("must be a mapping", subject=at)])
        tree = comparison.patched({}, tree)
        for release in request.releases if tree else ():
            is_news = (
                values_files.overlaid(release.value_tree, tree) != release.value_tree
            )
            if is_news or release.values:
                entry = {RELEASE_NAME: release.name, HELM_VALUES: tree}
                edits = v2_updates.with_release(edits, entry)
    return replace(update, edits=edits)
