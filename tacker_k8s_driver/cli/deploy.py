"""tacker-k8s deploy: from a folder, a chart or a package to a running instance."""

import argparse
import uuid
from collections.abc import Callable, Iterable
from dataclasses import replace

from tacker_k8s_driver.cli import (
    candidate,
    hints,
    inputs,
    invocations,
    output,
    placeholders,
    site_values,
    summary,
)
from tacker_k8s_driver.cli.candidate import Candidate
from tacker_k8s_driver.cli.following import Follower, Narrator
from tacker_k8s_driver.client import instances
from tacker_k8s_driver.client.packages import Packages
from tacker_k8s_driver.client.tacker import Refused, Tacker
from tacker_k8s_driver.client.views import Occurrence, Vim, VnfInstance
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import v2
from tacker_k8s_driver.package.request import ADOPT, flag
from tacker_k8s_driver.sources import editing


def _check_name_is_free(args: argparse.Namespace, tacker: Tacker) -> None:
    for other in instances.named(tacker, args.instance):
        follower = Follower.of(args, tacker, other)
        follower.check_idle()
        way = f"remove it with {follower.command('delete')}"
        if other.is_instantiated:
            way = f"change it with {follower.command('update')}, or {way}"
        raise DriverError(f"{other.name} exists already; {way}")


def _flavour_id(given: inputs.PackageInput) -> str:
    known = [str(flavour.id) for flavour in given.flavours]
    if len(known) != 1:
        raise DriverError(
            f"the package has the flavours {', '.join(known) or '(none)'}; "
            "name one as flavourId in a --request"
        )
    return known[0]


def checked(
    given: inputs.PackageInput,
    package: Candidate,
    warn: Callable[[Iterable[Problem]], None],
) -> inputs.PackageInput:
    """Return it with its flavour, and with the variables that the cluster must give."""
    if given.body is not None and not given.body.get("flavourId"):
        given = replace(given, body=given.body | {"flavourId": _flavour_id(given)})
    given.check()
    placeholders.check_no_credential(given.edits, given.request, given.artifacts)
    warn(placeholders.with_no_variables(given.request, given.artifacts))
    return given.with_required_variables(package.shown_as)


def _given(
    args: argparse.Namespace, packages: Packages
) -> tuple[Candidate, inputs.PackageInput]:
    """Raise for all that can be told before anything is onboarded."""
    edits = site_values.edits(args)
    own = inputs.read_request(args.request) if args.request else None
    params = inputs.params_of(own or {})
    site_values.keep_credentials_out(edits, params)
    package = candidate.load(
        args, packages.files, editing.variable_names(params, edits)
    )
    body = package.request if own is None else own
    given = inputs.PackageInput(
        package.files,
        body,
        args.namespace,
        edits,
        args.create_namespace,
        inputs.params_for(vars(args)),
    )
    return package, checked(given, package, site_values.warn)


def request_of(given: inputs.PackageInput) -> Json:
    body = given.body or {"flavourId": _flavour_id(given)}
    return body | {"additionalParams": given.params}


def connection_to(api: str, vim: Vim) -> Json | list[Json]:
    if api == "v2":
        return {"vim": {"vimId": vim.id, "vimType": v2.KUBERNETES_VIMS[0]}}
    return [{"id": str(uuid.uuid4()), "vimId": vim.id, "vimType": vim.type}]


def instantiate(follower: Follower, request: Json) -> Occurrence:
    try:
        return invocations.operate(follower, "instantiate", request, "Instantiate")
    except Refused:  # the request, so no operation has begun
        follower.tacker.send("DELETE", follower.instance.path)
        raise


def made(follower: Follower) -> VnfInstance:
    """Return the instance, once its instantiate has completed."""
    instance = instances.show(follower.tacker, follower.instance)
    if instance.is_of_tackers_v2_driver:
        raise DriverError(
            f"Tacker's own driver has made {instance.name}, and knows only some of "
            f"the request; {hints.NEEDS_CONDUCTOR}"
        )
    return instance


def undo(follower: Follower, failed: Occurrence) -> Occurrence:
    """Roll back, and if that ends ROLLED_BACK free the name for the next try."""
    ended = failed
    if failed.state == "FAILED_TEMP":
        ended = follower.resume(failed, "rollback")
    if ended.state == "ROLLED_BACK":
        follower.tacker.send("DELETE", follower.instance.path)
    return ended


def _clean_up(follower: Follower, failed: Occurrence) -> bool:
    follower.tell_cause(failed)
    if (ended := undo(follower, failed)).state != "ROLLED_BACK":
        return follower.conclude(ended)
    name = follower.instance.name
    output.remark(
        f"Nothing that was there is deleted, and {name} is removed."
        if flag(failed.params.get(ADOPT))
        else f"Nothing that {name} made is left."
    )
    follower.print_json(
        Occurrence(ended.raw | {"error": failed.raw.get("error")}), exists=False
    )
    return False


def run(args: argparse.Namespace) -> bool:
    tacker, narrator = Tacker(args.os_cloud), Narrator(as_json=bool(args.output))
    _check_name_is_free(args, tacker)
    with Packages(tacker) as packages:
        package, given = _given(args, packages)
        request = request_of(given)
        known = instances.vims(tacker) if args.vim or given.request.adopts else []
        vim = instances.default_vim(known)
        if args.vim:
            vim = instances.kubernetes_vim(known, args.vim)
            request["vimConnectionInfo"] = connection_to(args.api, vim)
        if given.request.adopts:
            # Imported only now, as no other deploy needs the Kubernetes client.
            from tacker_k8s_driver.cli import adoption

            adoption.confirm(args, given, vim)
        vnfd_id = package.onboard(packages, narrator.say)
    instance = instances.create(tacker, args.api, args.instance, vnfd_id)
    follower = Follower(args, tacker, instance, narrator)
    ended = instantiate(follower, request)
    if ended.state == "COMPLETED":
        narrator.say(summary.of(given, made(follower)))
        return follower.conclude(ended)
    succeeded = follower.conclude(ended) if args.keep else _clean_up(follower, ended)
    hints.tell(ended.error.splitlines())
    return succeeded
