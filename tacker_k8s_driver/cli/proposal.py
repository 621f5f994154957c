"""The update that the options of diff and update ask for."""

import argparse
from dataclasses import dataclass, replace

from tacker_k8s_driver.cli import candidate, inputs, site_values
from tacker_k8s_driver.cli.candidate import Candidate
from tacker_k8s_driver.cli.fleet.members import Member
from tacker_k8s_driver.client.packages import FlavouredPackage, check_same_artifacts
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.package import values_files
from tacker_k8s_driver.package.defaults import Defaults
from tacker_k8s_driver.package.request import FILES, RELEASES
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.rules import comparison
from tacker_k8s_driver.sources.definition import Definition, VnfPackage

_NAME_THE_CONTENTS = (FILES, RELEASES, "use_helm")


@dataclass(frozen=True)
class Proposal:
    # The value of ``additionalParams.update``.
    body: Json
    # It also knows the package that is not onboarded yet.
    definition: Definition
    package: Candidate | None = None

    @property
    def update(self) -> Update:
        parsed = Update.of_heal({"additionalParams": {"update": self.body}})
        assert parsed
        return parsed


def check_usage(args: argparse.Namespace) -> None:
    values = (args.var, args.var_file, args.values, args.set, args.unset, args.request)
    if args.revision and (args.package or any(values)):
        args.parser.error("--revision has its own package and values; give no others")
    if not args.package and (args.scalable or args.package_version):
        args.parser.error("--scalable and --package-version need a PACKAGE to pack")


def _knowing(definition: Definition, package: Candidate, flavour_id: str) -> Definition:
    local = FlavouredPackage(package.files, package.vnfd_id, flavour_id)

    def lookup(vnfd_id: str) -> VnfPackage:
        is_local = vnfd_id == package.vnfd_id != definition.vnfd_id
        return local if is_local else definition.package(vnfd_id)

    return replace(definition, package=lookup)


def _contents_of(package: Candidate, stored: Json) -> Json:
    """Name the files and charts of a package whose defaults do not."""
    given = inputs.Given(package.files, package.request, None)
    if given.defaults.params.keys() & {FILES, RELEASES} or not package.request:
        return {}
    # Its request then serves as its defaults, under the site's own values.
    contents = Defaults(
        {k: v for k, v in given.params.items() if k in _NAME_THE_CONTENTS}
    )
    moved = contents.under(contents.taking_over(stored, Defaults()))
    return {key: moved.get(key) for key in _NAME_THE_CONTENTS if key in moved | stored}


def of(args: argparse.Namespace, member: Member) -> Proposal:
    definition = member.definition
    body: Json = {"replace": True} if args.replace else {}
    if args.revision:
        return Proposal(body | {"revision": args.revision}, definition)
    changes = (
        inputs.params_of(inputs.read_request(args.request)) if args.request else {}
    )
    package, vnfd_id = None, definition.vnfd_id
    if args.package:
        stored = site_values.stored_variables(
            comparison.patched(definition.params, changes)
        )
        names = {*stored, *site_values.variables(args)} - set(args.unset)
        package = candidate.load(
            args,
            member.package_files,
            names,
            member.product,
            has_aspects=bool(definition.levels),
        )
        vnfd_id = package.vnfd_id
        if vnfd_id == definition.vnfd_id:
            hashes = definition.package(vnfd_id).artifacts(member.settings).hashes
            check_same_artifacts(vnfd_id, hashes, package.files)
    if package and vnfd_id != definition.vnfd_id:
        definition = _knowing(definition, package, member.flavour_id)
        changes, body["vnfdId"] = (
            _contents_of(package, definition.params) | changes,
            vnfd_id,
        )
    params = comparison.patched(
        definition.params_for_move(definition.params, vnfd_id), changes
    )
    options = site_values.patch(args, params, definition.defaults_of(vnfd_id))
    if changes := values_files.overlaid(changes, options):
        body["params"] = changes
    return Proposal(body, definition, package)
