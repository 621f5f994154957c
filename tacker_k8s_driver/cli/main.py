"""Pack, check and rehearse a CNF package for Tacker, and look into a live one."""

import argparse
import importlib
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from tacker_k8s_driver.cli import output
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import packer
from tacker_k8s_driver.package.checks import DATA_KEY, DATA_KEY_IS
from tacker_k8s_driver.package.request import NAMESPACE

FINDINGS = 1
INTERRUPTED = 130


def _existing(text: str) -> Path:
    if not os.path.exists(text):
        raise argparse.ArgumentTypeError(f"no such file or folder: {text}")
    return Path(text)


def _namespace(text: str) -> str:
    if not NAMESPACE.fullmatch(text):
        raise argparse.ArgumentTypeError(
            "use up to 63 lower-case letters, digits and -"
        )
    return text


def _declaration(text: str) -> tuple[str, str | None]:
    # The locale may have failed to decode it.
    name, equals, value = os.fsencode(text).decode(errors="replace").partition("=")
    if not DATA_KEY.fullmatch(name):
        raise argparse.ArgumentTypeError(f"a variable needs {DATA_KEY_IS}")
    return name, value if equals else None


def _assignment(text: str) -> tuple[str, str]:
    name, value = _declaration(text)
    if value is None:
        raise argparse.ArgumentTypeError(f"write {name}=...")
    return name, value


def _version(text: str) -> str:
    if not re.fullmatch(r"\w[-+.~\w]{0,62}", text, re.ASCII):
        raise argparse.ArgumentTypeError("use up to 63 letters, digits and . - + _ ~")
    return text


def _repeatable(
    parser: argparse.ArgumentParser,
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
        help=text,
        dest=dest,
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tacker-k8s", description=__doc__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(
        name: str, text: str, *formats: str, module: str = ""
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=text, description=text.capitalize() + ".")
        sub.set_defaults(module=module or name)
        if formats:
            sub.add_argument("-o", "--output", choices=formats, help="output format")
        return sub

    pack = command("pack", "turn manifests or charts into a package and its request")
    pack.add_argument(
        "inputs",
        nargs="+",
        type=_existing,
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
    pack.add_argument(
        "--scalable",
        action="store_true",
        help="add a VDU and an aspect for each workload",
    )
    pack.add_argument(
        "--version",
        type=_version,
        default=packer.VERSION,
        help=f"the software version (default: {packer.VERSION})",
    )
    _repeatable(
        pack, "--var", _declaration, "NAME[=DEFAULT]", "declare a variable", "declared"
    )
    _repeatable(pack, "--describe", _assignment, "NAME=TEXT", "say what a variable is")
    _repeatable(
        pack,
        "--values",
        _existing,
        "FILE",
        "add a file of chart values",
        "packed_values",
    )
    images = command("images", "list the images that a site needs", "json")
    lint = command("lint", "find a package's mistakes, offline", "json")
    plan = command(
        "plan", "show what would be created, and run the preflight", "json", "yaml"
    )
    plan.add_argument("--offline", action="store_true", help="ask no cluster")
    rehearse = command(
        "try", "instantiate on a cluster, and clean up", "json", module="rehearse"
    )
    rehearse.add_argument(
        "--hold", action="store_true", help="wait for a key before cleaning up"
    )
    status = command("status", "show how an instance's objects stand", "json")
    recover = command("recover", "free an operation that a dead conductor left", "json")
    recover.add_argument("--yes", action="store_true", help="do it, not only say it")
    for sub in (lint, plan, rehearse, images):
        sub.add_argument(
            "inputs",
            nargs="+",
            type=_existing,
            metavar="PACKAGE",
            help="a zip, a package's folder, or plain manifests",
        )
        sub.add_argument(
            "--request",
            type=_existing,
            metavar="FILE",
            help="the instantiate request (default: NAME.request.json beside it)",
        )
        _repeatable(sub, "--var", _assignment, "NAME=VALUE", "set a variable")
        _repeatable(
            sub, "--var-file", _existing, "FILE", "set variables from YAML or JSON"
        )
        _repeatable(sub, "--values", _existing, "FILE", "set values of the charts")
    for sub in (pack, lint, plan, rehearse, images):
        sub.add_argument(
            "-n", "--namespace", type=_namespace, help="the request's namespace"
        )
    for sub in (plan, rehearse):
        sub.add_argument("--kubeconfig", metavar="FILE", help="default: as for kubectl")
        sub.add_argument("--context", help="default: the kubeconfig's current one")
    for sub in (status, recover):
        sub.add_argument(
            "instance", metavar="INSTANCE", help="a VNF instance's id or name"
        )
        sub.add_argument(
            "--config-file", action="append", metavar="PATH", help="tacker.conf"
        )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    output.use_utf8()
    args = _parser().parse_args(arguments)
    if args.module == "pack":
        # The name goes into the VNFD, and the locale may have failed to decode it.
        args.name = os.fsencode(args.name or args.output.stem).decode(errors="replace")
    try:
        # Imported only now, so that lint never pays for the Kubernetes client.
        succeeded = importlib.import_module(f"{__package__}.{args.module}").run(args)
        sys.stdout.flush()
    except DriverError as error:
        output.complain(error)
        return FINDINGS
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FINDINGS
    except OSError as error:
        output.complain(DriverError(f"{error.filename or 'failed'}: {error.strerror}"))
        return FINDINGS
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0 if succeeded else FINDINGS
