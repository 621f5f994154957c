"""The update that the options of diff and update ask for."""

import argparse
from dataclasses import dataclass, replace

from tacker_k8s_driver.cli import candidate, inputs, placeholders, site_values
from tacker_k8s_driver.cli.candidate import Candidate
from tacker_k8s_driver.cli.lookup.vnf import Vnf
from tacker_k8s_driver.client.packages import FlavouredPackage, check_same_artifacts
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import raise_if_any
from tacker_k8s_driver.operations import goal
from tacker_k8s_driver.package import customization, packer
from tacker_k8s_driver.package.edits import CONTENTS, Edits
from tacker_k8s_driver.package.request import FILES, RELEASES
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.sources import editing
from tacker_k8s_driver.sources.definition import Definition, VnfPackage


@dataclass(frozen=True)
class Proposal:
    # The value of ``additionalParams.update``.
    body: Json
    # It also knows the package that is not onboarded yet.
    definition: Definition
    package: Candidate | None = None

    @property
    def update(self) -> Update:
        return Update.parse(self.body)


def check_usage(args: argparse.Namespace) -> None:
    values = [args.var, args.var_file, args.vars_from, args.unset, args.request]
    values += [args.set, args.values, args.values_from]
    if args.revision and (args.package or any(values)):
        args.parser.error("--revision has its own package and values; give no others")
    if not args.package and (args.scalable or args.package_version):
        args.parser.error("--scalable and --package-version need a PACKAGE to pack")


def with_local_package(
    definition: Definition, package: Candidate, flavour_id: str
) -> Definition:
    local = FlavouredPackage(package.files, package.vnfd_id, flavour_id)

    def lookup(vnfd_id: str) -> VnfPackage:
        is_local = vnfd_id == package.vnfd_id != definition.vnfd_id
        return local if is_local else definition.package(vnfd_id)

    return replace(definition, package=lookup)


def _contents_of(package: Candidate) -> Json:
    """Name the files and charts of a package whose defaults do not."""
    given = inputs.PackageInput(package.files, package.request, None)
    if given.defaults.params.keys() & {FILES, RELEASES} or not package.request:
        return {}
    return {key: value for key, value in given.params.items() if key in CONTENTS}


def _edits(args: argparse.Namespace) -> Edits:
    request = (
        inputs.params_of(inputs.read_request(args.request)) if args.request else {}
    )
    edits = replace(site_values.edits(args), request=request, unset=tuple(args.unset))
    site_values.keep_credentials_out(edits, request)
    return edits


def _package(args: argparse.Namespace, vnf: Vnf, edits: Edits) -> Candidate:
    definition = vnf.definition
    present = definition.vnfd_id
    package = candidate.load(
        args,
        vnf.package_files,
        editing.variable_names(definition.params, edits),
        vnf.product,
        has_aspects=bool(definition.levels),
    )
    if package.is_packed and packer.is_copy(package.vnfd_id, present):
        package = package.with_id(present)
    if package.vnfd_id == present:
        hashes = definition.package(present).artifacts(vnf.settings).hashes
        check_same_artifacts(present, hashes, package.files)
    return package


def _checked(proposed: Proposal, vnf: Vnf) -> Proposal:
    """Raise for a ``${NAME}`` that nothing can fill, and require the others."""
    definition, package = proposed.definition, proposed.package
    target = goal.target_revision(definition, proposed.update, vnf.revisions)
    request = definition.defaults_of(target.vnfd_id).request(target.params)
    artifacts = definition.package(target.vnfd_id).artifacts(vnf.settings)
    placeholders.check_no_credential(proposed.update.edits, request, artifacts)
    before = customization.Customization.parse(definition.params.get(customization.KEY))
    required = placeholders.required_variables(
        request,
        artifacts,
        {*before.variables, *before.required},
        package.shown_as if package else None,
    )
    if required.keys() == request.customization.required.keys():
        return proposed
    edits = replace(proposed.update.edits, required_variables=required)
    return replace(proposed, body=proposed.body | {"edits": edits.as_json()})


def of(args: argparse.Namespace, vnf: Vnf) -> Proposal:
    definition = vnf.definition
    body: Json = {"replace": True} if args.replace else {}
    if args.revision:
        return Proposal(body | {"revision": args.revision}, definition)
    edits = _edits(args)
    package = _package(args, vnf, edits) if args.package else None
    if package and package.vnfd_id != definition.vnfd_id:
        definition = with_local_package(definition, package, vnf.flavour_id)
        edits = replace(edits, contents=_contents_of(package))
        body["vnfdId"] = package.vnfd_id
    if edits:
        body["edits"] = edits.as_json()
    proposed = Proposal(body, definition, package)
    raise_if_any(proposed.update.problems)
    # A repair must work for whatever runs.
    return _checked(proposed, vnf) if package or edits else proposed
