"""Moves a CRD forward without taking from it what a stored resource may use."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from tacker_k8s_driver.model.fields import Json, dig, each, mapping_at
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.rules import comparison
from tacker_k8s_driver.rules.managers import FieldManagers

_ANY_FIELD = "x-kubernetes-preserve-unknown-fields"
_VERSION = re.compile(r"v(\d+)(?:(alpha|beta)(\d+))?")
_NAMED_AT_MOST = 3
_OF_EVERY_RESOURCE = {"apiVersion", "kind", "metadata"}

# What stored resources hold at one place of the schema; None if that is not known.
Held = list[Any] | None


def _versions(crd: Json) -> dict[str, Json]:
    return {str(v.get("name")): v for v in each(crd, "spec", "versions")}


def _schema(version: Json) -> Json:
    return mapping_at(version, "schema", "openAPIV3Schema")


def _below(held: Held, name: str) -> Held:
    if held is None:
        return None
    return [value[name] for value in held if isinstance(value, dict) and name in value]


def _members(held: Held) -> Held:
    if held is None:
        return None
    groups = (list(v.values()) if isinstance(v, dict) else v for v in held)
    return [member for group in groups if isinstance(group, list) for member in group]


def _is_open(schema: Json) -> bool:
    return bool(schema.get(_ANY_FIELD) or schema.get("additionalProperties"))


def _has_other_shape(schema: Json, other: Json) -> bool:
    """The server prunes a mapping or a list that it expects to be something else."""
    is_typed = bool(schema.get("type")) or not schema.get(_ANY_FIELD)
    has_parts = other.get("type") in ("object", "array")
    return is_typed and has_parts and schema.get("type") != other.get("type")


def _lacking_fields(path: str, schema: Json, other: Json, held: Held) -> Iterator[str]:
    if held == []:
        return
    if _has_other_shape(schema, other):
        yield f"{path} as an {other['type']}"
        return
    own = mapping_at(schema, "properties")
    if _is_open(other) and not _is_open(schema):
        keys = {key for value in held or () if isinstance(value, dict) for key in value}
        if held is None or keys - own.keys() - _OF_EVERY_RESOURCE:
            yield f"{path}.*"
    for name in mapping_at(other, "properties"):
        theirs, values = mapping_at(other, "properties", name), _below(held, name)
        if ours := mapping_at(own, name) or mapping_at(schema, "additionalProperties"):
            yield from _lacking_fields(f"{path}.{name}", ours, theirs, values)
        elif values != [] and name not in own and not _is_open(schema):
            yield f"{path}.{name}"
    for key in ("items", "additionalProperties"):
        if (ours := mapping_at(schema, key)) and (theirs := mapping_at(other, key)):
            yield from _lacking_fields(f"{path}[]", ours, theirs, _members(held))


def lacking(crd: Json, other: Json) -> list[str]:
    """Return the versions and fields that the other has, and this one has not."""
    own = _versions(crd)
    found: list[str] = []
    for name, version in _versions(other).items():
        if name in own:
            found += _lacking_fields(name, _schema(own[name]), _schema(version), None)
        else:
            found.append(name)
    return found


def storage_version(crd: Json) -> str:
    return next((name for name, v in _versions(crd).items() if v.get("storage")), "")


def is_ahead(live: KubeObject, crd: Json, previous: Sequence[Json]) -> bool:
    """Say whether somebody has applied a CRD that has all of this one, and more."""
    beyond = set(lacking(crd, live.raw)).intersection(
        *(lacking(old, live.raw) for old in previous)
    )
    is_ours = FieldManagers.of(live).field("spec").field("versions").only_us
    return bool(beyond) and not is_ours and not lacking(live.raw, crd)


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


def _with_used_fields(schema: Json, live: Json, held: Held) -> Json:
    lost = list(_lacking_fields("", schema, live, held))
    if not lost or _has_other_shape(schema, live):
        return schema
    result, fields = dict(schema), dict(mapping_at(schema, "properties"))
    for name, old in mapping_at(live, "properties").items():
        if name in fields:
            new = mapping_at(fields, name)
            fields[name] = _with_used_fields(new, old, _below(held, name))
        elif f".{name}" in lost:
            # A resource that is made now must not be given it.
            fields[name] = old if held is None else _without_default(old)
    if fields:
        result["properties"] = fields
    if ".*" in lost:
        result[_ANY_FIELD] = True
    for key in ("items", "additionalProperties"):
        if (new := mapping_at(schema, key)) and (old := mapping_at(live, key)):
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


def _successions(
    crd: Json, live: Json, resources: Sequence[KubeObject] | None
) -> Iterator[tuple[str, Json, Held]]:
    """Yield each version with a live schema whose resources it is to hold."""
    versions, present = _versions(crd), _versions(live)
    old, new = storage_version(live), storage_version(crd)
    is_converted = dig(crd, "spec", "conversion", "strategy") == "Webhook"
    held = None if resources is None else [resource.raw for resource in resources]
    for name in (name for name in versions if name in present):
        # A conversion may move a field, so only the version that was read tells.
        is_told = name == old or not is_converted or not held
        yield name, _schema(present[name]), held if is_told else None
    if old and new not in ("", old) and not is_converted:
        yield new, _schema(present[old]), held


def moved_forward(
    crd: Json, live: KubeObject, resources: Sequence[KubeObject] | None = None
) -> Json:
    """Return a manifest with what the live CRD has, and its resources may use.

    ``resources`` are all that are stored. With None, anything may be in use.
    """
    versions, present = _versions(crd), _versions(live.raw)
    if not versions:
        return crd
    stored = dig(live.raw, "status", "storedVersions") or ()
    for name in (name for name in present if name not in versions):
        if name in stored or resources is None:
            versions[name] = present[name]
    # An older version would store a resource without the fields of a newer one.
    if len(marked := [name for name, v in versions.items() if v.get("storage")]) > 1:
        storage = max(marked, key=_priority)
        versions = {n: v | {"storage": n == storage} for n, v in versions.items()}
    for name, old, held in _successions(_with(crd, versions), live.raw, resources):
        if schema := _schema(versions[name]):
            schema = _with_used_fields(schema, old, held)
            versions[name] = versions[name] | {"schema": {"openAPIV3Schema": schema}}
    if versions == _versions(crd):
        return crd
    is_alike = versions.keys() == present.keys()
    return _with(
        crd, {name: versions[name] for name in (present if is_alike else versions)}
    )


def _with(crd: Json, versions: dict[str, Json]) -> Json:
    return crd | {"spec": crd["spec"] | {"versions": list(versions.values())}}


def losses(
    crd: Json, live: KubeObject, resources: Sequence[KubeObject] | None
) -> list[str]:
    """Return what the resources would lose, as where a mapping becomes text."""
    return [
        path
        for name, old, held in _successions(crd, live.raw, resources)
        if (schema := _schema(_versions(crd)[name]))
        for path in _lacking_fields(name, schema, old, held)
    ]
