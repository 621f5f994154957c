"""How edits change an instance's parameters, and what they leave alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tacker_k8s_driver.cli import named_values
from tacker_k8s_driver.client.history import as_shown, with_nulls
from tacker_k8s_driver.helm import values
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package.checks import Checks
from tacker_k8s_driver.package.defaults import Defaults
from tacker_k8s_driver.package.edits import KEYS, Edits
from tacker_k8s_driver.package.request import FILES, RELEASES
from tacker_k8s_driver.sources import editing

NAME = "helmreleasename"
CHARTS = Defaults(
    {"use_helm": True, RELEASES: [{NAME: n, "helmchartfile_path": n} for n in "ab"]}
)


def after(*steps, first=None, defaults=CHARTS):
    params = first or {}
    for step in steps:
        params = editing.edited(params, Edits(**step), defaults)
    return params


def chart_values(params, index=0):
    release = CHARTS.under(params)[RELEASES][index]
    return values.parse(editing.settings_of(release), release.get("helmvalues"))


def file(**tree):
    return {"helmvalues_file": tree}


def setting(*entries):
    return {"helmparameter": entries}


def request(name="a", **keys):
    return {"request": {RELEASES: [{NAME: name, **keys}]}}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([file(x={"y": 1, "z": 2}), file(x={"y": 1})], {"x": {"y": 1}}),
        ([file(x=1), file()], {}),
        ([setting("x.z=2"), file(x={"y": 1})], {"x": {"y": 1, "z": 2}}),
        ([setting("x=2"), file(x=1)], {"x": 1}),
        ([setting("x=2"), file(x=1), file()], {}),
        ([file(x=1) | setting("x=2")], {"x": 2}),
        ([request(helmvalues={"x": {"y": 1}}), file(z=1), file()], {"x": {"y": 1}}),
        ([request(helmvalues={"x": 1}), file(x=2), file()], {}),
        ([setting("x=1", "y=1"), request(helmvalues={"x": None})], {"x": None, "y": 1}),
        ([setting("x=1"), request(helmparameter="y=2")], {"x": 1, "y": 2}),
        ([setting("x=1"), request(helmparameter=None)], {}),
        (
            [file(x={"y": 1}, z=1) | setting("x.w=1,v=2"), {"unset": ["x"]}],
            {"z": 1, "v": 2},
        ),
        ([file(x={"y.z": 1}), {"unset": [r"x.y\.z"]}], {}),
        ([file(x=[1, 2]), {"unset": ["x[0]"]}], {"x": [2]}),
    ],
)
def test_which_chart_values_hold(steps, expected):
    assert chart_values(after(*steps)) == expected


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (
            [
                {"variables_file": {"A": {"x": 1, "y": 2}, "B": 1}},
                {"variables_file": {"A": {"x": None}}},
            ],
            {"A": {"x": None}},
        ),
        ([{"variables": {"A": 1}}, {"variables_file": {"B": 2}}], {"A": 1, "B": 2}),
        (
            [
                {"variables": {"A": 1}},
                {"variables_file": {"A": 2}},
                {"variables_file": {}},
            ],
            {},
        ),
        (
            [
                {"request": {"customize": {"variables": {"A": 1}}}},
                {"variables_file": {}},
            ],
            {"A": 1},
        ),
        ([{"variables": {"A.b": 1, "C": 2}}, {"unset": ["A.b"]}], {"C": 2}),
    ],
)
def test_which_variables_hold(steps, expected):
    assert editing.variables_of(after(*steps, defaults=Defaults())) == expected


def test_values_of_unknown_origin_count_as_a_files_and_their_loss_is_named():
    release = {NAME: "a", "helmvalues": {"x": {"y": 1}}, "helmparameter": ["z=1"]}
    old = {"customize": {"variables": {"A": 1}}, RELEASES: [release]}
    new = after(file(x={}) | {"variables_file": {}}, first=old)
    assert chart_values(new) == {"x": {}, "z": 1}
    assert named_values.dropped(old, new) == ["variable A", "value x.y of a"]


def test_the_stored_format_of_pins():
    first = {
        "customize": {"variables": {"A": 1}},
        **request(helmvalues={"x": {"y": 1}})["request"],
    }
    stored = editing.first_params(first, Edits(variables_file={"B": 2}), CHARTS)
    assert stored["tacker-k8s-driver/pinned"] == {
        "variables": ["A"],
        "helmvalues": {"a": [["x", "y"]]},
    }


def test_a_request_leaves_a_releases_other_keys_and_the_other_releases():
    old = after(file(x=1) | setting("y=2"))
    added = {"helmvalues_from": [{"secret": "s"}]}
    new = after(request(**added), request("far", exthelmchart=True), first=old)
    a, b = old[RELEASES]
    assert new[RELEASES] == [a | added, b, {NAME: "far", "exthelmchart": True}]
    assert named_values.dropped(old, new) == []
    assert after({"unset": ["release/far", "secret/s:values.yaml"]}, first=new) == old


def test_what_a_package_lists_is_added_to_and_can_be_taken_away():
    release = {NAME: "a", "helmparameter": ["x=1"]}
    site = {"variables_from": [{"config_map": "own"}]}
    listed = {FILES: ["a.yaml"], "use_helm": True, RELEASES: [release]}
    defaults = Defaults(listed | {"customize": site})
    step = setting("y=2") | {"variables_from": [{"secret": "s"}]}
    params = after(step, defaults=defaults)
    assert params[RELEASES][0]["helmparameter"] == ["x=1", "y=2"]
    assert len(params["customize"]["variables_from"]) == 2
    unset = {"unset": ["secret/s", "configmap/own"]}
    assert after(unset, first=params, defaults=defaults)["customize"] == {
        "variables_from": []
    }


@pytest.mark.parametrize(
    "name", ["y", "x.y", "x[0]", "secret/s", "release/c", "[", "a b"]
)
def test_unsetting_what_is_not_there_is_refused(name):
    with pytest.raises(DriverError, match="has no such"):
        after(file(x=1), {"unset": [name]})


def test_a_source_that_nothing_would_read_is_refused():
    with pytest.raises(DriverError, match="a chart takes --values-from"):
        after({"variables_from": [{"secret": "s"}]})
    with pytest.raises(DriverError, match="need a chart"):
        after({"helmvalues_from": [{"secret": "s"}]}, defaults=Defaults())


def test_a_null_is_restored_from_the_last_file_of_values():
    first = {RELEASES: [{NAME: "a", "helmvalues": {"x": None, "y": ""}}]}
    edits = Edits(helmvalues_file={"x": "", "y": None})
    stored = editing.edited(first, edits, CHARTS)
    assert with_nulls(as_shown(stored), [edits.as_params(), first]) == stored


KEY = st.sampled_from("xyz")
TREE = st.dictionaries(
    KEY,
    st.recursive(
        st.none() | st.integers(0, 2) | st.lists(st.integers(0, 2), max_size=2),
        lambda inner: st.dictionaries(KEY, inner, min_size=1),
        max_leaves=4,
    ),
)
SETTING = st.builds(
    "{}={}".format,
    st.lists(KEY, min_size=1, max_size=2).map(".".join),
    st.integers(1, 3),
)
STEP = st.fixed_dictionaries(
    {},
    optional={
        "helmvalues_file": TREE,
        "helmparameter": st.lists(SETTING, max_size=2),
        "variables_file": st.dictionaries(KEY, st.integers(0, 2)),
        "variables": st.dictionaries(KEY, st.integers(0, 2)),
    },
)


@given(st.lists(STEP, min_size=1, max_size=4))
def test_the_same_edits_again_change_nothing(steps):
    assert after(*steps, steps[-1]) == after(*steps)


@given(st.lists(TREE, min_size=1, max_size=4), st.lists(SETTING, max_size=1))
def test_the_last_file_is_the_whole_truth(files, others):
    apart = [f"other.{entry}" for entry in others]
    params = after(setting(*apart), *(file(**tree) for tree in files))
    assert chart_values(params, 1) == values.parse(apart, files[-1])


WORDS = [*KEYS, NAME, RELEASES, FILES, "helmvalues", "customize", editing.PINNED]
ANYTHING = st.recursive(
    st.sampled_from([None, True, 1, "", "a", "x=1", "secret/a"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(st.dictionaries(st.sampled_from(KEYS), ANYTHING, max_size=3))
def test_any_edits_are_applied_or_refused_and_keep_other_parameters(written):
    edits = Edits.parse(Checks(), written, "edits")
    assert Edits.parse(Checks(), edits.as_json(), "edits") == edits
    try:
        params = editing.edited({"namespace": "core"}, edits, CHARTS)
    except DriverError as error:
        assert error.problems
    else:
        assert params["namespace"] == "core"
