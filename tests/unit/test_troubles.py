"""What follows from a series of checks, and how their result is stored."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tacker_k8s_driver.host.unattended import results
from tacker_k8s_driver.host.unattended.troubles import (
    CLUSTER,
    REPAIRED_TOO_OFTEN,
    CheckHistory,
    Finding,
)
from tacker_k8s_driver.model.check_result import CheckResult
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.operations.status import ObjectStatus

INTERVAL = 300
NAME = "Service n/s"


def entry(state, name="s", **more):
    return ObjectStatus(Ref("v1", "Service", "n", name), state, **more)


def finding(number, state):
    if state == "silent":
        return Finding(
            number * INTERVAL, None, {CLUSTER: "no answer"}, repairs_drift=True
        )
    return Finding(number * INTERVAL, [entry(state)], repairs_drift=True)


def run(states):
    """Return the last history, and the rounds in which there was a repair."""
    history, repaired = CheckHistory(), []
    for number, state in enumerate(states):
        seen = finding(number, state)
        history = history.after(seen, was_operated=number - 1 in repaired)
        if names := history.to_repair(seen):
            repaired.append(number)
            history = history.after_repair(names, seen.time, "")
        history = CheckHistory.of(json.loads(json.dumps(history.to_stored())))
    return history, repaired


@pytest.mark.parametrize(
    ("states", "repaired"),
    [
        (["missing"], []),
        (["missing", "missing"], [1]),
        (["changed", "missing"], [1]),
        (["missing", "ready", "missing"], []),
        (["missing", "silent", "missing"], []),
        (["not ready"] * 3, []),
        (["changed"] * 100, [1, 3, 5]),
        (["changed"] * 20 + ["silent"] + ["changed"] * 3, [1, 3, 5]),
        (["changed"] * 20 + ["ready"] + ["changed"] * 2, [1, 3, 5, 22]),
        ((["changed"] * 2 + ["ready"] * 5) * 5, [1, 8, 15, 22, 29]),
    ],
)
def test_when_drift_is_repaired(states, repaired):
    assert run(states)[1] == repaired


def test_a_fight_is_reported():
    assert run(["changed"] * 8)[0].why_left(entry("changed")) == REPAIRED_TOO_OFTEN


def test_an_object_whose_repair_fails_holds_up_no_other():
    history, tried = CheckHistory(), []
    objects = {f"Service n/{name}": entry("missing", name) for name in ("s", "s2")}
    for number in range(12):
        seen = Finding(number * INTERVAL, list(objects.values()), repairs_drift=True)
        history = history.after(seen)
        if names := history.to_repair(seen):
            tried.append(names)
            error = f"refused\n1.yaml:1 {NAME}: its port is taken" * (NAME in names)
            history = history.without_drift_of(names).after_repair(
                names, seen.time, error
            )
            objects = {k: v for k, v in objects.items() if error or k not in names}
    assert tried == [[NAME, f"{NAME}2"], [f"{NAME}2"], [NAME], [NAME]]
    assert "its port is taken" in history.why_left(objects[NAME])


def test_a_trouble_keeps_its_beginning_while_the_cluster_is_silent():
    history, _ = run(["ready", "not ready", "not ready", "silent", "silent"])
    told = [(t.subject, t.since, t.is_lasting) for t in history.troubles]
    assert told == [(CLUSTER, 900, True), (NAME, 300, True)]


@given(
    st.lists(st.sampled_from(["ready", "not ready", "missing", "changed", "silent"]))
)
def test_a_quiet_hour_leaves_nothing_to_remember(states):
    assert run([*states, *["ready"] * 13])[0] == CheckHistory([])


def test_the_result_of_a_lost_namespace_stays_small():
    seen = Finding(0, [entry("missing", f"s{n}", detail="x" * 999) for n in range(999)])
    history = CheckHistory().after(seen)
    text = results.to_store(results.findings(seen, history), None, 0, 300)
    result = CheckResult.of(text)
    assert (result.drifted, len(result.listed), result.unlisted) == (999, 20, 979)
    assert (len(text) < 10_000, len(history.troubles)) == (True, 100)


def test_the_same_result_is_written_only_to_renew_it():
    stored, written = None, []
    for number in range(20):
        if text := results.to_store(
            {"objects": 1}, stored, number * INTERVAL, INTERVAL
        ):
            stored, written = text, [*written, number]
        assert CheckResult.of(stored).expires > (number + 2) * INTERVAL
    assert written == [0, 6, 12, 18]
    assert results.to_store({"objects": 2}, stored, 19 * INTERVAL, INTERVAL)
    assert results.to_store({"objects": 1}, stored, 19 * INTERVAL, 10 * INTERVAL)


@pytest.mark.parametrize(
    "stored", [None, 7, "", "{", "[]", "{}", '{"checked": 1, "expires": "soon"}']
)
def test_anything_else_in_its_place_is_no_result(stored):
    assert CheckResult.of(stored) is None
