"""tacker-k8s status: an instance's objects, and how each stands."""

import argparse

from tacker_k8s_driver.cli import clusters, output
from tacker_k8s_driver.cli.fleet import choice, overview
from tacker_k8s_driver.cli.fleet.members import Member
from tacker_k8s_driver.operations.status import ObjectStatus


def _look(member: Member) -> list[ObjectStatus]:
    summary = member.summary
    if summary.operation:
        output.remark("Its {} is {}.".format(*summary.operation))
    if not member.has_objects:
        output.remark("The instance has no objects.")
        return []
    seconds = member.settings.request_timeout
    with clusters.reached(member.access(), member.settings, seconds) as cluster:
        found, why_not_compared = overview.objects_of(member, cluster)
    if why_not_compared:
        output.remark(f"Not compared with the package: {why_not_compared}")
    return found


def _detail(entry: ObjectStatus) -> str:
    changes = f"differs in {', '.join(entry.changed)}" if entry.changed else ""
    return "; ".join(filter(None, (entry.detail, changes)))


def run(args: argparse.Namespace) -> bool:
    if args.all == bool(args.instance):
        args.parser.error("give either NAME or --all")
    if args.output == "prometheus" and not args.all:
        args.parser.error("-o prometheus needs --all")
    with choice.opened(args) as fleet:
        if args.all:
            return overview.run(fleet.everyone(), args.output)
        found = _look(fleet.one(args.instance))
    if args.output == "json":
        output.print_json(
            [
                output.ref_as_json(s.ref)
                | {"state": s.state, "detail": s.detail, "changed": s.changed}
                for s in found
            ]
        )
    elif found:
        output.print_table(
            ("KIND", "NAMESPACE", "NAME", "STATE", "DETAIL"),
            [
                (s.ref.kind, s.ref.namespace or "-", s.ref.name, s.state, _detail(s))
                for s in found
            ],
        )
    return all(entry.state == "ready" for entry in found)
