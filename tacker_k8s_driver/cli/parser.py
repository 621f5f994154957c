"""The commands of tacker-k8s and their options."""

import argparse
import contextlib
from collections.abc import Sequence
from typing import Any

from tacker_k8s_driver.cli import argument_types as types
from tacker_k8s_driver.cli import fleet_options, options, package_options
from tacker_k8s_driver.cli.options import Commands, Parser


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib import metadata  # too slow for --help to pay for

        print(f"{parser.prog} {metadata.version('tacker-k8s-driver')}")
        parser.exit()


def _add_changing_commands(commands: Commands) -> None:
    scale = commands.on_instance("scale", "scale an aspect out or in")
    scale.add_argument(
        "aspect", nargs="?", metavar="ASPECT", help="default: the instance's only one"
    )
    how = scale.add_mutually_exclusive_group(required=True)
    for option, text in (("--out", "add"), ("--in", "take away")):
        how.add_argument(
            option,
            nargs="?",
            const=1,
            type=types.positive,
            metavar="STEPS",
            dest=f"steps_{option[2:]}",
            help=f"{text} that many steps (default: 1)",
        )
    how.add_argument("--to", type=types.level, metavar="LEVEL", help="go to that level")

    heal = commands.on_instance("heal", "replace some Pods, or all that holds no data")
    heal.add_argument(
        "pods",
        nargs="*",
        metavar="POD",
        help="a Pod's name or a VNFC's id; with none, the whole CNF stops meanwhile",
    )
    options.flag(heal, "--yes", "do not ask before the whole CNF is stopped")

    delete = commands.on_instance(
        "delete", "terminate an instance and remove it, but keep its data"
    )
    options.flag(delete, "--delete-data", "also delete its claims and volumes")
    options.flag(delete, "--yes", "do not ask")
    options.flag(
        delete, "--force", "give Pods one second, and go on if a delete hook fails"
    )

    operation = commands.add(
        "op", "follow or settle an instance's unfinished operation", "json"
    )
    operation.add_argument(
        "action",
        choices=("follow", "retry", "rollback", "fail", "cancel"),
        help="cancel stops a running one; retry, rollback and fail settle a failed one",
    )
    options.add_instance(operation)
    options.add_cloud(operation)
    options.flag(
        operation, "--yes", "do not ask before a whole heal or a terminate is retried"
    )
    for command in (scale, heal, delete, operation):
        options.add_following(command)
    for command in (scale, heal, delete):
        options.add_message(command)


def _add_reading_commands(commands: Commands) -> None:
    status = commands.add(
        "status", "show how an instance's objects stand", "json", "prometheus"
    )
    options.add_instance(status, "?")
    options.flag(status, "--all", "show a line for each instance")
    options.flag(status, "--stored", "show the conductor's last check; ask no cluster")
    options.add_cloud(status)
    options.add_reading(status)

    commands.on_instance("history", "list an instance's operations and revisions")


def build() -> Parser:
    parser = Parser(
        prog="tacker-k8s",
        description="Pack and check CNFs, and deploy and run them through Tacker.",
    )
    parser.add_argument(
        "--version", action=_ShowVersion, nargs=0, help="show the version and exit"
    )
    commands = Commands(parser)
    package_options.add_deploy_and_update(commands)
    _add_changing_commands(commands)
    package_options.add_diff(commands)
    _add_reading_commands(commands)
    fleet_options.add(commands)
    package_options.add_pack(commands)
    package_options.add_checks(commands)

    recover = commands.add(
        "recover", "free an operation that a dead conductor left", "json"
    )
    options.add_instance(recover)
    options.add_config_file(recover, "tacker.conf")
    options.flag(recover, "--yes", "do it, and do not only say it")

    completion = commands.add("completion", "print a shell's script for completion")
    completion.add_argument("shell", choices=("bash", "zsh", "tcsh"), help="the shell")
    return parser


def command_and_format(words: Sequence[str]) -> tuple[str, str | None]:
    """Read these two alone, since they say how to report that the rest is wrong."""
    command = " ".join(words[: 2 if "fleet" in words[:1] else 1])
    lenient = argparse.ArgumentParser(add_help=False, exit_on_error=False)
    lenient.add_argument("-o", "--output")
    with contextlib.suppress(argparse.ArgumentError):
        if command != "pack":  # its -o names a file
            return command, lenient.parse_known_args(words)[0].output
    return command, None


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Also take an optional PACKAGE or ASPECT that comes after an option."""
    args, unplaced = build().parse_known_args(words)
    if not unplaced:
        return args
    command: Parser = args.parser
    return command.parse_intermixed_args(words[len(command.prog.split()) - 1 :])
