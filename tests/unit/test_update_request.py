"""What a heal request asks for, and the revisions that updates store."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.rules import revisions
from tacker_k8s_driver.rules.revisions import InstanceRevision


def heal(**params):
    return {"additionalParams": params}


@pytest.mark.parametrize(
    "body",
    [
        {},
        {
            "vnfcInstanceId": ["a"],
            "cause": "an update went wrong",
            "additionalParams": None,
        },
        heal(ready_timeout=5, master_node={"ip": "x"}, all=True),
        {"healScript": "x"},
    ],
)
def test_a_plain_heal_is_no_update(body):
    assert Update.of_heal(body) is None


@pytest.mark.parametrize(
    ("given_", "expected"),
    [
        ({}, Update(problems=[])),
        ({"vnfdId": "v", "params": {"a": None}}, Update("v", {"a": None}, problems=[])),
        (
            {"revision": "3", "on_failure": "keep", "replace": "True"},
            Update(None, {}, 3, restores=False, replaces=True, problems=[]),
        ),
    ],
)
def test_an_update_is_read(given_, expected):
    assert Update.of_heal(heal(update=given_)) == expected


@pytest.mark.parametrize(
    ("body", "subjects"),
    [
        (heal(Update={}), ["additionalParams.Update"]),
        (heal(updates={}), ["additionalParams.updates"]),
        (heal(upgrade={}), ["additionalParams.upgrade"]),
        (heal(change={"vnfdId": "v"}), ["additionalParams.change"]),
        (heal(revision=1), ["additionalParams.revision"]),
        ({"update": {}}, ["update"]),
        ({"vnfdid": "v"}, ["vnfdid"]),
        ({"additionalParam": {"update": {}}}, ["additionalParam"]),
        (heal(update={}) | {"anything": 1}, ["anything"]),
        (heal(update=None), ["additionalParams.update"]),
        (heal(update={"vnfdId": None}), ["additionalParams.update.vnfdId"]),
        (
            heal(update={"revision": 1, "vnfdId": "v"}),
            ["additionalParams.update.revision"],
        ),
        (
            heal(
                update={"vnfd": "v", "params": [], "revision": True, "replace": "yes"}
            ),
            [
                f"additionalParams.update.{key}"
                for key in ("vnfd", "params", "revision", "replace")
            ],
        ),
    ],
)
def test_what_only_seems_an_update_is_refused(body, subjects):
    assert [problem.subject for problem in Update.of_heal(body).problems] == subjects


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(
                ["vnfdId", "params", "revision", "on_failure", "replace", "x"]
            ),
            inner,
        )
    ),
    max_leaves=6,
)


@given(JSON)
def test_whatever_update_holds_it_never_runs_as_a_heal(value):
    assert Update.of_heal(heal(update=value)) is not None


STORED = {
    "namespace": "core",
    "tacker-k8s-driver/revisions": [
        {
            "revision": 4,
            "vnfdId": "v",
            "softwareVersion": "1.2",
            "time": "2026-01-01T00:00:00Z",
            "operationId": "o",
            "params": {"namespace": "core"},
            "chartVersions": {"amf": "1.0.0"},
        }
    ],
}
FOURTH = InstanceRevision(
    4, "v", {"namespace": "core"}, "1.2", "2026-01-01T00:00:00Z", "o", {"amf": "1.0.0"}
)


def test_the_stored_format_of_revisions():
    assert revisions.history(
        STORED, InstanceRevision(1, "v", {"namespace": "core"})
    ) == [FOURTH]
    assert revisions.to_stored([FOURTH]) == STORED


def test_a_package_that_modify_has_set_is_a_further_revision():
    found = revisions.history(
        STORED, InstanceRevision(1, "other", {"namespace": "core"})
    )
    assert [(one.number, one.vnfd_id) for one in found] == [(4, "v"), (5, "other")]
