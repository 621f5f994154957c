"""Checks each ``${NAME}`` of a package's files against the variables that it gets."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import Problem, raise_if_any
from tacker_k8s_driver.package import download, reader
from tacker_k8s_driver.package.artifacts import Artifacts
from tacker_k8s_driver.package.edits import Edits
from tacker_k8s_driver.package.request import Request
from tacker_k8s_driver.rules import credentials, script_variables
from tacker_k8s_driver.rules.variables import Substitution, Unfilled
from tacker_k8s_driver.sources import exposure


def _line(left: Unfilled, artifacts: Artifacts) -> int:
    """A manifest knows only the line on which its object begins."""
    manifest = left.manifest
    lines = reader.decode(artifacts.read(manifest.file)).split("\n")
    placeholder = re.compile(rf"(?<!\$)\$\{{{re.escape(left.name)}\}}")
    for number, line in enumerate(lines[manifest.line - 1 :], manifest.line):
        if placeholder.search(line) and not line.lstrip().startswith("#"):
            return number
    return manifest.line


def _written(request: Request, artifacts: Artifacts) -> list[Manifest]:
    files = [path for path in request.files if not download.is_url(path)]
    return artifacts.manifests(files).manifests if files else []


def _placeholders(manifests: Iterable[Manifest]) -> list[Unfilled]:
    substitution = Substitution({})
    for manifest in manifests:
        substitution.applied(manifest)
    return substitution.unfilled


def _takes_credential(used: Unfilled, value: Any) -> bool:
    placeholder = f"${{{used.name}}}"
    if used.text == placeholder:
        return credentials.is_credential(used.path[-1:], value)
    filled = used.text.replace(placeholder, str(value))
    was_one = credentials.is_credential((), used.text)
    return credentials.is_credential((), filled) and not was_one


def check_no_credential(given: Edits, request: Request, artifacts: Artifacts) -> None:
    """Raise for a variable of any name that a Secret takes as its password."""
    if not (variables := (given.variables_file or {}) | given.variables):
        return
    secrets = (m for m in _written(request, artifacts) if m.ref.kind == "Secret")
    raise_if_any(
        exposure.of_variable(used.name)
        for used in _placeholders(secrets)
        if used.name in variables and _takes_credential(used, variables[used.name])
    )


def with_no_variables(request: Request, artifacts: Artifacts) -> list[Problem]:
    """Warn of a ``${NAME}`` in a CNF with no variables, which is sent as it is."""
    site = request.customization
    if site.variables or site.variables_from or request.declared:
        return []
    manifests = _written(request, artifacts)
    left = script_variables.forgotten(_placeholders(manifests), manifests)
    names = ", ".join(dict.fromkeys(f"${{{one.name}}}" for one in left))
    return (
        [Problem(f"no variable is given, so {names} is sent as text")] if left else []
    )


def _without_value(
    request: Request, artifacts: Artifacts, filled_before: Collection[str]
) -> list[Unfilled]:
    site = request.customization
    # The driver itself refuses a declared variable that has no value.
    known = site.variables.keys() | (request.declared.keys() - site.required.keys())
    if not (known or site.variables_from or filled_before):
        return []
    manifests = _written(request, artifacts)
    left = [one for one in _placeholders(manifests) if one.name not in known]
    once_filled = [one for one in left if one.name in filled_before]
    others = [one for one in left if one.name not in filled_before]
    return once_filled + script_variables.forgotten(others, manifests)


def required_variables(
    request: Request,
    artifacts: Artifacts,
    filled_before: Collection[str] = (),
    shown_as: Mapping[str, str] | None = None,
) -> Json:
    """Return the names that ``variables_from`` must give. Without it, refuse them.

    ``shown_as`` has the user's own names for the package's files.
    """
    required: Json = {}
    problems = []
    for left in _without_value(request, artifacts, filled_before):
        file, line = left.manifest.file, _line(left, artifacts)
        required.setdefault(left.name, f"{file}:{line} uses it")
        text = f"${{{left.name}}}"
        reason = (
            f"{text} has no value; give the variable, or write ${text} for the text"
        )
        source = f"{(shown_as or {}).get(file, file)}:{line}"
        problems.append(Problem(reason, source, str(left.manifest.ref)))
    if not request.customization.variables_from:
        raise_if_any(problems)
    return required
