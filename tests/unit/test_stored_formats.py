"""What users have stored must open in every later release. Add cases; change none."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tacker_k8s_driver.host import rows
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import view_of
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.ownership import Healing, Owner, Record, Role
from tests import objects as o

COLUMNS = ("resource_type", "resource_name", "resource_identifier", "resource_status")
OURS = [
    (
        ("v1,Secret", "s", "u", '{"order":1,"ns":"n","release":"n/r","keep":true}'),
        Record(Ref("v1", "Secret", "n", "s"), 1, "u", release="n/r", keep=True),
    ),
    (
        (
            "apps/v1,Deployment",
            "amf",
            "u",
            '{"order":3,"ns":"core","at":"Files/a.yaml:12"}',
        ),
        Record(Ref("apps/v1", "Deployment", "core", "amf"), 3, "u", "Files/a.yaml:12"),
    ),
    (
        ("v1,Namespace/shared", "core", "u", '{"order":0,"role":"shared"}'),
        Record(Ref("v1", "Namespace", "", "core"), 0, "u", role=Role.SHARED),
    ),
    (
        (
            "v1,PersistentVolumeClaim/adopted",
            "c",
            "u",
            '{"order":0,"ns":"n","role":"adopted","heal":"keep"}',
        ),
        Record(
            Ref("v1", "PersistentVolumeClaim", "n", "c"),
            0,
            "u",
            role=Role.PREEXISTING,
            healing=Healing.KEEP,
        ),
    ),
    (
        (
            "helm.sh/v3,Release/release",
            "r",
            "",
            '{"order":0,"ns":"n","role":"release"}',
        ),
        Record(Ref("helm.sh/v3", "Release", "n", "r"), 0, role=Role.RELEASE),
    ),
    (
        ("batch/v1,Job", "h", "", '{"order":0,"ns":"n","role":"hook","release":"n/r"}'),
        Record(Ref("batch/v1", "Job", "n", "h"), 0, role=Role.HOOK, release="n/r"),
    ),
    (
        (
            "v1,Pod",
            "p",
            "u",
            '{"order":0,"ns":"n","role":"dependent","heal":"replace"}',
        ),
        Record(
            Ref("v1", "Pod", "n", "p"),
            0,
            "u",
            role=Role.DEPENDENT,
            healing=Healing.REPLACE,
        ),
    ),
]


def row(*values):
    return dict(zip(COLUMNS, values, strict=True))


@pytest.mark.parametrize(("values", "record"), OURS)
def test_our_rows(values, record):
    assert rows.from_columns(row(*values), "unused") == record
    assert rows.to_columns(record) == row(*values)


@pytest.mark.parametrize(
    ("kind", "name", "ref"),
    [
        ("apps/v1,Deployment", "a", Ref("apps/v1", "Deployment", "given", "a")),
        ("apps/v1,Deployment", "old,a", Ref("apps/v1", "Deployment", "old", "a")),
        ("v1,Namespace", "a", Ref("v1", "Namespace", "", "a")),
        ("authorization.k8s.io/v1,SubjectAccessReview", " ", None),
        ("authentication.k8s.io/v1,TokenReview", "a", None),
        ("image", "a", None),
    ],
)
@pytest.mark.parametrize("status", ["", "status"])
def test_the_built_in_drivers_rows(kind, name, ref, status):
    assert rows.from_columns(row(kind, name, "", status), "given") == (
        ref and Record(ref, None)
    )


@given(st.text(min_size=100, max_size=400))
def test_any_source_is_cut_to_fit_its_column(source):
    ref = Ref("v1", "Pod", "n" * 63, "p")
    record = Record(
        ref,
        20_000,
        "u",
        source,
        Role.DEPENDENT,
        f"{'n' * 63}/{'r' * 53}",
        Healing.REPLACE,
    )
    columns = rows.to_columns(record)
    assert len(columns["resource_status"]) <= 255
    assert source.endswith(rows.from_columns(columns, "").source)


def test_marks_on_objects():
    labels = {
        "tacker-k8s-driver/vnf-instance-id": "i",
        "tacker-k8s-driver/used-by.j": "true",
    }
    assert ownership.users(view_of(o.config_map("a", {"labels": labels}))) == {"i", "j"}


@pytest.mark.parametrize(
    ("metadata", "order", "recorded_uid", "ours"),
    [
        ({"labels": {ownership.LABEL: "i"}}, 0, "other", True),
        ({}, 0, "u", True),
        ({}, 0, "", False),
        ({}, 0, "other", False),
        ({}, None, "", True),
        ({"creationTimestamp": "2024-12-31T23:59:59Z"}, None, "", False),
        ({"labels": {ownership.LABEL: "j"}}, None, "", False),
    ],
)
def test_whose_object_a_row_names(metadata, order, recorded_uid, ours):
    obj = o.config_map(
        "a", {"uid": "u", "creationTimestamp": "2025-01-01T00:00:00Z"} | metadata
    )
    record = Record(Ref.of(obj), order, recorded_uid)
    assert Owner("i", "2025-01-01T00:00:00Z").owns(view_of(obj), record) is ours
