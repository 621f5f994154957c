"""tacker-k8s lint: all that the driver or Tacker would refuse, found offline."""

import argparse
import contextlib
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tacker_k8s_driver.cli import inputs, local_package, output
from tacker_k8s_driver.helm import values
from tacker_k8s_driver.helm.archive import Chart
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import download, onboarding
from tacker_k8s_driver.package.request import FILES, Request
from tacker_k8s_driver.rules import references, spelling
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources.stage import problems_of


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


def _file(source: str) -> str:
    return source.rpartition(":")[0]


def _checkable(given: inputs.PackageInput, findings: _Findings) -> Request:
    """Return the request less what must be fetched, or needs an absent helm."""
    request, releases = given.request, []
    urls = set(filter(download.is_url, given.artifacts.paths))
    for release in request.releases:
        values.parse(release.values)
        why_not = "its chart is not fetched"
        if urls.intersection(release.values_files):
            why_not = "its values are not fetched"
        elif release.chart_file and release.chart_file not in urls:
            Chart(given.artifacts.read(release.chart_file))
            if shutil.which(given.settings.helm_binary):
                releases.append(release)
                continue
            why_not = "there is no helm on the PATH"
        skipped = Problem(
            f"not checked, as {why_not}", subject=f"Release {release.name}"
        )
        findings.add([skipped], "warning")
    files = tuple(path for path in request.files if path not in urls)
    return replace(request, files=files, releases=tuple(releases))


def _check_request(given: inputs.PackageInput, findings: _Findings) -> None:
    findings.add(spelling.misspelt_site_keys(given.params))
    findings.add(spelling.misspelt_keys(given.body or {}), "warning")
    is_a_guess = given.guesses_files
    if is_a_guess and not given.params[FILES]:
        return  # it holds only charts
    request = _checkable(given, findings)
    with findings.collecting():
        given.with_required_variables()
    stages = given.offline_stages(request, is_partial=request != given.request)
    problems = problems_of(stages)
    if is_a_guess:
        # Such a package may hold alternatives, which no request lists together.
        across = (
            p for p in problems if p.related and _file(p.related) != _file(p.source)
        )
        findings.add(across, "warning")
    findings.add(problems)
    findings.add((warning for stage in stages for warning in stage.warnings), "warning")
    manifests = [d.manifest for stage in stages for step in stage.steps() for d in step]
    findings.add(spelling.unknown_kinds(manifests), "warning")
    findings.add(references.undefined(manifests), "warning")


def problems_in(given: inputs.PackageInput) -> list[Problem]:
    """Return what the driver would refuse in a request, whatever its cluster."""
    findings = _Findings()
    with findings.collecting():
        _check_request(given, findings)
    return [problem for problem, severity in findings.items() if severity == "error"]


def run(args: argparse.Namespace) -> bool:
    findings = _Findings()
    with findings.collecting():
        given = local_package.load(args, lambda found: findings.add(found, "warning"))
        if not given.package.is_plain:
            verdict = onboarding.examine(given.package, Settings())
            findings.add(verdict.errors)
            findings.add(verdict.warnings, "warning")
        _check_request(given, findings)
    if args.output == "json":
        output.print_json(
            [output.finding_as_json(*entry) for entry in findings.items()]
        )
    else:
        for problem, severity in findings.items():
            print(output.finding(problem, severity))
    return "error" not in findings.values()
