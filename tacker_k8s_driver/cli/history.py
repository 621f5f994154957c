"""tacker-k8s history: an instance's revisions, and what each one changed."""

import argparse
from collections.abc import Sequence

from tacker_k8s_driver.cli import output
from tacker_k8s_driver.client import instances
from tacker_k8s_driver.client.history import History
from tacker_k8s_driver.client.tacker import Tacker
from tacker_k8s_driver.helm import values
from tacker_k8s_driver.model.fields import Json, each
from tacker_k8s_driver.package import customization
from tacker_k8s_driver.package.request import FILES, RELEASES
from tacker_k8s_driver.rules.revisions import InstanceRevision


def _settings(params: Json) -> dict[str, object]:
    """Return each value by a short name. The list of files goes with the package."""
    found: dict[str, object] = {}
    for key, value in params.items():
        if key == customization.KEY and isinstance(value, dict):
            variables = value.get("variables") or {}
            found |= {f"variable {name}": given for name, given in variables.items()}
            found |= {f"{key}.{k}": v for k, v in value.items() if k != "variables"}
        elif key not in (FILES, RELEASES, "use_helm"):
            found[key] = value
    for release in each(params, RELEASES):
        own = dict(release)
        name, settings = own.pop("helmreleasename", ""), own.pop("helmparameter", None)
        settings = [settings] if isinstance(settings, str) else settings or []
        tree = values.parse(settings, own.pop("helmvalues", None))
        for path, value in values.leaves(tree):
            found[f"value {'.'.join(map(str, path))} of {name}"] = value
        found |= {f"{key} of {name}": value for key, value in own.items()}
    return found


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
    old, new = _settings(last.params), _settings(revision.params)
    return found + [key for key in old | new if old.get(key, ...) != new.get(key, ...)]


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
                    "params": r.params,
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
