"""The options of the commands that take a package and a site's values."""

from pathlib import Path

from tacker_k8s_driver.cli import argument_types as types
from tacker_k8s_driver.cli import options
from tacker_k8s_driver.cli.options import Commands, Parser


def _add_values(parser: Parser, request: str) -> None:
    parser.add_argument("--request", type=types.existing, metavar="FILE", help=request)
    options.repeatable(
        parser, "--var", types.assignment, "NAME=VALUE", "set a variable"
    )
    options.repeatable(
        parser,
        "--var-file",
        types.existing,
        "FILE",
        "variables as YAML or JSON, in place of those of earlier files",
    )
    options.repeatable(
        parser,
        "--vars-from",
        types.variables_source,
        "secret/NAME",
        "take variables from a Secret, or a configmap/NAME, in the cluster",
    )
    options.repeatable(
        parser, "--set", types.chart_setting, "KEY=VALUE", "set a value, as helm does"
    )
    options.repeatable(
        parser,
        "--values",
        types.existing,
        "FILE",
        "values of the charts, in place of those of earlier files",
    )
    options.repeatable(
        parser,
        "--values-from",
        types.values_source,
        "secret/NAME[:KEY]",
        "take values from a Secret, or a configmap/NAME, in the cluster",
    )


def _add_packing(parser: Parser) -> None:
    options.flag(parser, "--scalable", "in packing, add an aspect for each workload")
    parser.add_argument(
        "--package-version",
        type=types.version,
        metavar="VERSION",
        help="in packing, the software version (default: the chart's, or 1.0)",
    )


def _add_package(parser: Parser, nargs: str | None, request: str) -> None:
    parser.add_argument(
        "package",
        nargs=nargs,
        type=types.package,
        metavar="PACKAGE",
        help="manifests, a kustomization, a chart, a package, or the id of a VNFD",
    )
    _add_values(parser, request)
    _add_packing(parser)


def _add_namespace(parser: Parser) -> None:
    options.add_namespace(parser)
    options.flag(parser, "--create-namespace", "create the namespace if it is absent")


def _add_update(parser: Parser) -> None:
    _add_package(parser, "?", "a request whose additionalParams are to be merged in")
    options.repeatable(
        parser,
        "--unset",
        types.removal,
        "NAME",
        "remove a variable, a value, secret/NAME, configmap/NAME or release/NAME",
    )
    parser.add_argument(
        "--revision",
        type=types.positive,
        metavar="N",
        help="go back to that revision's package and values",
    )
    options.flag(
        parser, "--replace", "make an object anew if an immutable field has changed"
    )


def add_deploy_and_update(commands: Commands) -> None:
    deploy = commands.add("deploy", "onboard a package, and instantiate it", "json")
    deploy.add_argument(
        "instance", type=types.name, metavar="NAME", help="the new VNF instance's name"
    )
    _add_package(
        deploy, None, "the instantiate request (default: the one beside a package)"
    )
    _add_namespace(deploy)
    deploy.add_argument("--vim", help="a VIM's name or id (default: the default VIM)")
    deploy.add_argument(
        "--api",
        choices=("v1", "v2"),
        default="v1",
        help="the VNF LCM API; v2 needs tacker-k8s-conductor (default: v1)",
    )
    options.flag(deploy, "--adopt", "take over what helm or kubectl has made of it")
    deploy.add_argument(
        "--release", metavar="NAME", help="the release's name (default: the chart's)"
    )
    options.flag(deploy, "--yes", "do not ask before adopting")
    options.add_cluster_of_instance(deploy)
    options.flag(deploy, "--test", "run the charts' tests, now and in later updates")
    options.flag(deploy, "--keep", "do not roll back after a failure")
    options.add_cloud(deploy)
    options.add_following(deploy)
    options.add_message(deploy)

    update = commands.on_instance(
        "update", "move to another package or other values; with neither, repair"
    )
    _add_update(update)
    options.flag(
        update, "--keep", "do not restore the previous revision after a failure"
    )
    options.flag(update, "--test", "run the charts' tests, and fail if one does")
    options.flag(update, "--yes", "replace or prune objects, and drop values, unasked")
    options.add_cluster_of_instance(update)
    options.add_following(update)
    options.add_message(update)


def add_diff(commands: Commands) -> None:
    diff = commands.on_instance(
        "diff", "show what an update would change; with no argument, the drift"
    )
    _add_update(diff)
    options.add_reading(diff)
    options.flag(diff, "--summary", "only name what would change, run and restart")


def add_pack(commands: Commands) -> None:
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
    options.flag(pack, "--scalable", "add a VDU and an aspect for each workload")
    pack.add_argument(
        "--version", type=types.version, help="the software version (default: 1.0)"
    )
    options.repeatable(
        pack,
        "--var",
        types.declaration,
        "NAME[=DEFAULT]",
        "declare a variable",
        "declared",
    )
    options.repeatable(
        pack, "--describe", types.assignment, "NAME=TEXT", "say what a variable is"
    )
    options.repeatable(
        pack,
        "--values",
        types.existing,
        "FILE",
        "add a file of chart values",
        "packed_values",
    )
    options.add_namespace(pack)


def add_checks(commands: Commands) -> None:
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
            help="manifests, kustomizations and charts, or one package",
        )
        _add_values(
            command, "the instantiate request (default: NAME.request.json beside it)"
        )
        _add_packing(command)
        _add_namespace(command)
    for command in (plan, rehearse):
        options.add_kubeconfig(command)
    options.flag(plan, "--offline", "ask no cluster")
    options.flag(rehearse, "--hold", "wait for a key before cleaning up")
