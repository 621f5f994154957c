"""Reads --var, --values and their like, and keeps credentials out of them."""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tacker_k8s_driver.cli import output
from tacker_k8s_driver.helm import values
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import Problem, raise_if_any
from tacker_k8s_driver.package import values_files
from tacker_k8s_driver.package.edits import Edits
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources import exposure


def _variables(files: Sequence[Path]) -> Json:
    found: Json = {}
    for file in files:
        found |= values_files.variables(str(file), file.read_bytes(), Settings())
    return found


def _chart_values(files: Sequence[Path]) -> Json:
    tree: Json = {}
    for file in files:
        layer = values_files.chart_values(str(file), file.read_bytes(), Settings())
        tree = values_files.overlaid(tree, layer)
    return tree


def edits(args: argparse.Namespace) -> Edits:
    values.parse(args.set)  # raises for a malformed one
    return Edits(
        variables_file=_variables(args.var_file) if args.var_file else None,
        variables=dict(args.var),
        variables_from=tuple(args.vars_from),
        helmvalues_file=_chart_values(args.values) if args.values else None,
        helmparameter=tuple(args.set),
        helmvalues_from=tuple(args.values_from),
    )


def exposed(given: Edits) -> Iterator[Problem]:
    """A file's value is sent even where --var overrides it."""
    yield from exposure.problems(given.as_params())
    yield from exposure.problems(Edits(variables_file=given.variables_file).as_params())


def keep_credentials_out(given: Edits, request: Json) -> None:
    """Refuse a credential in an option. In a request it only draws a warning.

    So a request can carry a value that merely looks like one.
    """
    raise_if_any(exposed(given))
    warn(exposure.problems(request))


def warn(problems: Iterable[Problem]) -> None:
    for problem in dict.fromkeys(problems):
        output.warn(problem)
