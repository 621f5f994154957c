"""Applies edits to an instance's parameters.

A file of values replaces all that is not pinned. A variable or one of ``helmvalues`` is
pinned if it was given by itself or in a request, and a ``helmparameter`` always is.
"""

import copy
from collections.abc import Collection, Sequence
from typing import Any

from tacker_k8s_driver.helm import values
from tacker_k8s_driver.helm.values import Path
from tacker_k8s_driver.model.fields import Json, dig, each, mapping_at
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import customization, values_files
from tacker_k8s_driver.package.customization import REQUIRED
from tacker_k8s_driver.package.defaults import Defaults
from tacker_k8s_driver.package.edits import Edits, source_entry
from tacker_k8s_driver.package.request import FILES, RELEASE_NAME, RELEASES, flag
from tacker_k8s_driver.rules import comparison

# Stored among the parameters, so the format may only grow.
PINNED = "tacker-k8s-driver/pinned"


def _list(value: Any, *path: str) -> list[Any]:
    found = dig(value, *path)
    return found if isinstance(found, list) else []


def variables_of(params: Json) -> Json:
    return mapping_at(params, customization.KEY, "variables")


def settings_of(release: Json) -> list[str]:
    given = release.get("helmparameter")
    listed = [given] if isinstance(given, str) else _list(given)
    return [entry for entry in listed if isinstance(entry, str)]


def _by_name(params: Json) -> dict[str, Json]:
    return {str(entry.get(RELEASE_NAME)): entry for entry in each(params, RELEASES)}


def _value_paths(params: Json) -> set[tuple[str, Path]]:
    return {
        (name, path)
        for name, release in _by_name(params).items()
        for path, _ in values.assignments(mapping_at(release, "helmvalues"))
    }


def _put(mapping: Json, key: str, value: Any, default: Any = None) -> None:
    """Store an empty value only where it must hide the package's default."""
    if value or default:
        mapping[key] = value
    elif mapping.get(key):
        del mapping[key]


def _added(sources: Sequence[Json], new: Sequence[Json]) -> list[Json]:
    """The later source wins, so those that are given again move to the end."""
    return [*(source for source in sources if source not in new), *new]


class _Editor:
    """Changes its own copy of the parameters, step by step."""

    def __init__(self, params: Json, defaults: Defaults) -> None:
        self._params, self._defaults = copy.deepcopy(params), defaults
        pins = self._params.pop(PINNED, None)
        self._pinned_variables = set(map(str, _list(pins, "variables")))
        self._pinned_values: set[tuple[str, Path]] = {
            (name, tuple(map(str, _list(path))))
            for name, paths in mapping_at(pins, "helmvalues").items()
            for path in _list(paths)
        }

    def result(self) -> Json:
        pins: Json = {}
        if names := self._pinned_variables & variables_of(self._params).keys():
            pins["variables"] = sorted(names)
        for name, path in sorted(self._pinned_values & _value_paths(self._params)):
            pins.setdefault("helmvalues", {}).setdefault(name, []).append(list(path))
        return self._params | ({PINNED: pins} if pins else {})

    def pin(self, params: Json) -> None:
        self._pinned_variables.update(variables_of(params))
        self._pinned_values |= _value_paths(params)

    @property
    def _effective(self) -> Json:
        return self._defaults.under(self._params)

    def _customize(self, key: str, value: Any) -> None:
        site = dict(mapping_at(self._params, customization.KEY))
        _put(site, key, value, dig(self._defaults.params, customization.KEY, key))
        _put(self._params, customization.KEY, site)

    def _releases(self) -> dict[str, Json]:
        """A stored list decides which releases there are, so it must name them all."""
        if self._params.get(RELEASES) is None and (names := _by_name(self._effective)):
            self._params[RELEASES] = [{RELEASE_NAME: name} for name in names]
        return _by_name(self._params)

    def _put_list(self, name: str, key: str, items: list[Any]) -> None:
        default = dig(_by_name(self._defaults.params), name, key)
        _put(self._releases()[name], key, items, default)

    def _set(self, name: str, tree: Json, settings: Sequence[str]) -> None:
        """A ``helmparameter`` outranks ``helmvalues``, so an outdated one must go."""
        old = settings_of(_by_name(self._effective)[name])
        new = [*values.still_holding(old, tree, settings), *settings]
        if values.parse(new) != values.parse(old):
            self._put_list(name, "helmparameter", new)

    def take_contents(self, contents: Json) -> None:
        """A package's request serves as its defaults, under the site's own values."""
        package, before = Defaults(contents), _value_paths(self._params)
        moved = package.under(package.taking_over(self._params, Defaults()))
        self._params = copy.deepcopy(moved)
        self._pinned_values |= _value_paths(moved) - before

    def _merge_release(self, name: str, entry: Json) -> None:
        if name not in self._releases():
            self._params[RELEASES] = [*_list(self._params, RELEASES), dict(entry)]
            return
        release, tree = self._releases()[name], mapping_at(entry, "helmvalues")
        settings = settings_of(entry)
        for key, value in entry.items():
            if value is None:
                release.pop(key, None)
            elif key != "helmparameter" or not settings:
                release[key] = values_files.overlaid(release.get(key), value)
        self._set(name, tree, settings)

    def merge(self, request: Json) -> None:
        releases = _by_name(request)
        patch = {k: v for k, v in request.items() if k != RELEASES or not releases}
        self._params = comparison.patched(self._params, patch)
        for name, entry in releases.items():
            self._merge_release(name, entry)
        self.pin(request)

    def _unset_source(self, source: Json) -> None:
        def is_named(entry: Json) -> bool:
            keyed = {"key": customization.VALUES_KEY} | entry
            return source.items() <= keyed.items()

        listed = each(self._effective, customization.KEY, "variables_from")
        if any(map(is_named, listed)):
            self._customize("variables_from", [s for s in listed if not is_named(s)])
        for name, release in _by_name(self._effective).items():
            listed = each(release, "helmvalues_from")
            if any(map(is_named, listed)):
                kept = [s for s in listed if not is_named(s)]
                self._put_list(name, "helmvalues_from", kept)

    def _unset_release(self, name: str) -> None:
        if name not in _by_name(self._effective):
            return
        kept = [entry for other, entry in self._releases().items() if other != name]
        _put(self._params, RELEASES, kept)
        if not kept:
            self._params["use_helm"] = False

    def _unset_value(self, written: str) -> None:
        if written in (variables := variables_of(self._params)):
            kept = {name: value for name, value in variables.items() if name != written}
            self._customize("variables", kept)
        if not values.is_path(written):
            return
        path = values.path_of(written)
        for release in _by_name(self._params).values():
            tree, old = mapping_at(release, "helmvalues"), settings_of(release)
            _put(release, "helmvalues", values.without(tree, path))
            if values.parse(new := values.not_below(old, path)) != values.parse(old):
                _put(release, "helmparameter", new)

    def unset(self, written: str) -> None:
        before = copy.deepcopy(self._params)
        if source := source_entry(written):
            self._unset_source(source)
        elif written.startswith("release/"):
            self._unset_release(written.removeprefix("release/"))
        else:
            self._unset_value(written)
        if self._params == before:
            reason = "the instance has no such variable, chart value, source or release"
            if names := ", ".join(variables_of(before)):
                reason += f"; its variables are {names}"
            raise DriverError(Problem(reason, subject=f"unset {written}"))

    def edit_variables(self, edits: Edits) -> None:
        variables = old = variables_of(self._params)
        if (file := edits.variables_file) is not None:
            self._pinned_variables -= file.keys()
            pinned = {k: v for k, v in old.items() if k in self._pinned_variables}
            variables = pinned | file
        self._pinned_variables.update(edits.variables)
        if edits.variables or variables is not old:
            self._customize("variables", variables | edits.variables)
        if edits.variables_from:
            sources = each(self._effective, customization.KEY, "variables_from")
            self._customize("variables_from", _added(sources, edits.variables_from))
        if edits.required_variables is not None:
            self._customize(REQUIRED, edits.required_variables)

    def _replace_values(self, name: str, release: Json, file: Json) -> None:
        pinned: Json = {}
        for path, value in values.assignments(mapping_at(release, "helmvalues")):
            if (name, path) in self._pinned_values:
                pinned = values.with_value(pinned, path, value)
        self._pinned_values -= {(name, path) for path, _ in values.assignments(file)}
        _put(release, "helmvalues", values_files.overlaid(pinned, file))

    def edit_charts(self, edits: Edits) -> None:
        if not (flag(self._effective.get("use_helm")) and self._releases()):
            raise DriverError(
                "--values, --values-from and --set need a chart; files take --var"
            )
        for name, release in self._releases().items():
            if edits.helmvalues_file is not None:
                self._replace_values(name, release, edits.helmvalues_file)
            self._set(name, edits.helmvalues_file or {}, edits.helmparameter)
            if edits.helmvalues_from:
                old = each(_by_name(self._effective)[name], "helmvalues_from")
                sources = _added(old, edits.helmvalues_from)
                self._put_list(name, "helmvalues_from", sources)


def edited(params: Json, edits: Edits, defaults: Defaults) -> Json:
    """``defaults`` are those of the package that the instance is to have."""
    editor = _Editor(params, defaults)
    if edits.contents:
        editor.take_contents(edits.contents)
    editor.merge(edits.request)
    for written in dict.fromkeys(edits.unset):
        editor.unset(written)
    editor.edit_variables(edits)
    if edits.concerns_charts:
        editor.edit_charts(edits)
    result = editor.result()
    if edits.variables_from and not defaults.under(result).get(FILES):
        raise DriverError("--vars-from needs files; a chart takes --values-from")
    return result


def first_params(request: Json, edits: Edits, defaults: Defaults) -> Json:
    """Return a new instance's parameters. ``request`` is their starting point."""
    editor = _Editor(request, defaults)
    editor.pin(request)
    return edited(editor.result(), edits, defaults)


def variable_names(params: Json, edits: Edits) -> Collection[str]:
    """Return the variables that there will be, before the package is known."""
    editor = _Editor(params, Defaults())
    editor.merge({customization.KEY: mapping_at(edits.request, customization.KEY)})
    for name in set(edits.unset) & variables_of(editor.result()).keys():
        editor.unset(name)
    editor.edit_variables(edits)
    return variables_of(editor.result()).keys()
