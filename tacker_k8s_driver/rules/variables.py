"""Replaces ``${NAME}`` in the values of parsed manifests, so that text stays text."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import reader
from tacker_k8s_driver.package.checks import DATA_KEY
from tacker_k8s_driver.rules import field_types
from tacker_k8s_driver.rules.field_types import FieldPath, FieldType
from tacker_k8s_driver.settings import MIB

# For all the files of a request together.
MOST_CHARACTERS = 16 * MIB
# With a second dollar sign before it, a placeholder is text, as in Flux.
_PLACEHOLDER = re.compile(rf"(?P<escape>\$)?\$\{{(?P<name>{DATA_KEY.pattern})\}}")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NAMES = (("metadata", "name"), ("metadata", "generateName"))
_NAMESPACE = ("metadata", "namespace")


class Origin(Enum):
    REQUEST = auto()
    CONFIG_MAP = auto()
    SECRET = auto()


@dataclass(frozen=True, repr=False)
class Variable:
    # None for bytes that are no text.
    value: Any
    origin: Origin = Origin.REQUEST

    @property
    def text(self) -> str:
        if isinstance(self.value, str):
            return self.value
        return json.dumps(self.value, ensure_ascii=False, sort_keys=True)

    def as_type(self, wanted: FieldType) -> Any:
        """A ConfigMap or a command line can give a port only as text."""
        text = self.text
        if wanted is FieldType.INTEGER and _INTEGER.fullmatch(text):
            return int(text)
        if wanted is FieldType.BOOLEAN and text in ("true", "false"):
            return text == "true"
        is_scalar = not isinstance(self.value, dict | list)
        if wanted is FieldType.TEXT or (wanted is FieldType.OTHER and is_scalar):
            return text
        return self.value


@dataclass(frozen=True, eq=False)
class WithClusterValues(Manifest):
    """Holds values that may have been others when it was last applied."""


@dataclass(frozen=True)
class Unfilled:
    """A ``${NAME}`` that stays as it is, since no variable has that name."""

    name: str
    # The object as it is written, and the field and whole text in which it stands.
    manifest: Manifest
    path: FieldPath
    text: str


def _why_unfit(variable: Variable, path: FieldPath) -> str | None:
    if variable.value is None:
        return "is not UTF-8 text"
    if path == _NAMESPACE and variable.origin is not Origin.REQUEST:
        return "is read from the instance's namespace, and so cannot name a namespace"
    if path in _NAMES and variable.origin is Origin.SECRET:
        return "comes from a Secret, and an object's name is shown in Tacker"
    return None


class Substitution:
    """One pass over a request's manifests. What it inserts is not searched again."""

    def __init__(self, variables: Mapping[str, Variable]) -> None:
        self._variables = variables
        self._room = MOST_CHARACTERS
        self._origins: set[Origin] = set()
        self.unfilled: list[Unfilled] = []
        self.used: set[str] = set()
        self.problems: list[Problem] = []

    def applied(self, manifest: Manifest) -> Manifest | None:
        """Return None for what is no object any more. Passing the limit raises."""
        self._origins = set()
        body = {
            key: value
            if key in ("apiVersion", "kind")
            else self._value(manifest, value, (key,))
            for key, value in manifest.body.items()
        }
        if not self._origins:
            return manifest
        if reason := reader.what_is_wrong(manifest.file, body):
            self.problems.append(manifest.problem(reason))
            return None
        made = Manifest if self._origins == {Origin.REQUEST} else WithClusterValues
        return made(body, manifest.file, manifest.line)

    def _value(
        self, manifest: Manifest, value: Any, path: FieldPath, *, is_item: bool = False
    ) -> Any:
        if isinstance(value, dict):
            return {k: self._value(manifest, v, (*path, k)) for k, v in value.items()}
        if isinstance(value, list):
            return [self._value(manifest, item, path, is_item=True) for item in value]
        if not isinstance(value, str) or "${" not in value:
            return value
        if (whole := _PLACEHOLDER.fullmatch(value)) and not whole["escape"]:
            variable = self._take(manifest, whole, path)
            wanted = field_types.of(manifest.ref, path, is_item=is_item)
            return variable.as_type(wanted) if variable else value

        def inserted(match: re.Match[str]) -> str:
            if match["escape"]:
                self._origins.add(Origin.REQUEST)
                return match[0][1:]
            variable = self._take(manifest, match, path)
            return variable.text if variable else match[0]

        return _PLACEHOLDER.sub(inserted, value)

    def _take(
        self, manifest: Manifest, placeholder: re.Match[str], path: FieldPath
    ) -> Variable | None:
        name = placeholder["name"]
        if not (variable := self._variables.get(name)):
            self.unfilled.append(Unfilled(name, manifest, path, placeholder.string))
            return None
        self.used.add(name)
        if reason := _why_unfit(variable, path):
            self.problems.append(manifest.problem(f"the variable {name} {reason}"))
            return None
        self._room -= len(variable.text)
        if self._room < 0:
            reason = f"variables expand to more than {MOST_CHARACTERS} characters"
            raise DriverError(manifest.problem(reason))
        self._origins.add(variable.origin)
        return variable
