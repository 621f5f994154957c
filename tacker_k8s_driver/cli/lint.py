"""tacker-k8s lint: all that the driver or Tacker would refuse, found offline."""

import argparse
import contextlib
import posixpath
from collections.abc import Iterable, Iterator

from tacker_k8s_driver.cli import inputs, output
from tacker_k8s_driver.helm import values
from tacker_k8s_driver.model.fields import dig
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import definitions, download
from tacker_k8s_driver.package.packer import META
from tacker_k8s_driver.package.request import FILES
from tacker_k8s_driver.rules import references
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


def _check_definition(given: inputs.Given, path: str, findings: _Findings) -> None:
    package = given.package
    document = definitions.load(
        path, package.read(path, Settings.max_file_size), Settings()
    )
    if not isinstance(document, dict):
        raise DriverError(
            Problem(
                "is no mapping, which Tacker's search for a flavour fails on",
                f"{path}:1",
            )
        )
    imports = dig(document, "imports")
    for name in map(str, imports if isinstance(imports, list) else ()):
        if (
            posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            not in package.paths
        ):
            missing = Problem(f"imports {name}, which the package lacks", f"{path}:1")
            # A folder may be completed as it is zipped.
            findings.add([missing], "error" if package.is_zip else "warning")


def _check_package(given: inputs.Given, findings: _Findings) -> None:
    package = given.package
    if package.entry not in package.paths:
        findings.add(
            [Problem("Entry-Definitions names no file of the package", f"{META}:1")]
        )
    for path in definitions.searched_by_tacker(package.paths):
        with findings.collecting():
            _check_definition(given, path, findings)
    with findings.collecting():
        findings.add(trap for flavour in given.flavours for trap in flavour.traps())
        if not given.flavours:
            reason = "no file has the substitution_mappings of a flavour"
            findings.add([Problem(reason, f"{package.entry}:1")])
    for path in given.artifacts.paths:
        if download.is_url(path):
            findings.add(
                [Problem("not fetched, and so not checked", download.displayed(path))],
                "warning",
            )
        else:
            with findings.collecting():
                given.artifacts.read(path)


def _check_request(given: inputs.Given, findings: _Findings) -> None:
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
