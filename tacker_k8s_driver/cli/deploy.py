"""tacker-k8s deploy: from a folder, a chart or a package to a running instance."""

import argparse
import sys
import uuid
from dataclasses import replace

from tacker_k8s_driver.cli import (
    candidate,
    hints,
    inputs,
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
from tacker_k8s_driver.client.views import Occurrence, Vim
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import v2
from tacker_k8s_driver.sources import editing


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


def _given(
    args: argparse.Namespace, packages: Packages
) -> tuple[Candidate, inputs.Given]:
    """Raise for all that can be told before anything is onboarded."""
    edits = site_values.edits(args)
    own = inputs.read_request(args.request) if args.request else None
    params = inputs.params_of(own or {})
    site_values.keep_credentials_out(edits, params)
    package = candidate.load(
        args, packages.files, editing.variable_names(params, edits)
    )
    body = package.request if own is None else own
    given = inputs.Given(
        package.files, body, args.namespace, edits, args.create_namespace
    )
    if body is not None and not body.get("flavourId"):
        given = replace(given, body=body | {"flavourId": _flavour_id(given)})
    given.check()
    placeholders.check_no_credential(edits, given.request, given.artifacts)
    for doubt in placeholders.with_no_variables(given.request, given.artifacts):
        output.remark(output.finding(doubt, "warning", sys.stderr))
    return package, given.with_required_variables(package.shown_as)


def _request(given: inputs.Given) -> Json:
    body = given.body or {"flavourId": _flavour_id(given)}
    return body | {"additionalParams": given.params}


def _connection(api: str, vim: Vim) -> Json | list[Json]:
    if api == "v2":
        return {"vim": {"vimId": vim.id, "vimType": v2.KUBERNETES_VIMS[0]}}
    return [{"id": str(uuid.uuid4()), "vimId": vim.id, "vimType": vim.type}]


def _clean_up(follower: Follower, failed: Occurrence) -> bool:
    """Roll back, and free the name for the next try."""
    follower.tell_cause(failed)
    ended = failed
    if failed.state == "FAILED_TEMP":
        ended = follower.resume(failed, "rollback")
    if ended.state != "ROLLED_BACK":
        return follower.conclude(ended)
    follower.tacker.send("DELETE", follower.instance.path)
    output.remark(f"Nothing that {follower.instance.name} made is left.")
    follower.print_json(
        Occurrence(ended.raw | {"error": failed.raw.get("error")}), exists=False
    )
    return False


def run(args: argparse.Namespace) -> bool:
    tacker, narrator = Tacker(args.os_cloud), Narrator(as_json=bool(args.output))
    _check_name_is_free(args, tacker)
    with Packages(tacker) as packages:
        package, given = _given(args, packages)
        request = _request(given)
        if args.vim:
            vim = instances.kubernetes_vim(instances.vims(tacker), args.vim)
            request["vimConnectionInfo"] = _connection(args.api, vim)
        vnfd_id = package.onboard(packages, narrator.say)
    instance = instances.create(tacker, args.api, args.instance, vnfd_id)
    follower = Follower(args, tacker, instance, narrator)
    try:
        ended = follower.operate("instantiate", request, "Instantiate")
    except Refused:  # the request, so no operation has begun
        tacker.send("DELETE", instance.path)
        raise
    if ended.state == "COMPLETED":
        made = instances.show(tacker, instance)
        if made.is_of_tackers_v2_driver:
            raise DriverError(
                f"Tacker's own driver has made {made.name}, and knows only some of "
                f"the request; {hints.NEEDS_CONDUCTOR}"
            )
        narrator.say(summary.of(given, made))
        return follower.conclude(ended)
    succeeded = follower.conclude(ended) if args.keep else _clean_up(follower, ended)
    hints.tell(ended.error.splitlines())
    return succeeded
