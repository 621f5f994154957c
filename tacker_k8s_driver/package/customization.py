"""What a request says of its site: ``customize``, and objects to read values from."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any, Self

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.package import image_names
from tacker_k8s_driver.package.checks import (
    DATA_KEY,
    DATA_KEY_IS,
    OBJECT_NAME,
    OBJECT_NAME_IS,
    Checks,
)

KEY = "customize"
AT = f"additionalParams.{KEY}"
REQUIRED = "required_variables"
# The key of a ConfigMap or Secret that holds a chart's values, unless one is named.
VALUES_KEY = "values.yaml"
_KEYS = (
    "variables",
    "variables_from",
    REQUIRED,
    "patches",
    "images",
    "image_pull_secrets",
)
_SOURCE_KINDS = {"config_map": kinds.CONFIG_MAP, "secret": kinds.SECRET}
# What each operation of RFC 6902 needs beside ``op`` and ``path``.
_OPERANDS = {
    "add": "value",
    "remove": None,
    "replace": "value",
    "move": "from",
    "copy": "from",
    "test": "value",
}
_POINTER = re.compile(r"(/([^~/]|~[01])*)+")
_WORD = re.compile(r"\S+")


@dataclass(frozen=True)
class ValueSource:
    """A ConfigMap or Secret. ``at`` is the place in the request that names it."""

    kind: Ref
    name: str
    at: str
    key: str = ""
    # It counts as empty, unless the instance has made it.
    is_optional: bool = False

    @property
    def is_secret(self) -> bool:
        return self.kind == kinds.SECRET


def value_sources(
    checks: Checks, given: Any, at: str, default_key: str = ""
) -> tuple[ValueSource, ...]:
    """Only with a ``default_key`` may an entry name a key."""
    keys = [*_SOURCE_KINDS, "key"] if default_key else [*_SOURCE_KINDS]
    sources = []
    for item, place in checks.items(given, at):
        entry = checks.mapping(item, place, keys)
        named = [word for word in _SOURCE_KINDS if word in entry]
        if len(named) != 1:
            checks.refuse(place, "must name either a config_map or a secret")
            continue
        [word] = named
        name = checks.text(entry[word], f"{place}.{word}", OBJECT_NAME, OBJECT_NAME_IS)
        key = checks.optional_text(
            entry.get("key"), f"{place}.key", DATA_KEY, DATA_KEY_IS
        )
        if name:
            kind = _SOURCE_KINDS[word]
            sources.append(ValueSource(kind, name, place, key or default_key))
    return tuple(sources)


@dataclass(frozen=True)
class Patch:
    at: str
    kind: str
    name: str
    namespace: str
    operations: Sequence[Json]

    def matches(self, ref: Ref) -> bool:
        return (
            self.kind == ref.kind
            and self.name in ("", ref.name)
            and self.namespace in ("", ref.namespace)
        )


def _operation(checks: Checks, given: Any, at: str) -> Json:
    # RFC 6902 has other members ignored.
    operation = checks.mapping(given, at)
    names = re.compile("|".join(_OPERANDS))
    what = f"one of {', '.join(_OPERANDS)}"
    operand = _OPERANDS.get(checks.text(operation.get("op"), f"{at}.op", names, what))
    for key in ("path", "from") if operand == "from" else ("path",):
        what = "a JSON pointer to a field, such as /spec/replicas"
        checks.text(operation.get(key), f"{at}.{key}", _POINTER, what)
    if operand == "value" and operand not in operation:
        checks.refuse(f"{at}.value", "is missing")
    return operation


def _patch(checks: Checks, given: Any, at: str) -> Patch | None:
    known_problems = len(checks.problems)
    entry = checks.mapping(given, at, ("target", "patch"))
    place = f"{at}.target"
    target = checks.mapping(entry.get("target"), place, ("kind", "name", "namespace"))
    kind = checks.text(target.get("kind"), f"{place}.kind", _WORD, "a kind")
    name, namespace = (
        checks.optional_text(target.get(key), f"{place}.{key}", _WORD, "a name")
        for key in ("name", "namespace")
    )
    listed = checks.items(entry.get("patch"), f"{at}.patch")
    operations = [_operation(checks, *item) for item in listed]
    if entry.get("patch") in (None, []):
        checks.refuse(f"{at}.patch", "must list operations of RFC 6902")
    if len(checks.problems) > known_problems:
        return None
    return Patch(at, kind, name, namespace, operations)


@dataclass(frozen=True)
class ImageRule:
    name: str
    new_name: str = ""
    new_tag: str = ""
    digest: str = ""


def _image_rule(checks: Checks, given: Any, at: str) -> ImageRule:
    prefix = "a registry or repository, with no scheme, tag or final /"
    changes = {
        "new_name": (image_names.PREFIX, prefix),
        "new_tag": (image_names.TAG, "a tag, as text"),
        "digest": (image_names.DIGEST, "a digest, such as sha256: and 64 hex digits"),
    }
    entry = checks.mapping(given, at, ("name", *changes))
    if not any(key in entry for key in changes):
        checks.refuse(at, "needs new_name, new_tag or digest")
    return ImageRule(
        checks.text(entry.get("name"), f"{at}.name", image_names.PREFIX, prefix),
        *(
            checks.optional_text(entry.get(key), f"{at}.{key}", *form)
            for key, form in changes.items()
        ),
    )


def _variables(checks: Checks, given: Any) -> Json:
    variables = {}
    for name, value in checks.mapping(given, f"{AT}.variables").items():
        at = f"{AT}.variables.{name}"
        if value is None:
            checks.refuse(at, 'is null; give a value, or "" for an empty one')
        elif checks.text(name, at, DATA_KEY, DATA_KEY_IS):
            variables[name] = value
    return variables


@dataclass(frozen=True)
class Customization:
    """With ``problems``, it holds what could be read, so that more can be found."""

    variables: Json = field(default_factory=dict)
    variables_from: Sequence[ValueSource] = ()
    patches: Sequence[Patch] = ()
    images: Sequence[ImageRule] = ()
    pull_secrets: Sequence[str] = ()
    problems: Sequence[Problem] = ()
    # Why each of these variables must have a value, though no package declares it.
    required: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, given: Any) -> Self:
        checks = Checks()
        entries = checks.mapping(given, AT, _KEYS)

        def listed(key: str) -> list[tuple[Any, str]]:
            return list(checks.items(entries.get(key), f"{AT}.{key}"))

        variables = _variables(checks, entries.get("variables"))
        sources = value_sources(
            checks, entries.get("variables_from"), f"{AT}.variables_from"
        )
        patches = [_patch(checks, *item) for item in listed("patches")]
        images = [_image_rule(checks, *item) for item in listed("images")]
        secrets = [
            checks.text(*item, OBJECT_NAME, OBJECT_NAME_IS)
            for item in listed("image_pull_secrets")
        ]
        required = checks.mapping(entries.get(REQUIRED), f"{AT}.{REQUIRED}")
        return cls(
            variables,
            sources,
            [patch for patch in patches if patch],
            [rule for rule in images if rule.name],
            list(dict.fromkeys(filter(None, secrets))),
            checks.problems,
            {name: str(why or "") for name, why in required.items()},
        )

    def digest(self, patches: Sequence[Patch]) -> str:
        """Stands for what it does to a chart that these of its patches concern.

        Records hold it, so the same input must give the same digest in every release.
        """
        facts = [
            [[p.kind, p.name, p.namespace, p.operations] for p in patches],
            [astuple(rule) for rule in self.images],
            self.pull_secrets,
        ]
        if not any(facts):
            return ""
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
