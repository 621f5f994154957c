"""The defaults that a package carries for its requests, and the variables it declares.

They are one artifact, whose format may only grow.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from tacker_k8s_driver.model.fields import Json, each
from tacker_k8s_driver.model.problems import raise_if_any
from tacker_k8s_driver.package import customization, values_files
from tacker_k8s_driver.package.artifacts import Artifacts
from tacker_k8s_driver.package.checks import DATA_KEY, DATA_KEY_IS, Checks
from tacker_k8s_driver.package.request import (
    FILES,
    RELEASE_NAME,
    RELEASES,
    Declared,
    Request,
    flag,
)
from tacker_k8s_driver.settings import Settings

PATH = "Files/tacker-k8s/defaults.json"
# Not the timeouts, which a terminate must know without the package.
_PARAMETERS = (
    FILES,
    "use_helm",
    RELEASES,
    "helm_replica_values",
    "vdu_mapping",
    "namespace",
    customization.KEY,
)
_CHOOSE_THE_CHART = (
    "exthelmchart",
    "helmchartfile_path",
    "helmchartname",
    "helmchartversion",
)


def _releases(params: Mapping[str, Any]) -> dict[str, Json]:
    return {
        str(entry.get(RELEASE_NAME)): entry for entry in each(dict(params), RELEASES)
    }


def _without(mapping: Mapping[str, Any], *keys: str) -> Json:
    return {key: value for key, value in mapping.items() if key not in keys}


@dataclass(frozen=True)
class Defaults:
    params: Json = field(default_factory=dict)
    variables: Mapping[str, Declared] = field(default_factory=dict)

    @classmethod
    def of(cls, artifacts: Artifacts) -> Self:
        if PATH not in artifacts.paths:
            return cls()
        checks = Checks()
        written = values_files.chart_values(PATH, artifacts.read(PATH), Settings())
        whole = checks.mapping(written, "defaults", ("additionalParams", "variables"))
        params = checks.mapping(
            whole.get("additionalParams"), "additionalParams", _PARAMETERS
        )
        variables = {}
        for name, given in checks.mapping(whole.get("variables"), "variables").items():
            at = f"variables.{name}"
            checks.text(name, at, DATA_KEY, DATA_KEY_IS)
            entry = checks.mapping(given, at, ("default", "description"))
            description = str(entry.get("description") or "")
            variables[name] = Declared(entry.get("default"), description)
        raise_if_any(replace(problem, source=PATH) for problem in checks.problems)
        return cls(params, variables)

    def as_artifact(self) -> bytes:
        whole: Json = {"additionalParams": self.params}
        for name, declared in self.variables.items():
            entry = whole.setdefault("variables", {})[name] = {}
            if declared.default is not None:
                entry["default"] = declared.default
            if declared.description:
                entry["description"] = declared.description
        return f"{json.dumps(whole, indent=2)}\n".encode()

    def under(self, params: Mapping[str, Any]) -> Json:
        """Lay a request over them. A release lies over the default one of its name."""
        merged: Json = values_files.overlaid(self.params, dict(params))
        if isinstance(params.get(RELEASES), list):
            own = _releases(self.params)
            merged[RELEASES] = [
                values_files.overlaid(own.get(str(entry.get(RELEASE_NAME))), entry)
                if isinstance(entry, dict)
                else entry
                for entry in params[RELEASES]
            ]
        return merged

    def request(self, params: Mapping[str, Any]) -> Request:
        request = Request.parse(self.under(params))
        required = {
            name: Declared(description=why)
            for name, why in request.customization.required.items()
        }
        return replace(request, declared={**required, **self.variables})

    def taking_over(self, params: Json, old: "Defaults") -> Json:
        """Return an instance's parameters for a move to this package from ``old``.

        They lose what names the old one's files and charts, and keep the site's values.
        """
        if not (self.params.get(FILES) or self.params.get(RELEASES)):
            return params
        given, own = _releases(params), _releases(self.params)
        kept = _without(params, FILES, RELEASES, "use_helm")
        if not given or not flag(old.under(params).get("use_helm")):
            return kept
        releases = [
            _without(given.get(name, {RELEASE_NAME: name}), *_CHOOSE_THE_CHART)
            for name in own
        ]
        # A release that the site added from a repository belongs to neither package.
        releases += [
            entry
            for name, entry in given.items()
            if name not in own | _releases(old.params)
            if flag(entry.get("exthelmchart"))
        ]
        return kept | ({"use_helm": True, RELEASES: releases} if releases else {})
