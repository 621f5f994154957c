"""Measures the driver beside its peers, interleaved, on one sandbox."""

import argparse
import os
import platform
import sys
from dataclasses import replace
from pathlib import Path

from benchmark import (
    cases,
    chart,
    checks,
    direct,
    fleet,
    goals,
    idle_driver,
    report,
    rollout,
)
from benchmark.cases import BUILT_IN, EARLIER, IDLE, OURS
from benchmark.results import Results
from benchmark.stage import FAR, LOOPBACK, Stage
from benchmark.through_tacker import Driver, DriverV2
from sandbox import history
from sandbox.tacker_host import (
    BUILT_IN_DRIVER,
    OUR_CONDUCTOR,
    OUR_DRIVER,
    STOCK_CONDUCTOR,
)

_DRIVERS = {OURS: OUR_DRIVER, BUILT_IN: BUILT_IN_DRIVER, IDLE: idle_driver.NAME}
_V2_CONDUCTORS = {cases.OURS_V2: OUR_CONDUCTOR, cases.BUILT_IN_V2: STOCK_CONDUCTOR}


def _peers(stage, chosen, commit):
    needed = {name for case in chosen for name in case.peers}
    peers = {kind.name: kind(stage) for kind in direct.PEERS}
    for name in filter(needed.__contains__, _DRIVERS):
        peers[name] = Driver(stage, name, _DRIVERS[name])
        _warm_up(stage, peers[name])
    for name in filter(needed.__contains__, _V2_CONDUCTORS):
        peers[name] = DriverV2(stage, name, OUR_DRIVER, program=_V2_CONDUCTORS[name])
        _warm_up(stage, peers[name], replace(cases.WARM_UP, is_v2=True))
    if commit:
        source = history.export(commit, stage.fresh_processes().directory)
        peers[EARLIER] = Driver(stage, EARLIER, OUR_DRIVER, source)
        _warm_up(stage, peers[EARLIER])
    return peers


def _warm_up(stage, driver, package=cases.WARM_UP):
    driver.measure(package, stage.links[LOOPBACK], stage.new_namespace())


def _run_case(stage, peers, case, number, results):
    if case.measures_memory:
        # A new process, since memory that a large package took is not given back.
        for name in case.peers:
            peers[name].restart_conductor()
            _warm_up(stage, peers[name])
    first = number % len(case.peers)
    for name in case.peers[first:] + case.peers[:first]:
        link, namespace = stage.links[case.link], stage.new_namespace()
        timings = peers[name].measure(case.package, link, namespace)
        results.add(case.package.name, case.link, name, timings)
    if case.measures_memory:
        results.mebibytes[case.package.name].append(peers[OURS].peak_mebibytes())


def _measure(stage, chosen, rounds, rounds_of_large, commit):
    results, peers = Results(), _peers(stage, chosen, commit)
    of_fleet = [p for c in chosen if c.package.name == cases.FLEET for p in c.peers]
    has_sites = any(case.package.name == cases.SITES for case in chosen)
    chosen = [c for c in chosen if c.package.name not in (cases.FLEET, cases.SITES)]
    for needed in (obj for case in chosen for obj in case.package.prerequisites):
        if not stage.cluster.api.find(needed):
            stage.cluster.api.create(needed)
    # What the largest leave in the control plane would slow all that came after.
    largest = [c for c in chosen if c.package.name == cases.TEN_THOUSAND]
    large = [c for c in chosen if c.package.name == cases.THOUSAND]
    usual = [c for c in chosen if not c.measures_memory]
    for group, count in ((usual, rounds), (large, rounds), (largest, rounds_of_large)):
        for number in range(count):
            for case in group:
                print(f"Round {number + 1} of {count}: {case}", file=sys.stderr)
                _run_case(stage, peers, case, number, results)
    if of_fleet:
        print(f"Making {cases.FLEET}", file=sys.stderr)
        fleets = [fleet.measure(stage, peers[name], rounds) for name in of_fleet]
        for one_round in zip(*fleets, strict=True):
            for name, timings in zip(of_fleet, one_round, strict=True):
                results.add(cases.FLEET, FAR, name, timings)
    if has_sites:
        print(f"Making {cases.SITES}", file=sys.stderr)
        for name, timings in rollout.measure(stage, peers[OURS], rounds):
            results.add(cases.SITES, FAR, name, timings)
    return results


def _arguments():
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    add = parser.add_argument
    add("--short", action="store_true", help="one round, without the largest cases")
    add("--runs", type=int, help="of each peer and case (default: 5)")
    add("--large-runs", type=int, help="of 10,000 objects (default: --runs)")
    add(
        "--only",
        action="append",
        metavar="TEXT",
        help="take the cases that have this in their name; may be repeated",
    )
    add(
        "--beside", metavar="COMMIT", help="compare with that commit, and no other peer"
    )
    add("--checks", action="store_true", help="measure the conductor's checks instead")
    add("--chart", type=Path, default="benchmark.svg", help="default: benchmark.svg")
    args = parser.parse_args()
    args.runs = args.runs or (1 if args.short else 5)
    args.large_runs = args.large_runs or args.runs
    args.cases = [
        case
        for case in cases.every_case(short=args.short)
        if any(text in str(case) for text in args.only or [""])
    ]
    if not args.cases:
        parser.error("no case has such a name")
    if args.beside:
        args.cases = [
            replace(case, peers=(OURS, EARLIER))
            for case in args.cases
            if not case.package.is_v2 and case.package.name != cases.SITES
        ]
    return args


def main():
    args = _arguments()
    with Stage() as stage:
        stage.start()
        if args.checks:
            print(checks.table(stage, checks.SIZES[: 1 if args.short else None]))
            return
        results = _measure(stage, args.cases, args.runs, args.large_runs, args.beside)
    print(
        f"Medians of {args.runs} runs ({args.large_runs} of 10,000 objects), "
        "with the least and the most,\non "
        f"{os.cpu_count()} cores ({platform.machine()}),\n"
        f"Python {platform.python_version()} and Kubernetes {stage.cluster.version}. "
        "The node is simulated.\n"
    )
    print("\n\n".join([*report.tables(results), goals.table(results)]))
    if args.beside:
        print(f"\n{report.ratios(results, args.beside)}")
    else:
        chart.draw(results, args.chart)


if __name__ == "__main__":
    main()
