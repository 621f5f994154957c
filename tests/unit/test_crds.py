"""What a CRD keeps when a package would take something from it."""

import pytest

from tacker_k8s_driver.model.objects import view_of
from tacker_k8s_driver.rules import crds
from tests import objects as o

TEXT = {"type": "string"}
MAP = {"type": "object", "additionalProperties": TEXT}


def fields(**properties):
    return {"type": "object", "properties": properties}


def crd(**versions):
    """The last version is the one that is stored."""
    made = o.crd("g.io")
    made["spec"]["versions"] = [
        {"name": name, "served": True, "storage": name == list(versions)[-1]}
        | {"schema": {"openAPIV3Schema": fields(spec=spec)}}
        for name, spec in versions.items()
    ]
    return made


def moved(old, new, *specs):
    live = view_of(old | {"status": {"storedVersions": [crds.storage_version(old)]}})
    resources = [view_of(o.custom("g.io", "x", spec=spec)) for spec in specs]
    result = crds.moved_forward(new, live, resources)
    return result, crds.losses(result, live, resources)


A, AB = fields(a=TEXT), fields(a=TEXT, b=TEXT)
CASES = {
    "an unused field goes": (crd(v1=AB), crd(v1=A), {"a": "x"}, crd(v1=A)),
    "a used field stays": (crd(v1=AB), crd(v1=A), {"b": "x"}, crd(v1=AB)),
    "a map's other keys stay": (
        crd(v1=MAP),
        crd(v1=A),
        {"a": "x", "z": "y"},
        crd(v1=A | {"x-kubernetes-preserve-unknown-fields": True}),
    ),
    "a map with no other keys is closed": (
        crd(v1=MAP),
        crd(v1=A),
        {"a": ""},
        crd(v1=A),
    ),
    "a new storage version holds the old one's fields": (
        crd(v1=AB),
        crd(v1=AB, v2=A),
        {"b": "x"},
        crd(v1=AB, v2=AB),
    ),
    "the way back keeps the stored version": (
        crd(v1=A, v2=AB),
        crd(v1=A),
        {"b": "x"},
        crd(v1=A, v2=AB),
    ),
    "a version that was never stored goes": (
        crd(v2=AB, v1=A),
        crd(v1=A),
        {},
        crd(v1=A),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_what_a_crd_keeps(name):
    *given, expected = CASES[name]
    assert moved(*given) == (expected, [])


def test_a_mapping_in_use_cannot_become_text():
    old, new = crd(v1=fields(peer=A)), crd(v1=fields(peer=TEXT))
    assert moved(old, new, {"peer": {"a": "x"}})[1] == ["v1.spec.peer as an object"]
    assert moved(old, new, {}) == (new, [])


def test_a_crd_with_fixed_fields_lacks_a_map():
    assert crds.lacking(crd(v1=A), crd(v1=MAP)) == ["v1.spec.*"]
    assert crds.lacking(crd(v1=MAP), crd(v1=A)) == []
