"""The fields in which a live object differs from its manifest."""

import base64
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.keys import Ref

_QUANTITY = re.compile(
    r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)([numkKMGTPE]i?)?"
)
_POWERS = {letter: n for n, letter in enumerate("num kMGTPE", start=-3)} | {"K": 1}
_HOLD_QUANTITIES = re.compile(
    r"\.(limits|requests|hard|capacity|overhead|sizeLimit|\w*Value)\b"
)
# The server defaults no key of these, so an extra one is somebody's change.
_WHOLLY_THE_AUTHORS = (".data", ".binaryData")
# Admission and controllers add to these lists.
_OPEN_LISTS = re.compile(
    r"^\.(secrets|imagePullSecrets|metadata\.finalizers|spec\.finalizers"
    r"|spec\.(volumes|tolerations|imagePullSecrets|\w*[cC]ontainers\[.*\]\.volumeMounts))$"
)
_EMPTY: tuple[Any, ...] = (None, "", 0, [], {})


def _amount(value: Any) -> Decimal | None:
    if not (match := _QUANTITY.fullmatch(str(value))):
        return None
    suffix = match[2] or " "
    return (
        Decimal(match[1])
        * Decimal(1024 if suffix[-1] == "i" else 1000) ** _POWERS[suffix[0]]
    )


def _differing(path: str, written: Any, live: Any) -> Iterator[str]:
    if isinstance(written, dict) and isinstance(live, dict | None):
        live = live or {}
        for key, value in written.items():
            yield from _differing(f"{path}.{key}", value, live.get(key))
        if path in _WHOLLY_THE_AUTHORS:
            yield from (f"{path}.{key}" for key in live if key not in written)
    elif written and isinstance(written, list) and isinstance(live, list):
        grown = len(live) > len(written) and not _OPEN_LISTS.match(path)
        if grown or len(live) < len(written):
            yield path
            return
        for index, value in enumerate(written):
            name = dig(value, "name") or index
            yield from _differing(f"{path}[{name}]", value, live[index])
    elif written != live and not _is_same(path, written, live):
        yield path


def _is_same(path: str, written: Any, live: Any) -> bool:
    # The server leaves out empty values, and gives defaults to the blank ones.
    if written in _EMPTY and (live is None or written in (None, "", [])):
        return not path.startswith(_WHOLLY_THE_AUTHORS) or not live
    amount = _amount(written) if _HOLD_QUANTITIES.search(path) else None
    return amount is not None and amount == _amount(live)


def changed_fields(manifest: Json, live: Json) -> list[str]:
    """Return paths alone, never values. Defaults and replica counts are no change."""
    written = {k: v for k, v in manifest.items() if k not in ("status", "stringData")}
    if plain := manifest.get("stringData"):
        encoded = {
            k: base64.b64encode(str(v).encode()).decode() for k, v in plain.items()
        }
        written["data"] = (written.get("data") or {}) | encoded
    scales = Ref.of(manifest).group_kind in kinds.SCALABLE
    found = (path[1:] for path in _differing("", written, live))
    return [path for path in found if not (scales and path == "spec.replicas")]
