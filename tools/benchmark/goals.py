"""The project's goals for speed, and how a run stands against them."""

import contextlib
import operator

from benchmark import cases, report
from benchmark.cases import BUILT_IN, FLOOR, HELM, HUNDRED, IDLE, KUBECTL, OURS
from benchmark.results import NotMeasured, median
from benchmark.stage import FAR, LOOPBACK

_HOLDS = {">=": operator.ge, "<=": operator.le}


def _times_as_fast(peer, operation, package, link, quantity="own_work", ours=OURS):
    def measure(results):
        slower, faster = (
            results.median(quantity, operation, package, link, who)
            for who in (peer, ours)
        )
        return slower / faster

    return f"{operation}, {package}, {link}: {peer} / ours", measure


def _on_v2(operation, package):
    peer = cases.BUILT_IN_V2
    return _times_as_fast(peer, operation, package, FAR, "total", cases.OURS_V2)


def _times_the_floor(results):
    return 1 / _times_as_fast(FLOOR, "instantiate", HUNDRED, LOOPBACK)[1](results)


def _over_tacker_and_floor(operation, package, link):
    def measure(results):
        case = operation, package, link
        shares = (
            results.median("total", *case, IDLE),
            results.median("own_work", *case, FLOOR),
        )
        return results.median("total", *case, OURS) - sum(shares)

    return f"{operation}, {package}, {link}: seconds over Tacker + floor", measure


def _against_kubectl_with_etsi_types(results):
    """kubectl reads no VNFD, so its run of the same files serves."""
    theirs = results.median("own_work", "instantiate", HUNDRED, FAR, KUBECTL)
    return theirs / results.median("own_work", "instantiate", cases.ETSI, FAR, OURS)


def _writes_of_an_update(results):
    return results.median("writes", "update", HUNDRED, FAR, OURS)


def _growth_in(quantity):
    def measure(results):
        large, small = (
            results.median(quantity, "instantiate", package, LOOPBACK, OURS)
            for package in (cases.TEN_THOUSAND, cases.THOUSAND)
        )
        return large / small

    return measure


def _growth_in_memory(results):
    large, small = (
        median(results.mebibytes.get(package))
        for package in (cases.TEN_THOUSAND, cases.THOUSAND)
    )
    return large - small


def _seconds_of(command, package=cases.FLEET):
    return f"tacker-k8s {command}: seconds", lambda results: results.median(
        "total", command, package, FAR, OURS
    )


_GOALS = [
    (*_times_as_fast(HELM, "instantiate", cases.CHART, FAR), ">=", 3.5),
    (*_times_as_fast(KUBECTL, "update", HUNDRED, FAR), ">=", 2),
    # Three are of the instance's record.
    (f"update, {HUNDRED}: writes", _writes_of_an_update, "<=", 5),
    (*_times_as_fast(KUBECTL, "instantiate", cases.FIFTY_FILES, FAR), ">=", 1),
    (*_times_as_fast(KUBECTL, "instantiate", cases.FREE5GC, FAR), ">=", 1.3),
    (*_times_as_fast(KUBECTL, "instantiate", HUNDRED, FAR), ">=", 2),
    (
        f"instantiate, {cases.ETSI}, {FAR}: kubectl / ours",
        _against_kubectl_with_etsi_types,
        ">=",
        2,
    ),
    (*_times_as_fast(KUBECTL, "instantiate", HUNDRED, LOOPBACK), ">=", 1),
    (f"instantiate, {HUNDRED}, {LOOPBACK}: ours / floor", _times_the_floor, "<=", 1.4),
    (*_over_tacker_and_floor("terminate", HUNDRED, LOOPBACK), "<=", 0.4),
    (*_over_tacker_and_floor("terminate", HUNDRED, FAR), "<=", 0.4),
    ("instantiate: 10,000 / 1,000 objects", _growth_in("own_work"), "<=", 11),
    ("instantiate: CPU, 10,000 / 1,000 objects", _growth_in("cpu"), "<=", 10),
    ("memory: MiB more for 10,000 than for 1,000", _growth_in_memory, "<=", 200),
    (*_times_as_fast(BUILT_IN, "instantiate", cases.ONE, FAR, "total"), ">=", 3),
    (*_times_as_fast(BUILT_IN, "instantiate", HUNDRED, FAR, "total"), ">=", 2.75),
    (*_over_tacker_and_floor("scale", cases.ONE, FAR), "<=", 0.5),
    (*_over_tacker_and_floor("heal", cases.ONE, FAR), "<=", 0.5),
    *(
        (*_on_v2(operation, package), ">=", 3)
        for operation in ("instantiate", "change_vnfpkg")
        for package in (cases.HUNDRED_V2, cases.CHART_V2)
    ),
    (*_seconds_of("status --all"), "<=", 10),
    (*_seconds_of("--help"), "<=", 0.3),
    (*_times_as_fast(HELM, "rollout", cases.SITES, FAR, "total"), ">=", 2),
    (*_seconds_of("apply, nothing to do", cases.SITES), "<=", 5),
]


def table(results):
    rows = []
    for what, measure, sign, goal in _GOALS:
        with contextlib.suppress(NotMeasured):
            value = measure(results)
            met = "yes" if _HOLDS[sign](value, goal) else "NO"
            rows.append([what, f"{value:.2f}", f"{sign} {goal}", met])
    header = ["Measure", "Result", "Goal", "Met"]
    return f"Goals, from the medians:\n\n{report.table(header, rows)}"
