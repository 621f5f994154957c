"""What users have stored must open in every later release. Add cases; change none."""

import base64
import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tacker_k8s_driver.engine import revision_records
from tacker_k8s_driver.engine.revision_records import CurrentRevision
from tacker_k8s_driver.host import rows
from tacker_k8s_driver.host.rows import Healing
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import view_of
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.ownership import Owner, Provenance, Record, Role
from tests import objects as o

COLUMNS = ("resource_type", "resource_name", "resource_identifier", "resource_status")
OURS = [
    (
        ("v1,Service", "s", "u", '{"order":2,"ns":"n","found":true}'),
        Record(Ref("v1", "Service", "n", "s"), 2, "u", provenance=Provenance.ADOPTED),
    ),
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
        Record(
            Ref("batch/v1", "Job", "n", "h"),
            0,
            role=Role.HOOK,
            release="n/r",
            provenance=Provenance.HELM,
        ),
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
        ),
    ),
    (
        ("v1,Service", "s", "u", '{"order":null,"ns":"n"}'),
        Record(
            Ref("v1", "Service", "n", "s"),
            4,
            "u",
            provenance=Provenance.BUILT_IN_DRIVER,
        ),
    ),
    (
        ("v1,Secret", "s", "u", '{"order":2,"ns":"n","taken":true}'),
        Record(
            Ref("v1", "Secret", "n", "s"),
            2,
            "u",
            provenance=Provenance.EARLIER_INSTANCE,
        ),
    ),
    (
        ("v1,Secret", "s", "", '{"order":0,"ns":"n","revision":true,"at":"ab12"}'),
        Record(Ref("v1", "Secret", "n", "s"), 0, "", "ab12", Role.REVISION),
    ),
]


def row(*values):
    return dict(zip(COLUMNS, values, strict=True))


@pytest.mark.parametrize(("values", "record"), OURS)
def test_our_rows(values, record):
    healing = Healing(json.loads(values[-1]).get("heal", ""))
    assert rows.from_columns(row(*values), "unused") == (record, healing)
    assert rows.to_columns(record, healing) == row(*values)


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
    decoded = rows.from_columns(row(kind, name, "", status), "given")
    assert (decoded and (decoded[0].ref, decoded[0].provenance)) == (
        ref and (ref, Provenance.BUILT_IN_DRIVER)
    )


TAKEN = Provenance.EARLIER_INSTANCE


@pytest.mark.parametrize(
    ("wave", "fields", "healing"),
    [
        (20_000, {"role": Role.DEPENDENT}, Healing.REPLACE),
        (20_000, {"provenance": TAKEN, "keep": True}, Healing.KEEP),
        (0, {"provenance": TAKEN, "role": Role.HOOK}, Healing.KEEP),
    ],
)
@given(st.text(min_size=100, max_size=400))
def test_any_source_is_cut_to_fit_its_column(wave, fields, healing, source):
    ref, release = Ref("v1", "Pod", "n" * 63, "p"), f"{'n' * 63}/{'r' * 53}"
    record = Record(ref, wave, "u", source, release=release, **fields)
    columns = rows.to_columns(record, healing)
    assert len(columns["resource_status"]) <= 255
    assert source.endswith(rows.from_columns(columns, "")[0].source)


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
    stored = row("v1,ConfigMap", "a", recorded_uid, json.dumps({"order": order}))
    record, _ = rows.from_columns(stored, "")
    assert Owner("i", "2025-01-01T00:00:00Z").owns(view_of(obj), record) is ours


RECORD_OF_FORMAT_3 = """{
  "format": 3,
  "revision": {
    "revision": 2, "vnfdId": "new", "variables": ["PW"],
    "stages": [
      {"objects": [{"body": {"kind": "Pod"}, "file": "a.yaml", "line": 4, "wave": 1}]},
      {"objects": [], "crdsOf": "n/db"},
      {"release": "n/db", "countPaths": ["replicas"], "customized": true,
       "generated": {"/Secret/n/s": ["password"]}}
    ],
    "scaling": {"apps/Deployment/n/a": {"initial": 1, "steps": {"web": 2}}},
    "siteValues": [
      {"kind": "Secret", "namespace": "n", "name": "site", "key": "PW", "digest": "ab"}
    ],
    "passwords": {"/Secret/n/s": {"password": "cHc="}},
    "claims": {"/PersistentVolumeClaim/n/c": "u"},
    "hasRun": ["batch/Job/n/j"], "hasEdits": ["/ConfigMap/n/c"],
    "retired": {"/Secret/n/old": {"body": {}, "revision": 1}}
  },
  "restorePoint": {
    "revision": {"revision": 1, "vnfdId": "old", "partial": true, "doubtful": true},
    "releases": {"db": 7}, "bodies": {"/Secret/n/s": {"data": {}}},
    "seen": ["/Secret/n/s"], "drifted": ["/Secret/n/s"], "notReady": ["/Pod/n/p"],
    "missing": ["/Pod/n/q"], "oneTime": {"batch/Job/n/j": "u"}
  }
}"""


def test_a_record_of_format_3():
    packed = gzip.compress(RECORD_OF_FORMAT_3.encode())
    labels = {"tacker-k8s-driver/record": "5", "tacker-k8s-driver/state": "pending"}
    parts = [
        o.config_map(f"tacker-k8s.i.5.{number}", {"labels": labels})
        | {"kind": "Secret", "data": {"part": base64.b64encode(part).decode()}}
        for number, part in ((2, packed[99:]), (1, packed[:99]))
    ]
    current = CurrentRevision(1, "old")
    [record] = revision_records.of_secrets(list(map(view_of, parts)), current).pending
    new, point = record.revision, record.restore_point
    files, crds, release = new.stages
    [pod], [value] = files.objects, new.site_values
    secret, job = Key("", "Secret", "n", "s"), Key("batch", "Job", "n", "j")
    assert (new.number, new.vnfd_id, list(new.variables)) == (2, "new", ["PW"])
    assert (pod.body, pod.file, pod.line, pod.wave) == ({"kind": "Pod"}, "a.yaml", 4, 1)
    assert crds.crds_of == release.release == Ref("helm.sh/v3", "Release", "n", "db")
    assert (list(release.count_paths), release.is_customized) == (["replicas"], True)
    assert new.passwords == {secret: {"password": "cHc="}}
    assert point.revision.is_doubtful
    assert release.generated == {secret: ["password"]}
    assert [(key.name, rule["initial"]) for key, rule in new.scaling.items()] == [
        ("a", 1)
    ]
    assert (value.ref.name, value.key, value.digest) == ("site", "PW", "ab")
    assert (list(new.claims.values()), new.has_run) == (["u"], {job})
    assert [key.name for key in (*new.has_edits, *new.retired)] == ["c", "old"]
    assert (point.revision.is_partial, point.releases) == (True, {"db": 7})
    assert point.bodies.keys() == point.seen == point.drifted == {secret}
    assert [key.name for key in (*point.not_ready, *point.missing)] == ["p", "q"]
    assert point.one_time == {job: "u"}


def built_in_entry(namespace, name="a"):
    kind = {"apiVersion": "v1", "kind": "Pod", "status": "Create_complete"}
    return str({"namespace": namespace, "name": name} | kind)


@pytest.mark.parametrize(
    ("entries", "namespace"),
    [
        ([built_in_entry("core"), built_in_entry("other")], "core"),
        ([built_in_entry(""), built_in_entry(None), built_in_entry("core")], "core"),
        ([built_in_entry("", "a;b"), built_in_entry("core")], "core"),
        ([built_in_entry(""), built_in_entry("")[:20]], None),
        (["Pod core/a", "and 2 more"], None),
        (["(being instantiated)"], None),
        ([], None),
    ],
)
def test_the_namespace_in_an_instance_id(entries, namespace):
    assert rows.namespace_in_instance_id(";".join(entries)) == namespace
