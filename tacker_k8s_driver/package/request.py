"""Checks a request's additionalParams, which Tacker passes on unread."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from tacker_k8s_driver.model.fields import dig, each
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.settings import Settings

FILES = "lcm-kubernetes-def-files"
_RELEASES = "using_helm_install_param"
_LEAST_SECONDS = {"ready_timeout": 1, "failure_grace": 0, "delete_timeout": 1}
_MOST_SECONDS = 30 * 24 * 3600
NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_RELEASE_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?")
_CHART_NAME = re.compile(r"\w[-\w.]*", re.ASCII)
_REPOSITORY_URL = re.compile(r"https?://[^\s/]+\S*")


def _invalid(parameter: str, reason: str) -> DriverError:
    return DriverError(Problem(reason, subject=f"additionalParams.{parameter}"))


def _flag(value: Any) -> bool:
    return str(value).lower() == "true"


def _texts(value: Any, parameter: str, what: str) -> tuple[str, ...]:
    values = [value] if isinstance(value, str) else value or []
    if isinstance(values, list) and all(v and isinstance(v, str) for v in values):
        return tuple(values)
    raise _invalid(parameter, f"must be a list of {what}")


def _matching(value: Any, pattern: re.Pattern[str], parameter: str, what: str) -> str:
    if isinstance(value, str) and pattern.fullmatch(value):
        return value
    raise _invalid(parameter, f"must be {what}")


def _mapping(params: Mapping[str, Any], parameter: str) -> dict[str, Any]:
    value = params.get(parameter) or {}
    if not isinstance(value, dict):
        raise _invalid(parameter, "must be a mapping")
    return value


def with_overrides(settings: Settings, params: Mapping[str, Any]) -> Settings:
    overrides: dict[str, Any] = {}
    for name, least in _LEAST_SECONDS.items():
        if params.get(name) is not None:
            try:
                seconds = float(str(params[name]))
            except ValueError:
                seconds = math.nan
            if not least <= seconds <= _MOST_SECONDS:
                reason = f"must be a number of seconds from {least} to {_MOST_SECONDS}"
                raise _invalid(name, reason)
            overrides[name] = seconds
    return replace(settings, **overrides)


@dataclass(frozen=True)
class Release:
    """A Helm release, of a chart in the package or of one in a repository."""

    name: str
    values: tuple[str, ...] = ()
    chart_file: str = ""
    chart_name: str = ""
    repository_url: str = ""

    @classmethod
    def parse(cls, entry: Any, at: str) -> Self:
        def field(key: str, pattern: re.Pattern[str], what: str) -> str:
            return _matching(dig(entry, key), pattern, f"{at}.{key}", what)

        what = "up to 53 lower-case letters, digits, - and ."
        name = field("helmreleasename", _RELEASE_NAME, what)
        values = _texts(dig(entry, "helmparameter"), f"{at}.helmparameter", "key=value")
        if not _flag(entry.get("exthelmchart")):
            path = field("helmchartfile_path", re.compile(".+"), "a chart's path")
            return cls(name, values, chart_file=path)
        return cls(
            name,
            values,
            chart_name=field("helmchartname", _CHART_NAME, "a chart's name"),
            repository_url=field("exthelmrepo_url", _REPOSITORY_URL, "an HTTP(S) URL"),
        )


@dataclass(frozen=True)
class MappedWorkload:
    name: str
    kind: str
    release: str


@dataclass(frozen=True)
class Request:
    files: tuple[str, ...]
    namespace: str | None
    vdu_mapping: dict[str, MappedWorkload]
    releases: tuple[Release, ...]
    replica_values: dict[str, str]

    @classmethod
    def parse(cls, params: Mapping[str, Any]) -> Self:
        releases = _releases(params) if _flag(params.get("use_helm")) else ()
        files = _texts(params.get(FILES), FILES, "paths")
        if not files and not releases:
            raise _invalid(
                FILES, "is missing; list the package's Kubernetes files in it"
            )
        if namespace := params.get("namespace") or None:
            what = "up to 63 lower-case letters, digits and -"
            _matching(namespace, NAMESPACE, "namespace", what)
        replica_values = _mapping(params, "helm_replica_values")
        for aspect, path in replica_values.items():
            at = f"helm_replica_values.{aspect}"
            _matching(path, re.compile(r"[^=,\s]+"), at, "the path of a chart value")
        return cls(files, namespace, _vdu_mapping(params), releases, replica_values)


def release_names(params: Mapping[str, Any]) -> list[str]:
    """Return what names there are, even in parameters that would be refused."""
    entries = each(dict(params), _RELEASES) if _flag(params.get("use_helm")) else []
    names = (str(entry.get("helmreleasename")) for entry in entries)
    return [name for name in names if _RELEASE_NAME.fullmatch(name)]


def _releases(params: Mapping[str, Any]) -> tuple[Release, ...]:
    entries = params.get(_RELEASES)
    if not entries or not isinstance(entries, list):
        raise _invalid(_RELEASES, "must list the releases, since use_helm is set")
    releases = [Release.parse(e, f"{_RELEASES}[{i}]") for i, e in enumerate(entries)]
    if len({release.name for release in releases}) < len(releases):
        raise _invalid(_RELEASES, "names a release twice")
    return tuple(releases)


def _vdu_mapping(params: Mapping[str, Any]) -> dict[str, MappedWorkload]:
    mapping = {}
    for vdu, entry in _mapping(params, "vdu_mapping").items():
        values = [dig(entry, k) or "" for k in ("name", "kind", "helmreleasename")]
        if not values[0] or not all(isinstance(value, str) for value in values):
            raise _invalid(f"vdu_mapping.{vdu}", "needs a workload's name and kind")
        mapping[vdu] = MappedWorkload(*values)
    return mapping


def chart_sources(params: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Return what decides the chart of each release that comes from a repository."""
    keys = ("exthelmchart", "exthelmrepo_url", "helmchartname")
    return {
        str(entry.get("helmreleasename")): [entry.get(key) for key in keys]
        for entry in each(dict(params), _RELEASES)
    }
