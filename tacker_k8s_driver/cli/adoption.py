"""Shows what adopting would change in a cluster, before there is an instance."""

import argparse
import contextlib
import logging
import sys
from collections.abc import Sequence
from dataclasses import replace

from tacker_k8s_driver.cli import clusters, confirmation, diff, inputs, output
from tacker_k8s_driver.client.views import Vim
from tacker_k8s_driver.engine.inventory import Inventory, NullStore
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.revision_records import CurrentRevision
from tacker_k8s_driver.kube import kubeconfig, kubeconfig_files
from tacker_k8s_driver.kube.access import Access
from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.operations import adopt, preview
from tacker_k8s_driver.operations.preview import Difference, Preview
from tacker_k8s_driver.rules import comparison
from tacker_k8s_driver.rules.changes import Action
from tacker_k8s_driver.rules.ownership import LABEL, Role
from tacker_k8s_driver.rules.redaction import LAST_APPLIED
from tacker_k8s_driver.sources.cnf import Cnf


def access_to(args: argparse.Namespace, vim: Vim) -> Access:
    """No label can prove the cluster yet, so only its URL or --context does."""
    context = args.context or kubeconfig_files.context_for(args.kubeconfig, vim.url)
    access = kubeconfig.load(args.kubeconfig, context)[0]
    if not (args.context or kubeconfig_files.is_same_server(access.url, vim.url)):
        raise DriverError(f"no context has the VIM's URL, {vim.url}; give --context")
    return access


def _unlabelled(state: Json) -> Json:
    labels = {
        k: v for k, v in (dig(state, "metadata", "labels") or {}).items() if k != LABEL
    }
    bare = comparison.patched(state, {"metadata": {"labels": None}})
    return state and comparison.patched(bare, {"metadata": {"labels": labels or None}})


def _beyond_marks(found: Sequence[Difference]) -> list[Difference]:
    """Every object gets the instance's label, which would drown the rest."""
    trimmed = (
        replace(
            one,
            fields=[f for f in one.fields if not f.endswith((LABEL, LAST_APPLIED))],
            after=_unlabelled(one.after),
        )
        for one in found
    )
    return [one for one in trimmed if one.fields or one.action is not Action.UPDATE]


def preview_of(
    access: Access, given: inputs.PackageInput
) -> tuple[Preview | None, str]:
    """Also say what would be adopted. With nothing there, there is no preview."""
    settings, log = given.settings, logging.getLogger("tacker_k8s_driver")
    cnf = Cnf(given.request, given.artifacts, given.replica_policy)
    with clusters.reached(access, settings, settings.ready_timeout) as cluster:
        op = Operation(
            inputs.NO_INSTANCE_YET, Inventory(NullStore()), cluster, settings, log
        )
        op.current = CurrentRevision(namespace=cnf.namespace)
        if not (wanted := adopt.wanted(op, cnf)):
            return None, "Nothing of it is there to adopt, so all would be created"
        found = preview.of_wanted(op, wanted, [cnf], {})
    named = (r for r in op.inventory if r.role is Role.RELEASE or not r.release)
    adopted = ", ".join(str(record.ref) for record in named)
    return replace(
        found, differences=_beyond_marks(found.differences)
    ), f"Would adopt: {adopted}"


def confirm(args: argparse.Namespace, given: inputs.PackageInput, vim: Vim) -> None:
    try:
        found, adopted = preview_of(access_to(args, vim), given)
    except DriverError as error:
        found, adopted = None, f"Not compared with the cluster: {error.problems[0]}"
    with contextlib.redirect_stdout(sys.stderr if args.output else sys.stdout):
        if found:
            diff.print_text(replace(found, problems=[]))
        print(output.printable(adopted), flush=True)
    raise_if_any(found.problems if found and not args.yes else ())
    confirmation.require(args, f"Adopt that as {args.instance}?")
