"""Checks a request's additionalParams, which Tacker passes on unread."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig, each
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.package import customization
from tacker_k8s_driver.package.checks import OBJECT_NAME, OBJECT_NAME_IS, Checks
from tacker_k8s_driver.package.customization import Customization, ValueSource
from tacker_k8s_driver.settings import ON_DRIFT, Settings

FILES = "lcm-kubernetes-def-files"
RELEASES = "using_helm_install_param"
RELEASE_NAME = "helmreleasename"
KEEP_DATA = "keep_data"
RUN_TESTS = "run_tests"
ADOPT = "adopt"
# The name in the cluster of the only release, whatever a package calls that.
RELEASE_ALIAS = "release_name"
# Followed by a release's name: the Secret with the values that it was adopted with.
ADOPTED_VALUES = "tacker-k8s.adopted."
VALUE_NAMES = "helm_value_names"
_LEAST_SECONDS = {"ready_timeout": 1, "failure_grace": 0, "delete_timeout": 1}
_MOST_SECONDS = 30 * 24 * 3600
NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
NAMESPACE_IS = "up to 63 lower-case letters, digits and -"
_VALID_RELEASE_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?")
_RELEASE_NAME_IS = "up to 53 lower-case letters, digits, - and ."
_CHART_NAME = re.compile(r"\w[-\w.]*", re.ASCII)
_REPOSITORY_URL = re.compile(r"(https?|oci)://[^\s/]+\S*")
_CHART_VERSION = re.compile(r"[-+.,|*^~<>=! \w]{1,200}", re.ASCII)
_PATH = re.compile(".+")
_VALUE_PATH = re.compile(r"[^=,\s]+")


def _invalid(parameter: str, reason: str) -> DriverError:
    return DriverError(Problem(reason, subject=f"additionalParams.{parameter}"))


def flag(value: Any) -> bool:
    return str(value).lower() == "true"


def is_true_or_false(value: Any) -> bool:
    return str(value).lower() in ("true", "false")


def switch(params: Mapping[str, Any], parameter: str) -> bool:
    """Unlike ``flag``, it takes no mistyped word for false."""
    value = params.get(parameter)
    if value is not None and not is_true_or_false(value):
        raise _invalid(parameter, "must be true or false")
    return flag(value)


def _texts(value: Any) -> tuple[str, ...] | None:
    """Take one text or a list of them. Anything else gives None."""
    values = [value] if isinstance(value, str) else value or []
    if isinstance(values, list) and all(v and isinstance(v, str) for v in values):
        return tuple(values)
    return None


def _matching(value: Any, pattern: re.Pattern[str], parameter: str, what: str) -> str:
    if isinstance(value, str) and pattern.fullmatch(value):
        return value
    raise _invalid(parameter, f"must be {what}")


def _value_path(value: Any, parameter: str) -> str:
    return _matching(value, _VALUE_PATH, parameter, "the path of a chart value")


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
    if (on_drift := params.get("on_drift")) is not None:
        if on_drift not in ON_DRIFT:
            raise _invalid("on_drift", f"must be {' or '.join(ON_DRIFT)}")
        overrides["on_drift"] = on_drift
    return replace(settings, **overrides)


@dataclass(frozen=True)
class Release:
    """A Helm release, of a chart in the package or of one in a repository."""

    name: str
    values: tuple[str, ...] = ()
    chart_file: str = ""
    chart_name: str = ""
    repository_url: str = ""
    # A version, or a range of them. With none, the newest is taken.
    chart_version: str = ""
    repository_secret: ValueSource | None = None
    values_files: tuple[str, ...] = ()
    values_from: tuple[ValueSource, ...] = ()
    value_tree: Json = field(default_factory=dict)

    @classmethod
    def parse(cls, checks: Checks, given: Any, at: str) -> Self:
        entry = given if isinstance(given, dict) else {}

        def text(key: str, pattern: re.Pattern[str], what: str) -> str:
            return checks.text(entry.get(key), f"{at}.{key}", pattern, what)

        def optional(key: str, pattern: re.Pattern[str], what: str) -> str:
            return checks.optional_text(entry.get(key), f"{at}.{key}", pattern, what)

        def texts(key: str, what: str) -> tuple[str, ...]:
            if (found := _texts(entry.get(key))) is None:
                checks.refuse(f"{at}.{key}", f"must be a list of {what}")
            return found or ()

        release = cls(
            text(RELEASE_NAME, _VALID_RELEASE_NAME, _RELEASE_NAME_IS),
            texts("helmparameter", "key=value"),
            values_files=texts("helmvalues_files", "paths"),
            values_from=customization.value_sources(
                checks,
                entry.get("helmvalues_from"),
                f"{at}.helmvalues_from",
                default_key=customization.VALUES_KEY,
            ),
            value_tree=checks.mapping(entry.get("helmvalues"), f"{at}.helmvalues"),
        )
        version = optional("helmchartversion", _CHART_VERSION, "a version, as text")
        if not flag(entry.get("exthelmchart")):
            if version:
                reason = "is only for a chart in a repository, with exthelmchart"
                checks.refuse(f"{at}.helmchartversion", reason)
            path = text("helmchartfile_path", _PATH, "a chart's path")
            return replace(release, chart_file=path)
        if secret := optional("helmrepo_secret", OBJECT_NAME, OBJECT_NAME_IS):
            source = ValueSource(kinds.SECRET, secret, f"{at}.helmrepo_secret")
            release = replace(release, repository_secret=source)
        what = "an http://, https:// or oci:// URL"
        return replace(
            release,
            chart_name=text("helmchartname", _CHART_NAME, "a chart's name"),
            repository_url=text("exthelmrepo_url", _REPOSITORY_URL, what),
            chart_version=version,
        )

    def with_adopted_values(self) -> Self:
        """They lie over the package's values, and under the site's."""
        name, at = f"{ADOPTED_VALUES}{self.name}", f"additionalParams.{ADOPT}"
        source = ValueSource(kinds.SECRET, name, at, customization.VALUES_KEY, True)
        return replace(self, values_from=(source, *self.values_from))

    @property
    def cluster_sources(self) -> list[ValueSource]:
        """The objects that must be read before it can be rendered."""
        return [*filter(None, [self.repository_secret]), *self.values_from]


@dataclass(frozen=True)
class Declared:
    """A variable that a package declares. With no default, a site must give it."""

    default: Any = None
    description: str = ""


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
    creates_namespace: bool = False
    # The chart value that counts each VDU. None if the request has no such key.
    vdu_replica_values: dict[str, str] | None = None
    customization: Customization = field(default_factory=Customization)
    declared: Mapping[str, Declared] = field(default_factory=dict)
    # What it was read from.
    params: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def runs_tests(self) -> bool:
        return flag(self.params.get(RUN_TESTS))

    @property
    def adopts(self) -> bool:
        return flag(self.params.get(ADOPT))

    @property
    def reads_secrets(self) -> bool:
        """Say whether values for its objects come from a Secret in the cluster."""
        sources = [*self.customization.variables_from]
        sources += [s for release in self.releases for s in release.values_from]
        return any(source.is_secret for source in sources)

    @classmethod
    def parse(cls, params: Mapping[str, Any]) -> Self:
        """What is wrong in ``customize`` is kept there, to be told with the rest."""
        site = Customization.parse(params.get(customization.KEY))
        try:
            return replace(cls._parse(params), customization=site, params=params)
        except DriverError as error:
            raise DriverError(*error.problems, *site.problems) from None

    @classmethod
    def _parse(cls, params: Mapping[str, Any]) -> Self:
        releases = _releases(params) if flag(params.get("use_helm")) else ()
        if (files := _texts(params.get(FILES))) is None:
            raise _invalid(FILES, "must be a list of paths")
        if not files and not releases:
            raise _invalid(
                FILES, "is missing; list the package's Kubernetes files in it"
            )
        if namespace := params.get("namespace") or None:
            _matching(namespace, NAMESPACE, "namespace", NAMESPACE_IS)
        replica_values = _mapping(params, "helm_replica_values")
        for aspect, path in replica_values.items():
            _value_path(path, f"helm_replica_values.{aspect}")
        creates = switch(params, "create_namespace")
        if creates and not namespace:
            raise _invalid("create_namespace", "needs a namespace")
        by_vdu = _vdu_replica_values(params) if releases else None
        mapping = _vdu_mapping(params)
        if alias := _release_alias(params, len(releases)):
            releases = (replace(releases[0], name=alias),)
            mapping = {
                vdu: replace(one, release=one.release and alias)
                for vdu, one in mapping.items()
            }
        switch(params, RUN_TESTS)
        if switch(params, ADOPT):
            releases = tuple(release.with_adopted_values() for release in releases)
        return cls(files, namespace, mapping, releases, replica_values, creates, by_vdu)


def release_names(params: Mapping[str, Any]) -> list[str]:
    """Return what names there are, even in parameters that would be refused."""
    entries = each(dict(params), RELEASES) if flag(params.get("use_helm")) else []
    names = (str(entry.get(RELEASE_NAME)) for entry in entries)
    return [name for name in names if _VALID_RELEASE_NAME.fullmatch(name)]


def _releases(params: Mapping[str, Any]) -> tuple[Release, ...]:
    entries = params.get(RELEASES)
    if not entries or not isinstance(entries, list):
        raise _invalid(RELEASES, "must list the releases, since use_helm is set")
    checks = Checks()
    releases = [
        Release.parse(checks, entry, f"additionalParams.{RELEASES}[{index}]")
        for index, entry in enumerate(entries)
    ]
    raise_if_any(checks.problems)
    if len({release.name for release in releases}) < len(releases):
        raise _invalid(RELEASES, "names a release twice")
    return tuple(releases)


def _release_alias(params: Mapping[str, Any], releases: int) -> str | None:
    if (given := params.get(RELEASE_ALIAS)) is None:
        return None
    if releases != 1:
        raise _invalid(
            RELEASE_ALIAS, f"needs just one release, and there are {releases}"
        )
    return _matching(given, _VALID_RELEASE_NAME, RELEASE_ALIAS, _RELEASE_NAME_IS)


def _vdu_mapping(params: Mapping[str, Any]) -> dict[str, MappedWorkload]:
    mapping = {}
    for vdu, entry in _mapping(params, "vdu_mapping").items():
        values = [dig(entry, k) or "" for k in ("name", "kind", RELEASE_NAME)]
        if not values[0] or not all(isinstance(value, str) for value in values):
            raise _invalid(f"vdu_mapping.{vdu}", "needs a workload's name and kind")
        mapping[vdu] = MappedWorkload(*values)
    return mapping


def _vdu_replica_values(params: Mapping[str, Any]) -> dict[str, str] | None:
    if params.get(VALUE_NAMES) is None:
        return None
    return {
        vdu: _value_path(dig(entry, "replica"), f"{VALUE_NAMES}.{vdu}.replica")
        for vdu, entry in _mapping(params, VALUE_NAMES).items()
        if not isinstance(entry, dict) or entry.get("replica")
    }


def chart_sources(request: Request) -> dict[str, Sequence[str]]:
    """Return what decides the chart of each release that comes from a repository."""
    return {
        release.name: (
            release.repository_url,
            release.chart_name,
            release.chart_version,
        )
        for release in request.releases
    }
