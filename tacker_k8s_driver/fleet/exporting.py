"""Writes instances as a fleet file whose ``apply`` changes none of them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tacker_k8s_driver.fleet import params
from tacker_k8s_driver.fleet.marks import Marks
from tacker_k8s_driver.model.fields import Json, dig, each
from tacker_k8s_driver.package import customization
from tacker_k8s_driver.package.defaults import Defaults
from tacker_k8s_driver.package.edits import written_source
from tacker_k8s_driver.package.request import (
    ADOPT,
    RELEASE_ALIAS,
    RELEASE_NAME,
    RELEASES,
    RUN_TESTS,
    flag,
)
from tacker_k8s_driver.rules import comparison
from tacker_k8s_driver.sources import editing, exposure

_OF_A_SITE = ("vim", "namespace", "create_namespace", "api")


@dataclass(frozen=True)
class Existing:
    name: str
    # The name of its VIM, or the id where that is not unique.
    vim: str
    marks: Marks | None
    keys: Json


def _own(given: Json, defaults: Defaults) -> Json:
    """Return parameters less those that the package gives anyway."""
    own = params.effective(given, Defaults())
    for key in list(own):
        rest = {k: v for k, v in own.items() if k != key}
        if comparison.same(*(params.effective(p, defaults) for p in (rest, given))):
            own = rest
    # An empty list may hide the package's.
    is_whole = comparison.same(*(params.effective(p, defaults) for p in (own, given)))
    return own if is_whole else {k: v for k, v in given.items() if k != editing.PINNED}


def keys_for(given: Json, defaults: Defaults, flavour_id: str | None) -> Json:
    """Return a CNF's keys for these parameters. What has no key stays a request."""
    rest, keys = _own(given, defaults), dict[str, Any]()
    if namespace := rest.pop("namespace", None):
        keys["namespace"] = namespace
    if rest.get("create_namespace") is True:
        keys["create_namespace"] = rest.pop("create_namespace")
    if rest.get(ADOPT) is True:
        keys["adopt"] = rest.pop(ADOPT)
    if release_name := rest.pop(RELEASE_ALIAS, None):
        keys["release"] = release_name
    if flag(given.get(RUN_TESTS)):
        keys["test"] = True
    # Only a request may hold what looks like a credential.
    is_harmless = not any(exposure.problems(rest))
    site = dict(rest.get(customization.KEY) or {})
    variables = editing.variables_of(rest)
    if is_harmless and variables and all(type(v) is str for v in variables.values()):
        keys["vars"] = site.pop("variables")
        rest[customization.KEY] = site
        if not site:
            del rest[customization.KEY]
    releases = each(rest, RELEASES)
    names = [one.get(RELEASE_NAME) for one in each(defaults.params, RELEASES)]
    if is_harmless and len(names) == len(releases) == 1:
        release = dict(releases[0])
        if tree := release.pop("helmvalues", None):
            keys["values"] = [tree]
        if not dig(each(defaults.params, RELEASES)[0], "helmvalues_from") and (
            sources := release.pop("helmvalues_from", None)
        ):
            keys["values_from"] = list(map(written_source, sources))
        rest[RELEASES] = [release]
        if release == {RELEASE_NAME: names[0]}:
            del rest[RELEASES]
    request = {"flavourId": flavour_id, "additionalParams": rest}
    request = {key: value for key, value in request.items() if value}
    return keys | ({"request": request} if request else {})


def _as_name(text: str) -> str:
    return re.sub("[^-A-Za-z0-9_.]+", "-", text).lstrip("-_.")[:55] or "cnf"


def site_of(instance: Existing) -> str:
    return instance.marks.site if instance.marks else _as_name(instance.vim)


def _shared(mappings: Sequence[Json], *left_out: str) -> Json:
    """Return what is the same in all of them."""
    return {
        key: value
        for key, value in mappings[0].items()
        if key not in left_out
        if all(key in one and comparison.same(one[key], value) for one in mappings)
    }


def _without(mapping: Json, keys: Json) -> Json:
    return {key: value for key, value in mapping.items() if key not in keys}


def document_of(fleet: str, existing: Sequence[Existing]) -> Json:
    at_site: dict[str, dict[str, Json]] = defaultdict(dict)
    for one in sorted(existing, key=lambda one: (not one.marks, one.name)):
        site = site_of(one)
        cnf = (
            one.marks.cnf if one.marks else _as_name(one.name.removeprefix(f"{site}-"))
        )
        while cnf in at_site[site]:
            cnf += "_"
        keys = {"name": one.name} if one.name != f"{site}-{cnf}" else {}
        keys |= ({"vim": one.vim} if one.vim else {}) | one.keys
        needs = (
            {"needs": sorted(one.marks.needs)} if one.marks and one.marks.needs else {}
        )
        at_site[site][cnf] = keys | needs
    cnfs = {
        cnf: _shared(
            [s[cnf] for s in at_site.values() if cnf in s], "name", *_OF_A_SITE
        )
        for cnf in sorted({cnf for of_site in at_site.values() for cnf in of_site})
    }
    sites = {}
    for site, own in sorted(at_site.items()):
        shared = {k: v for k, v in _shared([*own.values()]).items() if k in _OF_A_SITE}
        differing = {
            cnf: _without(own[cnf], shared | base) if cnf in own else None
            for cnf, base in cnfs.items()
        }
        differing = {cnf: keys for cnf, keys in differing.items() if keys != {}}
        sites[site] = shared | ({"cnfs": differing} if differing else {})
    return {"fleet": fleet, "cnfs": cnfs, "sites": sites}
