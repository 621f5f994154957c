"""The commands under ``tacker-k8s fleet``, and their options."""

from tacker_k8s_driver.cli import argument_types as types
from tacker_k8s_driver.cli import options
from tacker_k8s_driver.cli.options import Commands, Parser


def _add_sites(parser: Parser) -> None:
    options.repeatable(
        parser, "--site", types.name, "SITE", "only this site, or those of a pattern"
    )
    options.add_cloud(parser)


def add(commands: Commands) -> None:
    fleet = Commands(commands.add("fleet", "run the CNFs of many sites from one file"))

    def on_file(name: str, text: str) -> Parser:
        command = fleet.add(name, text, "json", module=f"fleet.{name}")
        command.add_argument(
            "file", type=types.existing, metavar="FILE", help="the fleet file"
        )
        _add_sites(command)
        return command

    diff = on_file("diff", "show what apply would change")
    options.add_cluster_of_instance(diff)
    options.flag(diff, "--summary", "only name the instances, and ask no cluster")

    apply = on_file("apply", "create and update instances, wave by wave")
    options.flag(apply, "--prune", "delete the instances that have left the file")
    options.flag(apply, "--delete-data", "with --prune, also delete their data")
    options.flag(apply, "--test", "run the tests of each chart that is changed")
    options.flag(apply, "--yes", "do not ask")
    options.add_following(apply)
    options.add_message(apply)

    status = on_file(
        "status", "show how each instance stands, and if it is as the file"
    )
    options.add_cluster_of_instance(status)

    export = fleet.add(
        "export", "print the file for instances that exist", module="fleet.export"
    )
    export.add_argument("fleet", metavar="FLEET", help="the fleet's name")
    _add_sites(export)

    fleet.add("schema", "print the file's JSON Schema", module="fleet.schema")
