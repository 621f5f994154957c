"""Moves a CRD forward without taking from it what a stored resource may use."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from tacker_k8s_driver.model.fields import Json, dig, each
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.rules import comparison

_ANY_FIELD = "x-kubernetes-preserve-unknown-fields"
_VERSION = re.compile(r"v(\d+)(?:(alpha|beta)(\d+))?")
_NAMED_AT_MOST = 3

# What stored resources hold at one place of the schema; None if that is not known.
Held = list[Any] | None


def _versions(crd: Json) -> dict[str, Json]:
    return {str(v.get("name")): v for v in each(crd, "spec", "versions")}


def _mapping(value: Any, *keys: str) -> Json:
    found = dig(value, *keys)
    return found if isinstance(found, dict) else {}


def _schema(version: Json) -> Json:
    return _mapping(version, "schema", "openAPIV3Schema")


def _lacking_fields(path: str, schema: Json, other: Json) -> Iterator[str]:
    if schema.get("type") != other.get("type"):
        return
    if other.get(_ANY_FIELD) and not schema.get(_ANY_FIELD):
        yield f"{path}.*"
    own = _mapping(schema, "properties")
    for name in _mapping(other, "properties"):
        if name in own:
            below = (_mapping(one, "properties", name) for one in (schema, other))
            yield from _lacking_fields(f"{path}.{name}", *below)
        elif not (schema.get(_ANY_FIELD) or schema.get("additionalProperties")):
            yield f"{path}.{name}"
    for key in ("items", "additionalProperties"):
        if (own := _mapping(schema, key)) and (others := _mapping(other, key)):
            yield from _lacking_fields(f"{path}[]", own, others)


def lacking(crd: Json, other: Json) -> list[str]:
    """Return the versions and fields that the other has, and this one has not."""
    own = _versions(crd)
    found: list[str] = []
    for name, version in _versions(other).items():
        if name in own:
            found += _lacking_fields(name, _schema(own[name]), _schema(version))
        else:
            found.append(name)
    return found


def named(paths: Sequence[str]) -> str:
    more = len(paths) - _NAMED_AT_MOST
    return ", ".join(paths[:_NAMED_AT_MOST]) + f" and {more} more" * (more > 0)


def _undescribed(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_undescribed, value))
    if not isinstance(value, dict):
        return value
    return {
        key: _undescribed(item)
        for key, item in value.items()
        if not (key == "description" and isinstance(item, str))
    }


def has_other_versions(crd: Json, live: Json) -> bool:
    """A description changes nothing for a resource."""
    written, stored = (_undescribed(_versions(one)) for one in (crd, live))
    return not comparison.may_be_stored_as(written, stored)


def _below(held: Held, name: str) -> Held:
    if held is None:
        return None
    return [value[name] for value in held if isinstance(value, dict) and name in value]


def _members(held: Held) -> Held:
    if held is None:
        return None
    groups = (list(v.values()) if isinstance(v, dict) else v for v in held)
    return [member for group in groups if isinstance(group, list) for member in group]


def _with_used_fields(schema: Json, live: Json, held: Held) -> Json:
    if not any(_lacking_fields("", schema, live)) or held == []:
        return schema
    result, fields = dict(schema), dict(_mapping(schema, "properties"))
    is_open = schema.get(_ANY_FIELD) or schema.get("additionalProperties")
    for name, old in _mapping(live, "properties").items():
        if name in fields:
            new = _mapping(fields, name)
            fields[name] = _with_used_fields(new, old, _below(held, name))
        elif _below(held, name) != [] and not is_open:
            # A resource that is made now must not be given it.
            fields[name] = old if held is None else _without_default(old)
    if fields:
        result["properties"] = fields
    if live.get(_ANY_FIELD) and not is_open:
        result[_ANY_FIELD] = True
    for key in ("items", "additionalProperties"):
        if (new := _mapping(schema, key)) and (old := _mapping(live, key)):
            result[key] = _with_used_fields(new, old, _members(held))
    return result


def _without_default(schema: Json) -> Json:
    return {key: value for key, value in schema.items() if key != "default"}


def _priority(version: str) -> tuple[int, int, int]:
    """As Kubernetes sorts versions: v2, v1, v1beta2, v1beta1, v1alpha1."""
    if not (match := _VERSION.fullmatch(version)):
        return (-1, 0, 0)
    stage = ("alpha", "beta", None).index(match[2])
    return (stage, int(match[1]), int(match[3] or 0))


def moved_forward(
    crd: Json, live: KubeObject, resources: Sequence[KubeObject] | None = None
) -> Json:
    """Return a manifest with what the live CRD has, and its resources may use.

    ``resources`` are all that are stored. With None, anything may be in use.
    """
    versions, present = _versions(crd), _versions(live.raw)
    if not (versions and lacking(crd, live.raw)):
        return crd
    stored = dig(live.raw, "status", "storedVersions") or ()
    for name, old in present.items():
        if name not in versions:
            if name in stored or resources is None:
                versions[name] = old
        elif schema := _schema(versions[name]):
            # A conversion may move a field, so only the version that was read tells.
            suffix, held = f"/{name}", None
            if resources is not None and all(
                r.ref.api_version.endswith(suffix) for r in resources
            ):
                held = [resource.raw for resource in resources]
            schema = _with_used_fields(schema, _schema(old), held)
            versions[name] = versions[name] | {"schema": {"openAPIV3Schema": schema}}
    # An older version would store a resource without the fields of a newer one.
    if marked := [name for name, version in versions.items() if version.get("storage")]:
        storage = max(marked, key=_priority)
        versions = {n: v | {"storage": n == storage} for n, v in versions.items()}
    order = list(present) if versions.keys() == present.keys() else list(versions)
    return crd | {"spec": crd["spec"] | {"versions": [versions[n] for n in order]}}
