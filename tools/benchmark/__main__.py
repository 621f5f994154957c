"""Measures the driver beside its peers, interleaved, on one sandbox."""

import argparse
import collections
import os
import platform
import sys
from pathlib import Path

from benchmark import direct, idle_driver, packages, report
from benchmark.report import BUILT_IN, HUNDRED, IDLE, ONE, OURS, THOUSAND
from benchmark.stage import Stage
from benchmark.through_tacker import Driver
from sandbox.processes import TOOLS
from sandbox.tacker_host import BUILT_IN_DRIVER, OUR_DRIVER

CORPUS = TOOLS.parent.parent / "shared/corpus"


def _free5gc(stage):
    if not CORPUS.is_dir():
        print("free5gc is left out, as ../shared/corpus is absent", file=sys.stderr)
        return None

    def read(name):
        return packages.Package(
            name, [f.read_bytes() for f in packages.listed_in(CORPUS / name)]
        )

    stage.cluster.api.create(read("multus").objects[0])  # the attachments' CRD
    return read("free5gc")


def _cases(stage, ours):
    """Return each package with the peers that take part in it."""
    idle = Driver(stage, IDLE, idle_driver.NAME)
    built_in = Driver(stage, BUILT_IN, BUILT_IN_DRIVER)
    floor, tools = direct.Floor(stage), [direct.Kubectl(stage), direct.Helm(stage)]
    everybody = [ours, built_in, idle, *tools, floor]
    # The built-in driver fails on the last two.
    cases = [
        (
            packages.generated(ONE, [[packages.deployment("nf")]], has_vdus=True),
            everybody,
        ),
        (packages.generated(HUNDRED, packages.mixed(100), has_vdus=True), everybody),
        (packages.generated(THOUSAND, packages.mixed(1000)), [ours]),
        (_free5gc(stage), [ours, idle, *tools, floor]),
    ]
    return [case for case in cases if case[0]]


def _measure(stage, rounds):
    runs, ours = collections.defaultdict(list), Driver(stage, OURS, OUR_DRIVER)
    cases = _cases(stage, ours)
    smallest = cases[0][0]
    for number in range(rounds):
        # A new process, since memory that 1,000 objects took is not given back.
        ours.restart_conductor()
        for peer in cases[0][1] if number == 0 else [ours]:  # warms it up
            peer.measure(smallest, stage.links[0], stage.new_namespace())
        for package, peers in cases:
            print(f"Round {number + 1} of {rounds}: {package.name}", file=sys.stderr)
            first = number % len(peers)
            for link in stage.links:
                for peer in peers[first:] + peers[:first]:
                    results = peer.measure(package, link, stage.new_namespace())
                    for measure, value in results.items():
                        runs[measure, package.name, link.name, peer.name].append(value)
            if package.name in (HUNDRED, THOUSAND):
                runs["memory", package.name, "both", OURS].append(ours.peak_mebibytes())
    return runs


def main():
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument(
        "--runs", type=int, default=5, help="of each peer and case (default: 5)"
    )
    parser.add_argument(
        "--chart",
        type=Path,
        default=Path("benchmark.svg"),
        help="default: benchmark.svg",
    )
    args = parser.parse_args()
    with Stage() as stage:
        stage.start()
        runs = _measure(stage, args.runs)
    print(
        f"Medians of {args.runs} runs, with the least and the most, on "
        f"{os.cpu_count()} cores ({platform.machine()}),\n"
        f"Python {platform.python_version()} and Kubernetes {stage.cluster.version}. "
        "The node is simulated.\n"
    )
    print("\n\n".join([report.goals(runs), *report.tables(runs)]))
    report.draw(runs, args.chart)


if __name__ == "__main__":
    main()
