"""The JSON that a command prints when it fails before it has a result."""

import argparse
import json

from tacker_k8s_driver.cli import output
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError

_OF_AN_OPERATION = dict.fromkeys(("id", "name", "revision", "operationId", "state"))
# The keys of each result that is an object, so that a script finds them either way.
_EMPTY_RESULTS: dict[str, Json] = {
    **dict.fromkeys(("deploy", "update", "scale", "heal", "op"), _OF_AN_OPERATION),
    "delete": _OF_AN_OPERATION | {"kept": []},
    "diff": {"objects": [], "hooks": [], "kept": []},
    "plan": {"objects": []},
    "fleet apply": {"fleet": None, "sites": [], "stopped": None},
    "fleet diff": {"fleet": None, "instances": []},
}


def note(args: argparse.Namespace, **known: str | None) -> None:
    """Remember a part of the result, in case the command fails after all."""
    vars(args).setdefault("partial_result", {}).update(known)


def print_json(command: str, args: argparse.Namespace, error: DriverError) -> None:
    problems = list(map(output.finding_as_json, error.problems))
    if command == "try":
        for problem in problems:
            print(json.dumps(problem))
    elif command == "lint":
        output.print_json(problems)
    else:
        known = _EMPTY_RESULTS.get(command, {}) | vars(args).get("partial_result", {})
        output.print_json(known | {"error": str(error), "problems": problems})
