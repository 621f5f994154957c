"""What a user asked to change in an instance's parameters, and nothing of the rest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.package import customization
from tacker_k8s_driver.package.checks import DATA_KEY, OBJECT_NAME, Checks
from tacker_k8s_driver.package.request import FILES, RELEASE_NAME, RELEASES

# The parameters that say what a package holds, and nothing of a site.
CONTENTS = (FILES, RELEASES, "use_helm")
_SOURCE = re.compile(
    rf"(?P<kind>secret|configmap)/(?P<name>{OBJECT_NAME.pattern})"
    rf"(:(?P<key>{DATA_KEY.pattern}))?"
)
_TEXT = re.compile(".+", re.S)


def source_entry(written: str) -> Json | None:
    """Turn secret/NAME[:KEY] or configmap/NAME[:KEY] into a request's entry."""
    if not (found := _SOURCE.fullmatch(written)):
        return None
    kind = "secret" if found["kind"] == "secret" else "config_map"
    return {kind: found["name"]} | ({"key": found["key"]} if found["key"] else {})


def written_source(entry: Json) -> str:
    name = entry.get("secret") or entry.get("config_map")
    key = f":{entry['key']}" if entry.get("key") else ""
    return f"{'secret' if 'secret' in entry else 'configmap'}/{name}{key}"


@dataclass(frozen=True, repr=False)
class Edits:
    """The fields are the keys of an update's ``edits``, in the order that they apply.

    An empty file takes away what files gave before, so None stands for no file.
    """

    contents: Json = field(default_factory=dict)
    request: Json = field(default_factory=dict)
    unset: Sequence[str] = ()
    variables_file: Json | None = None
    variables: Json = field(default_factory=dict)
    variables_from: Sequence[Json] = ()
    required_variables: Json | None = None
    helmvalues_file: Json | None = None
    helmparameter: Sequence[str] = ()
    helmvalues_from: Sequence[Json] = ()

    def __bool__(self) -> bool:
        return bool(self.as_json())

    @property
    def concerns_charts(self) -> bool:
        listed = self.helmparameter or self.helmvalues_from
        return bool(listed) or self.helmvalues_file is not None

    def as_json(self) -> Json:
        return {
            one.name: list(value) if isinstance(value, tuple) else value
            for one in fields(self)
            if (value := getattr(self, one.name))
            or (one.default is None and value is not None)
        }

    def as_params(self) -> Json:
        """Return its values in the places that they have among the parameters.

        The one release has no name, and stands for all.
        """
        variables = (self.variables_file or {}) | self.variables
        release = {
            "helmvalues": self.helmvalues_file or {},
            "helmparameter": list(self.helmparameter),
        }
        return {customization.KEY: {"variables": variables}, RELEASES: [release]}

    @classmethod
    def parse(cls, checks: Checks, given: Any, at: str) -> Self:
        entries = checks.mapping(given, at, KEYS)

        def mapping(key: str, *keys: str) -> Json:
            return checks.mapping(entries.get(key), f"{at}.{key}", keys)

        def optional(key: str) -> Json | None:
            return None if entries.get(key) is None else mapping(key)

        def texts(key: str) -> tuple[str, ...]:
            items = checks.items(entries.get(key), f"{at}.{key}")
            return tuple(filter(None, (checks.text(*i, _TEXT, "text") for i in items)))

        def mappings(given: Any, place: str) -> tuple[Json, ...]:
            return tuple(checks.mapping(*item) for item in checks.items(given, place))

        request, place = mapping("request"), f"{at}.request.{RELEASES}"
        for index, release in enumerate(mappings(request.get(RELEASES), place)):
            name_at = f"{place}[{index}].{RELEASE_NAME}"
            checks.text(release.get(RELEASE_NAME), name_at, _TEXT, "a release's name")
        return cls(
            mapping("contents", *CONTENTS),
            request,
            texts("unset"),
            optional("variables_file"),
            mapping("variables"),
            mappings(entries.get("variables_from"), f"{at}.variables_from"),
            optional("required_variables"),
            optional("helmvalues_file"),
            texts("helmparameter"),
            mappings(entries.get("helmvalues_from"), f"{at}.helmvalues_from"),
        )


KEYS = tuple(one.name for one in fields(Edits))
