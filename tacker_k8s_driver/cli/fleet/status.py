"""tacker-k8s fleet status: each instance, against the file and in its cluster."""

import argparse

from tacker_k8s_driver.cli import output
from tacker_k8s_driver.cli.fleet import listing, survey
from tacker_k8s_driver.cli.fleet.steps import Action, Step
from tacker_k8s_driver.cli.lookup import overview
from tacker_k8s_driver.cli.lookup.by_api import ApiVnf
from tacker_k8s_driver.cli.lookup.report import Line
from tacker_k8s_driver.model.fields import Json

_STATES = {
    Action.NONE: "applied",
    Action.CREATE: "missing",
    Action.UPDATE: "differs",
    Action.SETTLE: "unfinished",
    Action.MARK: "differs",
    Action.PRUNE: "left",
}
_HEADER = ("WAVE", "SITE", "CNF", "VERSION", "REVISION", "FILE", "READY", "DRIFTED")


def _as_json(wave: int, step: Step, line: Line | None) -> Json:
    return listing.as_json(wave, step) | {
        "id": line and line.summary.id,
        "version": line and line.summary.version,
        "revision": line and line.summary.revision,
        "objects": line and line.total,
        "ready": line and line.ready,
        "drifted": line and line.drifted,
        "error": (line and line.error) or None,
        "needsAttention": step.action is not Action.NONE
        or bool(line and line.needs_attention),
    }


def _cells(row: Json) -> list[str]:
    is_read = row["objects"] is not None
    return [
        *(
            str(row[key] or "-")
            for key in ("wave", "site", "cnf", "version", "revision")
        ),
        _STATES[row["action"]],
        f"{row['ready']}/{row['objects']}" if is_read else "-",
        str(row["drifted"]) if is_read else "-",
        "; ".join(filter(None, (", ".join(row["changed"]), row["error"]))),
    ]


def run(args: argparse.Namespace) -> bool:
    with survey.opened(args) as found:
        vnfs = [
            ApiVnf(found.lookup, step.instance, step.unfinished)
            for _, step in found.steps
            if step.instance
        ]
        lines = {line.summary.id: line for line in overview.live_lines(vnfs)}
    rows = [
        _as_json(wave, step, lines[step.instance.id] if step.instance else None)
        for wave, step in found.steps
    ]
    if args.output:
        output.print_json(rows)
    else:
        output.print_table((*_HEADER, "DETAIL"), list(map(_cells, rows)))
    return not any(row["needsAttention"] for row in rows)
