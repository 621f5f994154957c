"""tacker-k8s diff: the change set of an update, or the drift. Writes nothing."""

import argparse
import difflib
import sys

from tacker_k8s_driver.cli import clusters, output, proposal
from tacker_k8s_driver.cli.lookup import choice
from tacker_k8s_driver.cli.lookup.vnf import Vnf
from tacker_k8s_driver.cli.proposal import Proposal
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.operations import preview
from tacker_k8s_driver.operations.preview import Difference, Preview
from tacker_k8s_driver.package import yaml_writer
from tacker_k8s_driver.rules.changes import Action

_LINE_COLOURS = {"+": output.GREEN, "-": output.RED, "@": output.CYAN}


def preview_of(vnf: Vnf, proposed: Proposal) -> Preview:
    raise_if_any(proposed.update.problems)
    seconds = vnf.settings.ready_timeout
    with clusters.reached(vnf.access(), vnf.settings, seconds) as cluster:
        op = vnf.operation(cluster)
        live = vnf.deployed(op).live
        asked = proposed.definition, vnf.revisions, proposed.update
        return preview.run(op, *asked, vnf.past_updates, live)


def _lines(state: Json) -> list[str]:
    return yaml_writer.dump_all([state], sort_keys=True).splitlines() if state else []


def unified(difference: Difference) -> list[str]:
    ref = difference.ref
    name = "/".join(filter(None, (ref.kind, ref.namespace, ref.name)))
    before, after = difference.before, difference.after
    return list(
        difflib.unified_diff(
            _lines(before),
            _lines(after),
            f"live/{name}" if before else "/dev/null",
            f"wanted/{name}" if after else "/dev/null",
            lineterm="",
        )
    )


def consequences(found: Preview) -> list[str]:
    def named(action: Action) -> list[str]:
        return [str(d.ref) for d in found.differences if d.action is action]

    pods = [pod for one in found.differences for pod in one.restarted_pods]
    lists = {
        "Would create": named(Action.CREATE),
        "Would update": named(Action.UPDATE),
        "Would replace": named(Action.REPLACE),
        "Would prune": named(Action.PRUNE),
        "Would keep": [f"{kept.subject} ({kept.reason})" for kept in found.kept],
        "Would still differ": [f"{r.subject} ({r.reason})" for r in found.remarks],
        "Would run the hooks": list(map(str, dict.fromkeys(found.hooks))),
        "Would restart the Pods": pods,
        "Would settle": [f"{one.subject} ({one.reason})" for one in found.divergences],
    }
    return [f"{title}: {', '.join(names)}" for title, names in lists.items() if names]


def as_json(found: Preview, *, is_summary: bool = False) -> Json:
    objects = [
        output.ref_as_json(one.ref)
        | {"action": one.action, "source": one.source, "changed": one.fields}
        | {"restartedPods": one.restarted_pods}
        | {"diff": None if is_summary else "\n".join(unified(one))}
        for one in found.differences
    ]
    return {
        "objects": objects,
        "hooks": list(map(output.ref_as_json, found.hooks)),
        "kept": [kept.subject for kept in found.kept],
        "divergences": list(map(str, found.divergences)),
        "remarks": list(map(str, found.remarks)),
        "problems": list(map(output.finding_as_json, found.problems)),
    }


def print_text(found: Preview, *, is_summary: bool = False) -> None:
    if found.differences and not is_summary:
        for line in (line for one in found.differences for line in unified(one)):
            colour = _LINE_COLOURS.get(line[0])
            print(output.painted(output.printable(line), colour))
        print()
    for line in consequences(found):
        print(output.printable(line))
    if found.problems:
        sys.stdout.flush()
        output.complain(DriverError("the update would be refused", *found.problems))


def run(args: argparse.Namespace) -> bool:
    proposal.check_usage(args)
    with choice.opened(args) as lookup:
        vnf = lookup.one(args.instance)
        if not vnf.summary.revision:
            raise DriverError(f"{vnf.summary.name} is not instantiated")
        found = preview_of(vnf, proposal.of(args, vnf))
    for warning in found.warnings:
        output.warn(warning)
    if args.output:
        output.print_json(as_json(found, is_summary=args.summary))
    else:
        print_text(found, is_summary=args.summary)
    findings = found.differences, found.kept, found.divergences, found.problems
    return not (any(findings) or found.warnings)
