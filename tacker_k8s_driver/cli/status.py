"""tacker-k8s status: an instance's objects, and how each stands."""

import argparse

from tacker_k8s_driver.cli import output
from tacker_k8s_driver.host import standalone
from tacker_k8s_driver.operations import status
from tacker_k8s_driver.operations.status import ObjectStatus


def _look(args: argparse.Namespace) -> list[ObjectStatus]:
    with standalone.opened(args.config_file, args.instance) as instance:
        if not instance.inventory:
            output.remark("The instance has no objects.")
            return []
        instance.access_info = standalone.access_info(instance)
        return status.run(instance, output.remark)


def _detail(entry: ObjectStatus) -> str:
    changes = f"differs in {', '.join(entry.changed)}" if entry.changed else ""
    return "; ".join(filter(None, (entry.detail, changes)))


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
    return all(entry.state == "ready" for entry in found)
