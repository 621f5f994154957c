"""Names what differs between two revisions' parameters, and gives no value."""

from typing import Any

from tacker_k8s_driver.helm import values
from tacker_k8s_driver.model.fields import Json, each
from tacker_k8s_driver.package import customization
from tacker_k8s_driver.package.edits import CONTENTS, written_source
from tacker_k8s_driver.package.request import RELEASE_NAME, RELEASES
from tacker_k8s_driver.rules import comparison
from tacker_k8s_driver.sources import editing

# These go with the package, or only say where a value came from.
_NO_VALUES = (
    *CONTENTS,
    editing.PINNED,
    customization.REQUIRED,
    RELEASE_NAME,
    "exthelmchart",
    "helmchartfile_path",
)


def _in_tree(title: str, tree: Json, suffix: str = "") -> dict[tuple[str, ...], Any]:
    return {
        (f"{title} ", suffix, *map(str, path)): value
        for path, value in values.assignments(tree)
    }


def _others(
    entries: Json, prefix: str = "", suffix: str = ""
) -> dict[tuple[str, ...], Any]:
    found: dict[tuple[str, ...], Any] = {}
    for key, value in entries.items():
        if key in ("variables_from", "helmvalues_from"):
            for position, source in enumerate(each(value)):
                found[f"{key} ", suffix, written_source(source)] = position
        elif key not in _NO_VALUES:
            found[prefix, suffix, key] = value
    return found


def _values(params: Json) -> dict[tuple[str, ...], Any]:
    """Key each value by the words before and after its name, and then its path."""
    rest = dict(params)
    site = dict(rest.pop(customization.KEY, None) or {})
    found = _in_tree("variable", site.pop("variables", None) or {})
    found |= _others(site, f"{customization.KEY}.") | _others(rest)
    for release in each(params, RELEASES):
        own, suffix = dict(release), f" of {release.get(RELEASE_NAME)}"
        own.pop("helmparameter", None)
        tree = values.parse(editing.settings_of(release), own.pop("helmvalues", None))
        found |= _in_tree("value", tree, suffix) | _others(own, suffix=suffix)
    return found


def _name(key: tuple[str, ...]) -> str:
    prefix, suffix, *path = key
    return f"{prefix}{'.'.join(path)}{suffix}"


def changed(before: Json, after: Json) -> list[str]:
    old, new = _values(before), _values(after)
    return [
        _name(key)
        for key in old | new
        if not comparison.same(old.get(key, ...), new.get(key, ...))
    ]


def dropped(before: Json, after: Json) -> list[str]:
    """A value that has become a mapping is changed, and not dropped."""
    kept = {key[:length] for key in _values(after) for length in range(len(key) + 1)}
    had = (key for key, value in _values(before).items() if value != {})
    return [_name(key) for key in had if key not in kept]
