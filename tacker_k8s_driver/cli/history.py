"""tacker-k8s history: an instance's operations, who asked, and what each changed."""

import argparse
import math
from collections.abc import Sequence

from tacker_k8s_driver.cli import named_values, output
from tacker_k8s_driver.client import instances, occurrences
from tacker_k8s_driver.client.history import History
from tacker_k8s_driver.client.tacker import Tacker
from tacker_k8s_driver.client.views import Occurrence
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import invocation
from tacker_k8s_driver.package.invocation import Invocation
from tacker_k8s_driver.package.request import FILES
from tacker_k8s_driver.package.update import REFUSED, Update, is_as_before
from tacker_k8s_driver.rules.revisions import InstanceRevision, stamp
from tacker_k8s_driver.sources import exposure

_HEADER = (
    *("REVISION", "TIME", "PACKAGE", "VERSION", "CHANGED"),
    *("OPERATION", "OUTCOME", "USER", "MESSAGE"),
)
_KINDS = {"CHANGE_VNFPKG": "update", "MODIFY_INFO": "modify"}
_OUTCOMES = {"COMPLETED": "completed", "ROLLED_BACK": "rolled back"}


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


def _kind(operation: Occurrence) -> str:
    """Tacker calls it a heal or a change of package, whatever it carries."""
    if operation.operation == "HEAL" and (asked := Update.of_heal(operation.request)):
        if asked.soak:
            return "soak"
        return "update" if asked.names_a_change or asked.revision else "repair"
    return _KINDS.get(operation.operation, operation.operation.lower())


def _outcome(operation: Occurrence) -> str:
    if operation.is_running:
        return "running"
    first_line = operation.error.partition("\n")[0]
    if invocation.UNREACHABLE in first_line:
        return "unreachable"
    if is_as_before(first_line) and _kind(operation) != "soak":
        return "refused" if REFUSED in first_line else "restored"
    return _OUTCOMES.get(operation.state, "failed")


def _of_revision(revision: InstanceRevision | None) -> Json:
    return {
        "revision": revision and revision.number,
        "vnfdId": revision and revision.vnfd_id,
        "version": revision and revision.software_version,
        "params": revision and exposure.masked(revision.params),
    }


def _of_operation(operation: Occurrence) -> Json:
    said = Invocation.of(operation.params)
    return {
        "time": stamp(operation.entered),
        "operationId": operation.id,
        "operation": _kind(operation),
        "state": operation.state,
        "outcome": _outcome(operation),
        "error": operation.error or None,
        "automatic": operation.is_automatic,
        "user": said.user or None,
        "message": said.message or None,
    }


def entries(
    operations: Sequence[Occurrence], revisions: Sequence[InstanceRevision]
) -> list[Json]:
    """Each has the revision at which it left the instance, if that is still kept."""
    done = [one for one in operations if one.state == "COMPLETED"]
    made_by = {r.operation_id: r for r in revisions}
    # The first revision names no operation, nor does one that a modify has made.
    for revision in (r for r in revisions if not r.operation_id):
        kind = "INSTANTIATE" if revision.number == 1 else "MODIFY_INFO"
        for maker in [one for one in done if one.operation == kind][-1:]:
            made_by[maker.id] = revision

    def place(one: Occurrence) -> tuple[object, ...]:
        """Tacker's times are in whole seconds."""
        number = made_by[one.id].number if one.id in made_by else math.inf
        return one.started, one.entered, number

    found, present = [], None
    for one in sorted(operations, key=place):
        changed = []
        if made := made_by.get(one.id):
            present = made
            changed = changes(revisions[: revisions.index(made)], made)
        said = {"isNewRevision": bool(made), "changed": changed}
        found.append(_of_revision(present) | said | _of_operation(one))
    return found


def _cells(entry: Json) -> list[str]:
    made = entry if entry["isNewRevision"] else {}
    cells = [
        *(made.get("revision"), entry["time"], made.get("vnfdId"), made.get("version")),
        *(", ".join(entry["changed"]), entry["operation"], entry["outcome"]),
        "(automatic)" if entry["automatic"] else entry["user"],
    ]
    subject = (entry["message"] or "").partition("\n")[0]
    return [*(str(cell or "-") for cell in cells), subject]


def run(args: argparse.Namespace) -> bool:
    tacker = Tacker(args.os_cloud)
    instance = instances.find(tacker, args.instance)
    operations = occurrences.with_modifies(tacker, instance)
    if not (operations or instance.is_instantiated):
        raise DriverError(f"{instance.name} is not instantiated")
    revisions = History(tacker, instance).revisions if instance.is_instantiated else []
    found = entries(operations, revisions)
    if args.output == "json":
        output.print_json(found)
    else:
        output.print_table(_HEADER, list(map(_cells, found)))
    return True
