"""tacker-k8s completion: the script by which a shell completes commands and options."""

import argparse

import shtab

from tacker_k8s_driver.cli import parser

_PATHS = {"FILE", "FILE_OR_DIR", "PACKAGE", "PATH", "ZIP"}


def _mark_paths(command: argparse.ArgumentParser) -> None:
    for action in command._actions:
        if action.metavar in _PATHS:
            vars(action)["complete"] = shtab.FILE
        for subcommand in (
            action.choices.values() if isinstance(action.choices, dict) else ()
        ):
            _mark_paths(subcommand)


def run(args: argparse.Namespace) -> bool:
    commands = parser.build()
    _mark_paths(commands)
    print(shtab.complete(commands, args.shell))
    return True
