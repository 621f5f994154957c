"""The format of a record in ``vnf_resources``. It is stored, so it may only grow.

Name and type are as the built-in driver writes them, so it can take an instance
back. The two columns that it leaves empty hold the UID and, as JSON, the rest.
"""

import ast
import contextlib
import json
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.rules import order
from tacker_k8s_driver.rules.ownership import Provenance, Record, Role


class Healing(StrEnum):
    """How far a whole heal that is under way has come."""

    NO = ""
    REPLACE = "replace"
    KEEP = "keep"


_COLUMN_WIDTH = 255
# The built-in driver deletes whatever a row names, but skips a kind it doesn't know.
_NOT_TO_DELETE = (Role.SHARED, Role.PREEXISTING, Role.RELEASE)
# Finds the rows that outlive Tacker's destroying them in a whole heal.
KEPT_MARK = f'"heal":"{Healing.KEEP}"'
# These have no wave of ours, and a value of ``order`` stands for each.
_ORDERS = {Provenance.BUILT_IN_DRIVER: None, Provenance.HELM: 0}


def _details(record: Record, healing: Healing, source: str) -> str:
    optional = {
        "ns": record.ref.namespace,
        # To release 0.2.0 the record of a revision is an object like any other.
        "role": "" if record.role in (Role.OBJECT, Role.REVISION) else record.role,
        "revision": record.role is Role.REVISION,
        "release": record.release,
        "heal": healing,
        "keep": record.keep,
        "taken": record.provenance is Provenance.EARLIER_INSTANCE,
        "found": record.provenance is Provenance.ADOPTED,
        "at": source,
    }
    given = {key: value for key, value in optional.items() if value}
    place = _ORDERS.get(record.provenance, record.wave)
    return json.dumps({"order": place, **given}, separators=(",", ":"))


def to_columns(record: Record, healing: Healing = Healing.NO) -> dict[str, str]:
    ref = record.ref
    suffix = f"/{record.role}" if record.role in _NOT_TO_DELETE else ""
    source = record.source[-_COLUMN_WIDTH:]
    while len(status := _details(record, healing, source)) > _COLUMN_WIDTH and source:
        source = source[1:]  # the end of a path says the most, and all else fits
    return {
        "resource_name": ref.name,
        "resource_type": f"{ref.api_version},{ref.kind}{suffix}",
        "resource_identifier": record.uid,
        "resource_status": status,
    }


def of_built_in_driver(ref: Ref, role: Role = Role.OBJECT) -> Record:
    wave = 0 if role is Role.RELEASE else order.tier(ref).value
    return Record(ref, wave, role=role, provenance=Provenance.BUILT_IN_DRIVER)


def _provenance(details: Json) -> Provenance:
    if details["order"] is None:
        return Provenance.BUILT_IN_DRIVER
    if details["order"] == 0 and details.get("role") == Role.HOOK:
        return Provenance.HELM
    if details.get("found"):
        return Provenance.ADOPTED
    return Provenance.EARLIER_INSTANCE if details.get("taken") else Provenance.DRIVER


def from_columns(
    row: Mapping[str, Any], built_in_namespace: str
) -> tuple[Record, Healing] | None:
    """Return None for a row that names no Kubernetes object."""
    api_version, _, kind = row["resource_type"].partition(",")
    name = row["resource_name"] or ""
    if not kind:
        return None
    if not row["resource_status"].startswith("{"):
        # Tacker 5 and 6 wrote "namespace,name".
        namespace, _, name = name.strip().rpartition(",")
        ref = Ref(api_version, kind, namespace or built_in_namespace, name)
        if not name or ref.group_kind in kinds.UNSTORED:
            return None
        ref = ref if kinds.is_usually_namespaced(ref) else ref.within("", name)
        return of_built_in_driver(ref), Healing.NO
    details = json.loads(row["resource_status"])
    ref = Ref(api_version, kind.partition("/")[0], details.get("ns", ""), name)
    role = Role(details.get("role", Role.OBJECT))
    wave = details["order"]
    record = Record(
        ref,
        of_built_in_driver(ref, role).wave if wave is None else wave,
        row["resource_identifier"],
        details.get("at", ""),
        Role.REVISION if details.get("revision") else role,
        details.get("release", ""),
        details.get("keep", False),
        _provenance(details),
    )
    return record, Healing(details.get("heal", ""))


def namespace_in_instance_id(instance_id: str) -> str | None:
    """The built-in driver joins with ; the ``repr`` of a dict for each object."""
    for entry in instance_id.split(";"):
        # A name may hold a ; too, and the column may have cut the last entry short.
        with contextlib.suppress(SyntaxError):
            if entry.startswith("{") and (
                found := ast.literal_eval(entry)["namespace"]
            ):
                return str(found)
    return None
