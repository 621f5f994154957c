"""tacker-k8s history: an instance's revisions, and what each one changed."""

import argparse
from collections.abc import Sequence

from tacker_k8s_driver.cli import named_values, output
from tacker_k8s_driver.client import instances
from tacker_k8s_driver.client.history import History
from tacker_k8s_driver.client.tacker import Tacker
from tacker_k8s_driver.package.request import FILES
from tacker_k8s_driver.rules.revisions import InstanceRevision
from tacker_k8s_driver.sources import exposure


def changes(
    earlier: Sequence[InstanceRevision], revision: InstanceRevision
) -> list[str]:
    """Name what differs from the revision before, and give no value."""
    if not earlier:
        return ["instantiated"] if revision.number == 1 else []
    last = earlier[-1]
    found = [f"back to revision {r.number}" for r in earlier if r.is_like(revision)][:1]
    if revision.vnfd_id != last.vnfd_id:
        found.append("package")
    elif revision.params.get(FILES) != last.params.get(FILES):
        found.append(FILES)
    found += [
        f"chart of {name}"
        for name, version in revision.chart_versions.items()
        if last.chart_versions.get(name, version) != version
    ]
    return found + named_values.changed(last.params, revision.params)


def run(args: argparse.Namespace) -> bool:
    tacker = Tacker(args.os_cloud)
    revisions = History(tacker, instances.instantiated(tacker, args.instance)).revisions
    entries = [(r, changes(revisions[:n], r)) for n, r in enumerate(revisions)]
    if args.output == "json":
        output.print_json(
            [
                {"revision": r.number, "time": r.time, "vnfdId": r.vnfd_id}
                | {
                    "version": r.software_version,
                    "changed": changed,
                    "params": exposure.masked(r.params),
                }
                for r, changed in entries
            ]
        )
    else:
        output.print_table(
            ("REVISION", "TIME", "PACKAGE", "VERSION", "CHANGED"),
            [
                (
                    str(r.number),
                    r.time,
                    r.vnfd_id,
                    r.software_version,
                    ", ".join(changed),
                )
                for r, changed in entries
            ],
        )
    return True
