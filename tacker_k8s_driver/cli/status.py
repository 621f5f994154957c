"""tacker-k8s status: an instance's objects, and how each stands."""

import argparse

from tacker_k8s_driver.cli import clusters, output
from tacker_k8s_driver.cli.lookup import choice, last_check, overview
from tacker_k8s_driver.cli.lookup.vnf import Vnf
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations.status import ObjectStatus
from tacker_k8s_driver.rules import drift

# The objects to show, and whether all is well.
_Status = tuple[list[ObjectStatus], bool]


def _of_cluster(vnf: Vnf) -> _Status:
    seconds = vnf.settings.request_timeout
    with clusters.reached(vnf.access(), vnf.settings, seconds) as cluster:
        found, why_not_compared = overview.objects_of(vnf, cluster)
    if why_not_compared:
        output.remark(f"Not compared with the package: {why_not_compared}")
    return found, all(entry.state == "ready" for entry in found)


def _of_last_check(vnf: Vnf) -> _Status:
    if not (result := vnf.summary.last_check):
        raise DriverError(last_check.NOT_CHECKED)
    counts = f"{result.ready} of {result.total} objects ready, {result.drifted} drifted"
    told = counts if result.is_read else "the cluster was not read"
    more = f" ({result.unlisted} more are not listed)" if result.unlisted else ""
    output.remark(
        f"By the conductor's check of {last_check.age(result)}: {told}{more}."
    )
    if warning := last_check.warning(result):
        output.remark(f"But {warning}.")
    is_well = result.ready == result.total and not (result.drifted or warning)
    return list(map(last_check.status_of, result.listed)), is_well


def _look(vnf: Vnf, *, asks_cluster: bool) -> _Status:
    if operation := vnf.summary.operation:
        output.remark("Its {} is {}.".format(*operation))
    if not vnf.has_objects:
        output.remark("The instance has no objects.")
        return [], True
    try:
        if asks_cluster:
            return _of_cluster(vnf)
    except DriverError:
        if vnf.knows_its_cluster or not vnf.summary.last_check:
            raise
    found, is_well = _of_last_check(vnf)
    return found, is_well and not operation


def _detail(entry: ObjectStatus) -> str:
    is_news = entry.is_paused and drift.PAUSED not in entry.detail
    return "; ".join(filter(None, (entry.description, drift.PAUSED if is_news else "")))


def run(args: argparse.Namespace) -> bool:
    if args.all == bool(args.instance):
        args.parser.error("give either NAME or --all")
    if args.output == "prometheus" and not args.all:
        args.parser.error("-o prometheus needs --all")
    with choice.opened(args) as lookup:
        if args.all:
            vnfs = lookup.everyone()
            return overview.run(vnfs, args.output, asks_clusters=not args.stored)
        found, is_well = _look(lookup.one(args.instance), asks_cluster=not args.stored)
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
