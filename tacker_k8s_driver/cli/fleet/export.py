"""tacker-k8s fleet export: the file for instances that exist."""

import argparse

from tacker_k8s_driver.cli import inputs, site_values
from tacker_k8s_driver.cli.fleet import survey
from tacker_k8s_driver.cli.lookup import by_api
from tacker_k8s_driver.cli.lookup.by_api import ApiLookup
from tacker_k8s_driver.client import instances
from tacker_k8s_driver.client.history import History
from tacker_k8s_driver.client.views import VnfInstance
from tacker_k8s_driver.fleet import exporting, schema
from tacker_k8s_driver.fleet.exporting import Existing
from tacker_k8s_driver.fleet.marks import Marks
from tacker_k8s_driver.model.problems import DriverError, check_one_instance
from tacker_k8s_driver.package import packer, yaml_writer
from tacker_k8s_driver.sources import exposure


def _vim(lookup: ApiLookup, instance: VnfInstance) -> str:
    """It is empty for a v2 instance that has no registered VIM."""
    vim = lookup.vim_of(instance)
    if vim.id not in lookup.vims:
        return ""
    namesakes = [other for other in lookup.vims.values() if other.name == vim.name]
    return vim.name if vim.name and len(namesakes) == 1 else vim.id


def _described(lookup: ApiLookup, instance: VnfInstance, known: Existing) -> Existing:
    defaults = inputs.PackageInput(
        lookup.packages.files(instance.vnfd_id), None, None
    ).defaults
    params = History(lookup.tacker, instance).params
    site_values.warn(exposure.problems(params))
    flavour = None if instance.flavour_id == packer.FLAVOUR else instance.flavour_id
    keys = {"package": instance.vnfd_id} | (
        {"api": "v2"} if instance.api == "v2" else {}
    )
    keys |= exporting.keys_for(params, defaults, flavour)
    return Existing(known.name, known.vim, known.marks, keys)


def run(args: argparse.Namespace) -> bool:
    if wrong := schema.mistakes_in({"fleet": args.fleet, "cnfs": {}, "sites": {}}):
        args.parser.error(f"FLEET {wrong[0].reason}")
    with by_api.opened(args) as lookup:
        found = [
            (one, Existing(one.name, _vim(lookup, one), marks, {}))
            for one in instances.everyone(lookup.tacker)
            if one.is_instantiated and lookup.vim_of(one).type in ("", "kubernetes")
            if not (marks := Marks.of(one.raw)) or marks.fleet == args.fleet
        ]
        sites = sorted({exporting.site_of(known) for _, known in found})
        sites = survey.chosen(sites, args.site)
        found = [pair for pair in found if exporting.site_of(pair[1]) in sites]
        if not found:
            raise DriverError(f"no instance is of the fleet {args.fleet}, or of none")
        for name in {one.name for one, _ in found}:
            check_one_instance(name, [one.id for one, _ in found if one.name == name])
        existing = [_described(lookup, *pair) for pair in found]
    print(yaml_writer.dump_all([exporting.document_of(args.fleet, existing)]), end="")
    return True
