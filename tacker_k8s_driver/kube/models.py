"""Translates manifests to the client's models and back, losing nothing.

The models drop fields that they do not know, and client 37 refuses them. So
models are built unchecked, and each carries the keys that it cannot hold.
"""

import functools
import re
from typing import Any, NamedTuple

from kubernetes import client

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref

_REST = "_keys_without_a_field"
_COLLECTION = re.compile(r"(?i:(list)\[|dict[\[(]str, )(.+)[\])]")


class _Field(NamedTuple):
    storage: str
    model: Any
    # list or dict, where the field holds several models.
    collection: type | None


def _model_named(name: str) -> Any:
    model = getattr(client, name, None)
    return model if hasattr(model, "attribute_map") else None


@functools.cache
def _fields(model: Any) -> dict[str, _Field]:
    """Map a model's JSON keys to its fields."""
    pydantic = getattr(model, "model_fields", {})
    stored_as = {f.serialization_alias or name: name for name, f in pydantic.items()}
    fields = {}
    for attribute, key in model.attribute_map.items():
        type_name, collection = model.openapi_types[attribute], None
        if match := _COLLECTION.fullmatch(type_name):
            type_name, collection = match[2], list if match[1] else dict
        # Client 36 keeps a field behind a property; Python mangles a doubled _.
        private = f"_{model.__name__}_" * attribute.startswith("_") + f"_{attribute}"
        storage = stored_as.get(key, private.replace("___", "__"))
        fields[key] = _Field(storage, _model_named(type_name), collection)
    return fields


def _build(model: Any, value: Any) -> Any:
    if model is None or not isinstance(value, dict):
        return value
    fields = _fields(model)
    held: Json = {field.storage: None for field in fields.values()}
    rest = {}
    for key, item in value.items():
        field = fields.get(key)
        if field is None or item is None:
            rest[key] = item
        elif field.collection is None:
            held[field.storage] = _build(field.model, item)
        elif field.collection is dict and isinstance(item, dict):
            held[field.storage] = {k: _build(field.model, v) for k, v in item.items()}
        elif field.collection is list and isinstance(item, list):
            held[field.storage] = [_build(field.model, entry) for entry in item]
        else:
            held[field.storage] = item
    instance = getattr(model, "model_construct", lambda: object.__new__(model))()
    vars(instance).update(held, **{_REST: rest})
    return instance


def api_prefix(ref: Ref) -> tuple[str, str]:
    """Return how the client spells a group and a version: ``Apps`` and ``V1``."""
    words = (ref.group.removesuffix(".k8s.io") or "core").split(".")
    version = ref.api_version.rpartition("/")[2]
    return "".join(word.capitalize() for word in words), version.capitalize()


class KubernetesUtils:
    @staticmethod
    def model_class(ref: Ref) -> Any:
        """Return the client's model of a kind, or None if it has none."""
        if ref.group not in kinds.BUILT_IN_GROUPS:
            return None
        group, version = api_prefix(ref)
        name = f"{version}{ref.kind}"
        return _model_named(group + name) or _model_named(name)

    @classmethod
    def to_model(cls, manifest: Json) -> Any:
        """A kind with no model stays a plain mapping."""
        return _build(cls.model_class(Ref.of(manifest)), manifest)

    @classmethod
    def to_manifest(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cls.to_manifest(item) for key, item in value.items()}
        if isinstance(value, list):
            return [cls.to_manifest(item) for item in value]
        state = getattr(value, "__dict__", {})
        if _REST not in state:
            return value
        held = {key: state[f.storage] for key, f in _fields(value.__class__).items()}
        given = {key: item for key, item in held.items() if item is not None}
        return cls.to_manifest(given) | state[_REST]
