"""Applies a request's RFC 6902 patches to an object."""

import json
from collections.abc import Iterable, Iterator, Sequence

import jsonpatch
import jsonpointer

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import reader
from tacker_k8s_driver.package.customization import Patch
from tacker_k8s_driver.package.json_reader import nesting_of
from tacker_k8s_driver.rules.ownership import HELM_HOOK
from tacker_k8s_driver.settings import MIB, Settings

# Each copy can double an object. The API server takes none larger than this.
_LARGEST = 3 * MIB


def _unshared(value: Json) -> Json:
    """Copy it so that YAML aliases come apart, which ``deepcopy`` would not do."""
    return dict(json.loads(json.dumps(value)))


def _hook_marks(body: Json) -> Json:
    notes = KubeObject(body).annotations
    return {key: value for key, value in notes.items() if key.startswith(HELM_HOOK)}


def _why_failed(body: Json, operation: Json) -> str | None:
    """Apply it in place. The library's messages are not used: they quote the object."""
    try:
        jsonpatch.apply_patch(body, [_unshared(operation)], in_place=True)
    except jsonpatch.JsonPatchTestFailed:
        return "the field does not hold that value"
    except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException):
        if operation["op"] == "add":
            return "the object has no mapping or list to add it to; add that first"
        return "the object has no such field"
    if operation["op"] == "copy" and len(json.dumps(body)) > _LARGEST:
        return f"the object grows to over {_LARGEST} bytes"
    if nesting_of(body) > Settings.max_nesting:
        return f"the object is nested more than {Settings.max_nesting} deep"
    return None


def applied(patch: Patch, manifest: Manifest) -> Json:
    body = _unshared(manifest.body)
    for index, operation in enumerate(patch.operations):
        if reason := _why_failed(body, operation):
            what = f"{patch.at}.patch[{index}] ({operation['op']} {operation['path']})"
            raise DriverError(manifest.problem(f"{what} fails: {reason}"))
    if reason := reader.what_is_wrong(manifest.file, body):
        raise DriverError(manifest.problem(f"after {patch.at}, {reason}"))
    if Ref.of(body).key != manifest.ref.key:
        reason = "may not change an object's kind, name or namespace"
        raise DriverError(manifest.problem(f"{patch.at} {reason}"))
    if _hook_marks(body) != _hook_marks(manifest.body):
        reason = f"may not change the {HELM_HOOK} annotations"
        raise DriverError(manifest.problem(f"{patch.at} {reason}"))
    return body


def unmatched(patches: Iterable[Patch], refs: Sequence[Ref]) -> Iterator[Problem]:
    for patch in patches:
        if any(map(patch.matches, refs)):
            continue
        names = sorted({ref.name for ref in refs if ref.kind == patch.kind})
        hint = f"there is no {patch.kind}"
        if patch.namespace and (patch.name in names or (names and not patch.name)):
            hint = f"there is none in namespace {patch.namespace}"
        elif names:
            hint = f"of kind {patch.kind} there are {', '.join(names)}"
        yield Problem(f"matches no object; {hint}", subject=f"{patch.at}.target")
