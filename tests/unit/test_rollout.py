"""The order of a rollout, when it stops, and what it sends."""

import threading
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tacker_k8s_driver.fleet import exporting, file, order, params
from tacker_k8s_driver.fleet.file import Strategy
from tacker_k8s_driver.fleet.marks import Marks
from tacker_k8s_driver.fleet.rollout import Outcome, Rollout, at_once
from tacker_k8s_driver.package import yaml_writer
from tacker_k8s_driver.package.defaults import Defaults
from tacker_k8s_driver.package.request import FILES, RELEASES
from tacker_k8s_driver.rules import comparison
from tacker_k8s_driver.sources.editing import PINNED

NAMES = st.sampled_from("abcdef")


@given(st.dictionaries(NAMES, st.sets(NAMES, max_size=2)))
def test_what_is_needed_comes_first_unless_there_is_a_cycle(needs):
    ordered = order.needed_first(needs)
    assert sorted(ordered) == sorted(needs)
    if cycle := order.cycle_in(needs):
        assert cycle[0] == cycle[-1]
        assert all(cycle[n + 1] in needs[name] for n, name in enumerate(cycle[:-1]))
    else:
        for place, name in enumerate(ordered):
            assert not needs[name] & set(ordered[place:])


@pytest.mark.parametrize(
    ("waves", "expected"),
    [
        ([], [["a1", "b1", "a2"]]),
        ([["a2"], ["a*"]], [["a2"], ["a1"], ["b1"]]),
        ([["*1", "a2"], ["b1"]], [["a1", "b1", "a2"], []]),
    ],
)
def test_waves(waves, expected):
    assert order.in_waves(["a1", "b1", "a2"], waves) == expected


_OF_CHANGE = {"+": "changed", "~": "changed", "!": "restored", "?": "passed over"}
_OF_CHANGE["-"] = "unchanged"


@dataclass
class Site:
    """Its name ends in its fate: + changes, ! fails, ? is silent, ~ fails its soak.

    With = or % it has nothing to do, and with % it has not soaked. With - it has left.
    """

    name: str
    log: list

    def __post_init__(self):
        self.has_left = self.name[-1] == "-"
        self.has_work = self.name[-1] not in "=%"
        self.outcome = Outcome.NOT_REACHED if self.has_work else Outcome.UNCHANGED

    def change(self):
        self.log.append(self.name[0])
        self.outcome = Outcome(_OF_CHANGE[self.name[-1]])

    def seconds_to_soak(self):
        return None if self.name[-1] == "=" else 0

    def check_soak(self):
        self.log.append(f"soak-{self.name[0]}")
        if self.name[-1] == "~":
            self.outcome = Outcome.RESTORED

    def prune(self):
        self.log.append(f"prune-{self.name[0]}")


@pytest.mark.parametrize(
    ("waves", "strategy", "log", "stopped"),
    [
        ("a+ | b+ c=", {}, "a prune-a b prune-b prune-c", ""),
        ("a! b+ | c+", {}, "a", "1 site has failed, and max_failed is 0"),
        ("a! b+ | c! d+", {"max_failed": 1}, "a b prune-b c", "2 sites have failed"),
        ("a? b+ | c+", {}, "a b prune-b c prune-c", ""),
        ("a? | b+", {}, "a", "no site of wave 1 has succeeded"),
        ("a! | b+", {"max_failed": 5}, "a", "no site of wave 1 has succeeded"),
        (" | b+", {}, "b prune-b", ""),
        ("a+ | b+", {"soak": 1}, "a soak-a prune-a b soak-b prune-b", ""),
        ("a~ b~ | c+", {"soak": 1}, "a b soak-a soak-b", "2 sites have failed"),
        ("a% b= | c?", {"soak": 1}, "soak-a prune-a prune-b c", "no site of wave 2"),
        ("a% | b%", {"soak": 1}, "soak-a prune-a soak-b prune-b", ""),
        ("a+ | b-", {}, "a prune-a b prune-b", ""),
        ("a+ b? | c-", {}, "a b prune-a", "a site is pruned only once all others"),
    ],
)
def test_a_rollout(waves, strategy, log, stopped):
    seen = []
    sites = [[Site(name, seen) for name in wave.split()] for wave in waves.split("|")]
    reason = Rollout(sites, Strategy(parallel=1, **strategy)).run()
    assert " ".join(seen) == log
    assert reason.startswith(stopped) and bool(reason) == bool(stopped)


def test_an_interrupted_soak_begins_nothing():
    seen, interrupted = [], threading.Event()
    waves = [[Site("a+", seen)], [Site("b+", seen)]]
    rollout = Rollout(
        waves, Strategy(soak=1), interrupted, lambda *_: interrupted.set()
    )
    assert (rollout.run(), seen) == ("it was interrupted", ["a"])


def test_so_many_at_once_and_no_more():
    together, threads = threading.Barrier(3, timeout=30), set()

    def task(_):
        threads.add(threading.get_ident())
        together.wait()

    at_once(task, range(9), 3)
    assert len(threads) == 3
    with pytest.raises(ZeroDivisionError):
        at_once(lambda number: 1 / number, [1, 0], 2)


TREES = st.recursive(
    st.integers(0, 1) | st.lists(st.none() | st.booleans(), max_size=2),
    lambda inner: st.dictionaries(st.sampled_from(["a", "b", FILES]), inner),
    max_leaves=6,
)
PARAMS = st.dictionaries(st.sampled_from(["a", "b", FILES]), TREES)


@given(PARAMS, PARAMS)
def test_a_patch_leaves_just_what_is_wanted(wanted, present):
    patch = params.patch_to(wanted, present)
    moved = {k: v for k, v in present.items() if k != FILES} | {"use_helm": True}
    for start in (present, moved):
        assert comparison.same(comparison.patched(start, patch), wanted)


CHART = Defaults(
    {"use_helm": True, RELEASES: [{"helmreleasename": "a", "helmchartfile_path": "a"}]}
)


def release(**keys):
    return {RELEASES: [{"helmreleasename": "a", **keys}]}


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ({}, CHART.params | {PINNED: {"variables": ["A"]}}, True),
        ({}, release(helmvalues={}) | {"customize": {"variables": {}}}, True),
        ({}, {"customize": {"required_variables": {"A": "a file uses it"}}}, True),
        (release(helmvalues={"a": None}), release(helmvalues={"a": ""}), False),
        (release(helmvalues={"a": {}}), release(helmvalues={}), False),
        (release(helmvalues={"a": 1}), release(helmvalues={"a": True}), False),
        ({}, {"failure_grace": 0}, False),
    ],
)
def test_how_parameters_were_given_is_no_difference(one, other, is_same):
    both = (params.effective(given, CHART) for given in (one, other))
    assert comparison.same(*both) is is_same


@pytest.mark.parametrize(
    ("stored", "keys"),
    [
        (CHART.params | {"namespace": "n"}, {"namespace": "n"}),
        (
            release(helmvalues={"a": None}, helmvalues_from=[{"secret": "s"}]),
            {"values": [{"a": None}], "values_from": ["secret/s"]},
        ),
        ({"customize": {"variables": {"MNC": "01"}}}, {"vars": {"MNC": "01"}}),
        ({"customize": {"variables": {"PORT": 80}}}, None),
        (release(helmvalues={"password": "not for a file"}), None),
        (release(helmparameter=["a=1"]), None),
    ],
)
def test_an_export_uses_the_files_keys_where_they_say_the_same(stored, keys):
    as_request = {"request": {"additionalParams": stored}}
    assert exporting.keys_for(stored, CHART, None) == (keys or as_request)


EXISTING = st.lists(
    st.builds(
        exporting.Existing,
        st.sampled_from(["a-web", "a-db", "b-web", "web", "01", "ü b"]),
        st.sampled_from(["a", "b", "a b", "01"]),
        st.none(),
        st.fixed_dictionaries(
            {"package": NAMES},
            optional={
                "namespace": NAMES,
                "vars": st.dictionaries(NAMES, st.just("01")),
            },
        ),
    ),
    min_size=1,
    unique_by=lambda one: one.name,
)


@given(EXISTING)
def test_an_export_reads_back_as_its_instances(existing):
    text = yaml_writer.dump_all([exporting.document_of("f", existing)])
    fleet = file.parse(Path("f.yaml"), text.encode())
    assert fleet.problems == []
    assert {e.name: e.keys | {"name": None} for e in fleet.entries} == {
        one.name: one.keys | {"vim": one.vim, "name": None} for one in existing
    }


def test_the_stored_marks():
    metadata = {
        "tacker-k8s-driver/fleet": "f",
        "tacker-k8s-driver/site": "s",
        "tacker-k8s-driver/cnf": "core",
        "tacker-k8s-driver/needs": "db,multus",
    }
    core = Marks.of({"metadata": metadata})
    assert core.as_metadata() == metadata
    assert Marks("f", "s", "db").is_needed_by(core)
    assert not Marks("f", "t", "db").is_needed_by(core)
    assert Marks.of({"metadata": {"namespace": "a"}}) is None
