"""tacker-k8s lint: all that the driver or Tacker would refuse, found offline."""

import argparse
import contextlib
from collections.abc import Iterable, Iterator

from tacker_k8s_driver.cli import inputs, output
from tacker_k8s_driver.helm import values
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import download, onboarding
from tacker_k8s_driver.package.request import FILES
from tacker_k8s_driver.rules import references, spelling
from tacker_k8s_driver.settings import Settings


class _Findings(dict[Problem, str]):
    def add(self, problems: Iterable[Problem], severity: str = "error") -> None:
        for problem in problems:
            self.setdefault(problem, severity)

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except DriverError as error:
            self.add(error.problems)


def _check_package(given: inputs.Given, findings: _Findings) -> None:
    verdict = onboarding.examine(given.package, Settings())
    findings.add(verdict.errors)
    findings.add(verdict.warnings, "warning")


def _check_request(given: inputs.Given, findings: _Findings) -> None:
    findings.add(spelling.misspelt_keys(given.body or {}), "warning")
    is_a_guess = given.body is None and not given.package.is_plain
    if is_a_guess and not given.params[FILES]:
        return  # it holds only charts
    for release in given.request.releases:
        values.parse(release.values)
        if release.chart_file:
            given.artifacts.read(release.chart_file)
    urls = set(filter(download.is_url, given.artifacts.paths))
    files = tuple(path for path in given.request.files if path not in urls)
    if not files:
        return
    plan = given.offline_plan(files)
    if is_a_guess:
        # Such a package may hold alternatives, which no request lists together.
        across = [p for p in plan.problems if "is defined differently at" in p.reason]
        findings.add(
            (p for p in across if p.source.rpartition(":")[0] not in p.reason),
            "warning",
        )
    findings.add(plan.problems)
    findings.add(spelling.unknown_kinds(plan.manifests), "warning")
    findings.add(references.undefined(plan.manifests), "warning")


def run(args: argparse.Namespace) -> bool:
    findings = _Findings()
    with findings.collecting():
        given = inputs.load(args)
        if not given.package.is_plain:
            _check_package(given, findings)
        _check_request(given, findings)
    if args.output == "json":
        output.print_json(
            [output.finding_as_json(*entry) for entry in findings.items()]
        )
    else:
        for problem, severity in findings.items():
            print(output.finding(problem, severity))
    return "error" not in findings.values()
