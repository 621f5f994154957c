"""tacker-k8s deploy: from a folder, a chart or a package to a running instance."""

import argparse
import uuid

from tacker_k8s_driver.cli import candidate, inputs, output, site_values
from tacker_k8s_driver.cli.candidate import Candidate
from tacker_k8s_driver.cli.following import Follower, Narrator
from tacker_k8s_driver.client import instances
from tacker_k8s_driver.client.packages import Packages
from tacker_k8s_driver.client.tacker import Refused, Tacker
from tacker_k8s_driver.client.views import Occurrence, VnfInstance
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import values_files


def _check_name_is_free(args: argparse.Namespace, tacker: Tacker) -> None:
    for other in instances.named(tacker, args.instance):
        follower = Follower.of(args, tacker, other)
        follower.check_idle()
        way = f"remove it with {follower.command('delete')}"
        if other.is_instantiated:
            way = f"change it with {follower.command('update')}, or {way}"
        raise DriverError(f"{other.name} exists already; {way}")


def _flavour_id(given: inputs.Given) -> str:
    known = [str(flavour.id) for flavour in given.flavours]
    if len(known) != 1:
        raise DriverError(
            f"the package has the flavours {', '.join(known) or '(none)'}; "
            "name one as flavourId in a --request"
        )
    return known[0]


def _request(args: argparse.Namespace, package: Candidate, own: Json | None) -> Json:
    body = package.request if own is None else own
    given = inputs.Given(package.files, body, args.namespace)
    changes = site_values.patch(args, given.params, given.defaults)
    request = {
        **(body or {}),
        "flavourId": (body or {}).get("flavourId") or _flavour_id(given),
        "additionalParams": values_files.overlaid(given.params, changes),
    }
    # Raises for a bad parameter, flavour or level, before anything is onboarded.
    inputs.Given(package.files, request, None).check()
    return request


def _create(tacker: Tacker, name: str, vnfd_id: str) -> VnfInstance:
    body = {"vnfdId": vnfd_id, "vnfInstanceName": name}
    return VnfInstance(tacker.call("POST", instances.PATH, body))


def _clean_up(follower: Follower, failed: Occurrence) -> bool:
    """Roll back, and free the name for the next try."""
    follower.tell_cause(failed)
    ended = failed
    if failed.state == "FAILED_TEMP":
        ended = follower.resume(failed, "rollback")
    if ended.state != "ROLLED_BACK":
        return follower.conclude(ended)
    follower.tacker.send("DELETE", instances.path_of(follower.instance.id))
    output.remark(f"Nothing of {follower.instance.name} is left.")
    follower.print_json(
        Occurrence(ended.raw | {"error": failed.raw.get("error")}), exists=False
    )
    return False


def run(args: argparse.Namespace) -> bool:
    tacker, narrator = Tacker(args.os_cloud), Narrator(as_json=bool(args.output))
    _check_name_is_free(args, tacker)
    own = inputs.read_request(args.request) if args.request else None
    in_request = site_values.stored_variables(inputs.params_of(own or {}))
    with Packages(tacker) as packages:
        names = [*in_request, *site_values.variables(args)]
        package = candidate.load(args, packages.files, names)
        request = _request(args, package, own)
        if args.vim:
            vim = instances.kubernetes_vim(instances.vims(tacker), args.vim)
            link = {"id": str(uuid.uuid4()), "vimId": vim.id, "vimType": vim.type}
            request["vimConnectionInfo"] = [link]
        package.onboard(packages, narrator.say)
    instance = _create(tacker, args.instance, package.vnfd_id)
    follower = Follower(args, tacker, instance, narrator)
    try:
        ended = follower.operate("instantiate", request, "Instantiate")
    except Refused:  # the request, so no operation has begun
        tacker.send("DELETE", instances.path_of(instance.id))
        raise
    if ended.state == "COMPLETED" or args.keep:
        return follower.conclude(ended)
    return _clean_up(follower, ended)
