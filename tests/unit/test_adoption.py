"""What may be adopted, and the request's keys for that."""

import pytest

from tacker_k8s_driver.model.objects import view_of
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package.request import FILES, RELEASES, Request
from tacker_k8s_driver.rules import adoption, ownership
from tacker_k8s_driver.rules.ownership import LABEL, TACKER_LABEL, Owner
from tacker_k8s_driver.rules.redaction import LAST_APPLIED
from tests import objects as o

OF_RELEASE = {"annotations": ownership.release_annotations("n/r")}


@pytest.mark.parametrize(
    ("metadata", "release", "can_adopt"),
    [
        ({}, "", True),
        ({"labels": {LABEL: "i"}}, "", True),
        (OF_RELEASE, "n/r", True),
        (OF_RELEASE, "", False),
        (OF_RELEASE, "other/r", False),
        (OF_RELEASE | {"labels": {LABEL: "another"}}, "n/r", False),
        ({"labels": {TACKER_LABEL: "another"}}, "", False),
        ({"ownerReferences": [{"kind": "Slice", "name": "s"}]}, "", False),
        ({"deletionTimestamp": "2026-01-01T00:00:00Z"}, "", False),
    ],
)
def test_only_nobodys_object_is_adopted(metadata, release, can_adopt):
    obj = view_of(o.config_map("a", metadata))
    assert adoption.can_adopt(obj, Owner("i"), release) is can_adopt


@pytest.mark.parametrize(
    ("noted", "body"),
    [('{"metadata": {}}', {"metadata": {}}), ("{", None), ("[]", None)],
)
def test_what_kubectl_last_applied(noted, body):
    obj = view_of(o.config_map("a", {"annotations": {LAST_APPLIED: noted}}))
    assert adoption.last_applied(obj) == body


def test_the_adopted_values_lie_under_the_sites():
    entry = {"helmreleasename": "chart", "helmchartfile_path": "a.tgz"}
    entry["helmvalues_from"] = [{"secret": "site"}]
    params = {"use_helm": True, RELEASES: [entry], "adopt": True, "release_name": "old"}
    [release] = Request.parse(params).releases
    assert release.name == "old"
    assert [s.name for s in release.values_from] == ["tacker-k8s.adopted.old", "site"]
    with pytest.raises(DriverError, match="release_name: needs just one release"):
        Request.parse({FILES: ["a"], "release_name": "old"})
