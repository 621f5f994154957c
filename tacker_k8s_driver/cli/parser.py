"""The commands of tacker-k8s and their options."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tacker_k8s_driver.cli import argument_types as types

_Parser = argparse.ArgumentParser


class _ShowVersion(argparse.Action):
    def __call__(self, parser: _Parser, *_: Any, **__: Any) -> None:
        from importlib import metadata  # too slow for --help to pay for

        print(f"{parser.prog} {metadata.version('tacker-k8s-driver')}")
        parser.exit()


class _Commands:
    def __init__(self, parser: _Parser) -> None:
        self._commands = parser.add_subparsers(
            title="commands", metavar="COMMAND", required=True
        )

    def add(self, name: str, text: str, *formats: str, module: str = "") -> _Parser:
        sentence = f"{text[0].upper()}{text[1:]}."
        command = self._commands.add_parser(name, help=text, description=sentence)
        command.set_defaults(module=module or name, parser=command)
        if formats:
            command.add_argument(
                "-o", "--output", choices=formats, help="output format"
            )
        return command

    def on_instance(self, name: str, text: str, module: str = "") -> _Parser:
        command = self.add(name, text, "json", module=module)
        _add_instance(command)
        _add_cloud(command)
        return command


def _repeatable(
    parser: _Parser,
    option: str,
    convert: Callable[[str], object],
    metavar: str,
    text: str,
    dest: str | None = None,
) -> None:
    parser.add_argument(
        option,
        action="append",
        default=[],
        type=convert,
        metavar=metavar,
        help=f"{text}; may be repeated",
        dest=dest,
    )


def _flag(parser: _Parser, option: str, text: str) -> None:
    parser.add_argument(option, action="store_true", help=text)


def _add_instance(parser: _Parser, nargs: str | None = None) -> None:
    parser.add_argument(
        "instance",
        nargs=nargs,
        type=types.name,
        metavar="NAME",
        help="a VNF instance's name or id",
    )


def _add_cloud(parser: _Parser) -> None:
    parser.add_argument(
        "--os-cloud",
        metavar="CLOUD",
        help="a cloud of clouds.yaml (default: OS_CLOUD, or the OS_* variables)",
    )


def _add_namespace(parser: _Parser) -> None:
    parser.add_argument(
        "-n", "--namespace", type=types.namespace, help="the request's namespace"
    )


def _add_kubeconfig(parser: _Parser, context: str = "its current one") -> None:
    parser.add_argument("--kubeconfig", metavar="FILE", help="default: as for kubectl")
    parser.add_argument(
        "--context", help=f"the kubeconfig's context (default: {context})"
    )


def _add_cluster_of_instance(parser: _Parser) -> None:
    _add_kubeconfig(parser, "that of the VIM's URL, or else its current one")


def _add_config_file(parser: _Parser, text: str) -> None:
    parser.add_argument("--config-file", action="append", metavar="PATH", help=text)


def _add_reading(parser: _Parser) -> None:
    _add_cluster_of_instance(parser)
    _add_config_file(
        parser, "tacker.conf, to use Tacker's database and the VIM's credentials"
    )


def _add_values(parser: _Parser, request: str) -> None:
    parser.add_argument("--request", type=types.existing, metavar="FILE", help=request)
    _repeatable(parser, "--var", types.assignment, "NAME=VALUE", "set a variable")
    _repeatable(
        parser, "--var-file", types.existing, "FILE", "set variables from YAML or JSON"
    )
    _repeatable(parser, "--values", types.existing, "FILE", "set values of the charts")


def _add_package(parser: _Parser, nargs: str | None, request: str) -> None:
    parser.add_argument(
        "package",
        nargs=nargs,
        type=types.package,
        metavar="PACKAGE",
        help="manifests, a kustomization, a chart, a package, or the id of a VNFD",
    )
    _add_values(parser, request)
    _repeatable(
        parser, "--set", types.chart_setting, "KEY=VALUE", "set a value, as helm does"
    )
    _flag(parser, "--scalable", "in packing, add an aspect for each workload")
    parser.add_argument(
        "--package-version",
        type=types.version,
        metavar="VERSION",
        help="in packing, the software version (default: the chart's, or 1.0)",
    )


def _add_update(parser: _Parser) -> None:
    _add_package(parser, "?", "a request whose additionalParams are to be merged in")
    _repeatable(parser, "--unset", types.name, "NAME", "remove a variable")
    parser.add_argument(
        "--revision",
        type=types.positive,
        metavar="N",
        help="go back to that revision's package and values",
    )
    _flag(parser, "--replace", "make an object anew if an immutable field has changed")


def _add_changing_commands(commands: _Commands) -> None:
    deploy = commands.add("deploy", "onboard a package, and instantiate it", "json")
    deploy.add_argument(
        "instance", type=types.name, metavar="NAME", help="the new VNF instance's name"
    )
    _add_package(
        deploy, None, "the instantiate request (default: the one beside a package)"
    )
    _add_namespace(deploy)
    deploy.add_argument("--vim", help="a VIM's name or id (default: the default VIM)")
    _flag(deploy, "--keep", "do not roll back after a failure")
    _add_cloud(deploy)

    update = commands.on_instance(
        "update", "move to another package or other values; with neither, repair"
    )
    _add_update(update)
    _flag(update, "--keep", "do not restore the previous revision after a failure")
    _flag(update, "--yes", "do not ask before objects are replaced or pruned")
    _add_cluster_of_instance(update)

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

    delete = commands.on_instance("delete", "terminate an instance, and remove it")
    _flag(delete, "--yes", "do not ask")
    _flag(delete, "--force", "give Pods one second, and go on if a delete hook fails")

    operation = commands.add(
        "op", "follow or settle an instance's unfinished operation", "json"
    )
    operation.add_argument(
        "action",
        choices=("follow", "retry", "rollback", "fail", "cancel"),
        help="cancel stops a running one; retry, rollback and fail settle a failed one",
    )
    _add_instance(operation)
    _add_cloud(operation)


def _add_reading_commands(commands: _Commands) -> None:
    diff = commands.on_instance(
        "diff", "show what an update would change; with no argument, the drift"
    )
    _add_update(diff)
    _add_reading(diff)

    status = commands.add(
        "status", "show how an instance's objects stand", "json", "prometheus"
    )
    _add_instance(status, "?")
    _flag(status, "--all", "show a line for each instance")
    _add_cloud(status)
    _add_reading(status)

    commands.on_instance("history", "list an instance's revisions")


def _add_pack(commands: _Commands) -> None:
    pack = commands.add(
        "pack", "turn manifests or charts into a package and its request"
    )
    pack.add_argument(
        "inputs",
        nargs="+",
        type=types.existing,
        metavar="FILE_OR_DIR",
        help="manifests, a folder with a kustomization, or a chart",
    )
    pack.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("cnf.zip"),
        metavar="ZIP",
        help="default: cnf.zip",
    )
    pack.add_argument("--name", help="the product's name (default: the zip's)")
    _flag(pack, "--scalable", "add a VDU and an aspect for each workload")
    pack.add_argument(
        "--version", type=types.version, help="the software version (default: 1.0)"
    )
    _repeatable(
        pack,
        "--var",
        types.declaration,
        "NAME[=DEFAULT]",
        "declare a variable",
        "declared",
    )
    _repeatable(
        pack, "--describe", types.assignment, "NAME=TEXT", "say what a variable is"
    )
    _repeatable(
        pack,
        "--values",
        types.existing,
        "FILE",
        "add a file of chart values",
        "packed_values",
    )
    _add_namespace(pack)


def _add_package_commands(commands: _Commands) -> None:
    lint = commands.add("lint", "find a package's mistakes, offline", "json")
    plan = commands.add(
        "plan", "show what would be created, and run the preflight", "json", "yaml"
    )
    rehearse = commands.add(
        "try", "instantiate on a cluster, and clean up", "json", module="rehearse"
    )
    images = commands.add("images", "list the images that a site needs", "json")
    for command in (lint, plan, rehearse, images):
        command.add_argument(
            "inputs",
            nargs="+",
            type=types.existing,
            metavar="PACKAGE",
            help="a zip, a package's folder, or plain manifests",
        )
        _add_values(
            command, "the instantiate request (default: NAME.request.json beside it)"
        )
        _add_namespace(command)
    for command in (plan, rehearse):
        _add_kubeconfig(command)
    _flag(plan, "--offline", "ask no cluster")
    _flag(rehearse, "--hold", "wait for a key before cleaning up")


def build() -> _Parser:
    parser = _Parser(
        prog="tacker-k8s",
        description="Pack and check CNFs, and deploy and run them through Tacker.",
    )
    parser.add_argument(
        "--version", action=_ShowVersion, nargs=0, help="show the version and exit"
    )
    commands = _Commands(parser)
    _add_changing_commands(commands)
    _add_reading_commands(commands)
    _add_pack(commands)
    _add_package_commands(commands)

    recover = commands.add(
        "recover", "free an operation that a dead conductor left", "json"
    )
    _add_instance(recover)
    _add_config_file(recover, "tacker.conf")
    _flag(recover, "--yes", "do it, and do not only say it")

    completion = commands.add("completion", "print a shell's script for completion")
    completion.add_argument("shell", choices=("bash", "zsh", "tcsh"), help="the shell")
    return parser


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    """Also take an optional PACKAGE or ASPECT that comes after an option."""
    parser = build()
    args, unplaced = parser.parse_known_args(arguments)
    if not unplaced:
        return args
    words = list(sys.argv[1:] if arguments is None else arguments)
    command: _Parser = args.parser
    return command.parse_intermixed_args(words[1:])
