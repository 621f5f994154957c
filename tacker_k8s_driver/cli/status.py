"""tacker-k8s status: an instance's objects, and how each stands."""

import argparse

from tacker_k8s_driver.cli import output
from tacker_k8s_driver.host import standalone
from tacker_k8s_driver.lifecycle.report import Standing, report
from tacker_k8s_driver.model.problems import DriverError


def _look(args: argparse.Namespace) -> list[Standing]:
    with standalone.opened(args.config_file, args.instance) as instance:
        if not instance.inventory:
            output.remark("The instance has no objects.")
            return []
        with instance.operation(
            standalone.access_info(instance), "request_timeout"
        ) as op:
            try:
                manifests = instance.cnf().manifests(op)
            except DriverError as error:
                if not op.deadline.remaining:
                    raise
                output.remark(f"Not compared with the package: {error}")
                manifests = []
            return report(op, manifests)


def _detail(standing: Standing) -> str:
    changes = f"differs in {', '.join(standing.changed)}" if standing.changed else ""
    return "; ".join(filter(None, (standing.detail, changes)))


def run(args: argparse.Namespace) -> bool:
    found = _look(args)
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
    return all(standing.state == "ready" for standing in found)
