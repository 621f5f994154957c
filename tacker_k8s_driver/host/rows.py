"""The format of a record in ``vnf_resources``. It is stored, so it may only grow.

Name and type are as the built-in driver writes them, so it can take an instance
back. The two columns that it leaves empty hold the UID and, as JSON, the rest.
"""

import json
from collections.abc import Mapping
from typing import Any

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.rules.ownership import Healing, Record, Role

_COLUMN_WIDTH = 255
# The built-in driver deletes whatever a row names, but skips a kind it doesn't know.
_NOT_TO_DELETE = (Role.SHARED, Role.PREEXISTING, Role.RELEASE)
# Finds the rows that outlive Tacker's destroying them in a whole heal.
KEPT_MARK = f'"heal":"{Healing.KEEP}"'


def _details(record: Record, source: str) -> str:
    optional = {
        "ns": record.ref.namespace,
        "role": "" if record.role is Role.OBJECT else record.role,
        "release": record.release,
        "heal": record.healing,
        "keep": record.keep,
        "at": source,
    }
    given = {key: value for key, value in optional.items() if value}
    return json.dumps({"order": record.order, **given}, separators=(",", ":"))


def to_columns(record: Record) -> dict[str, str]:
    ref = record.ref
    suffix = f"/{record.role}" if record.role in _NOT_TO_DELETE else ""
    source = record.source[-_COLUMN_WIDTH:]
    while len(status := _details(record, source)) > _COLUMN_WIDTH and source:
        source = source[1:]  # the end of a path says the most, and all else fits
    return {
        "resource_name": ref.name,
        "resource_type": f"{ref.api_version},{ref.kind}{suffix}",
        "resource_identifier": record.uid,
        "resource_status": status,
    }


def from_columns(row: Mapping[str, Any], built_in_namespace: str) -> Record | None:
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
        return Record(
            ref if kinds.is_usually_namespaced(ref) else ref.within("", name), None
        )
    details = json.loads(row["resource_status"])
    return Record(
        Ref(api_version, kind.partition("/")[0], details.get("ns", ""), name),
        details["order"],
        row["resource_identifier"],
        details.get("at", ""),
        Role(details.get("role", Role.OBJECT)),
        details.get("release", ""),
        Healing(details.get("heal", "")),
        details.get("keep", False),
    )
