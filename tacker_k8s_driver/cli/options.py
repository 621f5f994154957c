"""The options that several commands share."""

import argparse
import re
import sys
from collections.abc import Callable
from typing import NoReturn

from tacker_k8s_driver.cli import argument_types as types
from tacker_k8s_driver.cli import output
from tacker_k8s_driver.model import durations


class WrongUsage(SystemExit):
    def __init__(self, reason: str) -> None:
        super().__init__(2)
        self.reason = reason


def _without_values(message: str) -> str:
    """A word that argparse could not place may be a password."""
    start, _, words = message.partition("unrecognized arguments: ")
    if words and not start:
        names = re.findall(r"(?<!\S)--[-a-z]+(?![^\s=])", words)
        return f"unrecognized arguments: {' '.join(names) or 'too many words'}"
    message = re.sub(
        r"(?s)^(ambiguous option: [^=]*)=.*( could match)", r"\1\2", message
    )
    return re.sub(r"(?s)(ignored explicit argument) .*", r"\1", message)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        message = _without_values(message)
        self.print_usage(sys.stderr)
        output.remark(f"{self.prog}: error: {message}")
        raise WrongUsage(message)


def duration(given: str) -> int:
    """Return the seconds of a bare number, or of a time as kubectl takes it."""
    if seconds := durations.seconds_of(given):
        return seconds
    raise argparse.ArgumentTypeError("use seconds from 1, or a time such as 10m")


class Commands:
    def __init__(self, parser: Parser) -> None:
        self._commands = parser.add_subparsers(
            title="commands", metavar="COMMAND", required=True
        )

    def add(self, name: str, text: str, *formats: str, module: str = "") -> Parser:
        sentence = f"{text[0].upper()}{text[1:]}."
        command = self._commands.add_parser(name, help=text, description=sentence)
        command.set_defaults(module=module or name, parser=command)
        if formats:
            command.add_argument(
                "-o", "--output", choices=formats, help="output format"
            )
        return command

    def on_instance(self, name: str, text: str, module: str = "") -> Parser:
        command = self.add(name, text, "json", module=module)
        add_instance(command)
        add_cloud(command)
        return command


def repeatable(
    parser: Parser,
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


def flag(parser: Parser, option: str, text: str) -> None:
    parser.add_argument(option, action="store_true", help=text)


def add_instance(parser: Parser, nargs: str | None = None) -> None:
    parser.add_argument(
        "instance",
        nargs=nargs,
        type=types.name,
        metavar="NAME",
        help="a VNF instance's name or id",
    )


def add_cloud(parser: Parser) -> None:
    parser.add_argument(
        "--os-cloud",
        metavar="CLOUD",
        help="a cloud of clouds.yaml (default: OS_CLOUD, or the OS_* variables)",
    )


def add_namespace(parser: Parser) -> None:
    parser.add_argument(
        "-n", "--namespace", type=types.namespace, help="the request's namespace"
    )


def add_kubeconfig(parser: Parser, context: str = "its current one") -> None:
    parser.add_argument("--kubeconfig", metavar="FILE", help="default: as for kubectl")
    parser.add_argument(
        "--context", help=f"the kubeconfig's context (default: {context})"
    )


def add_cluster_of_instance(parser: Parser) -> None:
    add_kubeconfig(parser, "that of the VIM's URL, or else its current one")


def add_config_file(parser: Parser, text: str) -> None:
    parser.add_argument("--config-file", action="append", metavar="PATH", help=text)


def add_reading(parser: Parser) -> None:
    add_cluster_of_instance(parser)
    add_config_file(
        parser, "tacker.conf, to use Tacker's database and the VIM's credentials"
    )


def add_following(parser: Parser) -> None:
    """For a command that follows an operation to its end."""
    parser.add_argument(
        "--timeout",
        type=duration,
        metavar="TIME",
        help="stop following after that time, such as 90 or 10m; the operation goes on",
    )


def add_message(parser: Parser) -> None:
    """For a command that starts operations."""
    parser.add_argument(
        "-m", "--message", type=types.message, help="say why, for history to show"
    )
    parser.set_defaults(invocation={})
