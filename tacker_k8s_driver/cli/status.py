"""tacker-k8s status: an instance's objects, and how each stands."""

import argparse

from tacker_k8s_driver.cli import clusters, output
from tacker_k8s_driver.cli.fleet import choice, overview, stored
from tacker_k8s_driver.cli.fleet.members import Member
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations.status import ObjectStatus
from tacker_k8s_driver.rules import drift

# The objects to show, and whether all is well.
_Status = tuple[list[ObjectStatus], bool]


def _of_cluster(member: Member) -> _Status:
    seconds = member.settings.request_timeout
    with clusters.reached(member.access(), member.settings, seconds) as cluster:
        found, why_not_compared = overview.objects_of(member, cluster)
    if why_not_compared:
        output.remark(f"Not compared with the package: {why_not_compared}")
    return found, all(entry.state == "ready" for entry in found)


def _of_last_check(member: Member) -> _Status:
    if not (result := member.summary.last_check):
        raise DriverError(stored.NOT_CHECKED)
    counts = f"{result.ready} of {result.total} objects ready, {result.drifted} drifted"
    told = counts if result.is_read else "the cluster was not read"
    more = f" ({result.unlisted} more are not listed)" if result.unlisted else ""
    output.remark(f"By the conductor's check of {stored.age(result)}: {told}{more}.")
    if warning := stored.warning(result):
        output.remark(f"But {warning}.")
    is_well = result.ready == result.total and not (result.drifted or warning)
    return list(map(stored.status_of, result.listed)), is_well


def _look(member: Member, *, asks_cluster: bool) -> _Status:
    if operation := member.summary.operation:
        output.remark("Its {} is {}.".format(*operation))
    if not member.has_objects:
        output.remark("The instance has no objects.")
        return [], True
    try:
        if asks_cluster:
            return _of_cluster(member)
    except DriverError:
        if member.knows_its_cluster or not member.summary.last_check:
            raise
    found, is_well = _of_last_check(member)
    return found, is_well and not operation


def _detail(entry: ObjectStatus) -> str:
    is_news = entry.is_paused and drift.PAUSED not in entry.detail
    return "; ".join(filter(None, (entry.description, drift.PAUSED if is_news else "")))


def run(args: argparse.Namespace) -> bool:
    if args.all == bool(args.instance):
        args.parser.error("give either NAME or --all")
    if args.output == "prometheus" and not args.all:
        args.parser.error("-o prometheus needs --all")
    with choice.opened(args) as fleet:
        if args.all:
            members = fleet.everyone()
            return overview.run(members, args.output, asks_clusters=not args.stored)
        found, is_well = _look(fleet.one(args.instance), asks_cluster=not args.stored)
    if args.output == "json":
        output.print_json(
            [
                output.ref_as_json(s.ref)
                | {"state": s.state, "detail": s.detail, "changed": s.changed}
                | {"paused": s.is_paused}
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
    return is_well
