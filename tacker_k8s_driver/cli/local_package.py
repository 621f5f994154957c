"""The PACKAGE of lint, plan, try and images, which need no Tacker."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from tacker_k8s_driver.cli import inputs, pack, site_values
from tacker_k8s_driver.cli.pack_inputs import PackInputs
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import csar
from tacker_k8s_driver.package.request import Declared
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources import editing, exposure


def _unpacked(paths: Sequence[Path]) -> PackInputs:
    found = PackInputs()
    found.add(paths)
    return found


def opened(
    paths: Sequence[Path], request: Path | None, namespace: str | None
) -> inputs.PackageInput:
    if packages := [path for path in paths if csar.is_package(path)]:
        if len(paths) > 1:
            reason = "is a package, and must be given alone"
            raise DriverError(Problem(reason, str(packages[0])))
        files = csar.of_package(packages[0], Settings())
        if not request and (beside := inputs.request_beside(packages[0])).is_file():
            request = beside
    else:
        files = pack.as_given(_unpacked(paths), pack.PackOptions()).package
    body = inputs.read_request(request) if request else None
    return inputs.PackageInput(files, body, namespace)


def _check_packing(args: argparse.Namespace, given: inputs.PackageInput) -> None:
    """Packing for scale asks more of a chart than rendering it does."""
    if not given.package.is_plain:
        raise pack.packed_already(args.inputs[0])
    found = _unpacked(args.inputs)
    used = pack.used_variables(found, editing.variables_of(given.params))
    declared = dict.fromkeys(used, Declared())
    options = pack.PackOptions("cnf", declared=declared, is_scalable=args.scalable)
    pack.packed(found, replace(options, namespace=args.namespace))


def load(
    args: argparse.Namespace,
    warn: Callable[[Iterable[Problem]], None] = site_values.warn,
) -> inputs.PackageInput:
    given = replace(
        opened(args.inputs, args.request, args.namespace),
        edits=site_values.edits(args),
        creates_namespace=args.create_namespace,
    )
    # These commands send nothing to Tacker, so they only tell what deploy would.
    warn(exposure.problems(given.params))
    if args.scalable or args.package_version:
        _check_packing(args, given)
    return given
