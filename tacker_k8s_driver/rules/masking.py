"""Hides confidential values in two states of an object, and still shows a change."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.rules import comparison
from tacker_k8s_driver.rules.comparison import ABSENT
from tacker_k8s_driver.rules.redaction import LAST_APPLIED, MASK

# The path of a whole object.
EVERY_VALUE = ""


def as_shown(body: Json) -> Json:
    """Return what an object's author decides, under the object's name."""
    written, metadata = comparison.writable(body), body.get("metadata") or {}
    notes = dict(written["metadata"].get("annotations") or {})
    notes.pop(LAST_APPLIED, None)
    own = written["metadata"] | {"annotations": notes}
    own |= {key: metadata.get(key) for key in ("namespace", "name")}
    named = {key: body[key] for key in ("apiVersion", "kind")}
    return written | named | {"metadata": {k: v for k, v in own.items() if v}}


@dataclass(frozen=True)
class _Masker:
    confidential: Collection[str]
    clean: Callable[[str], str]

    def _hidden(self, value: Any) -> Any:
        return self.clean(value) if isinstance(value, str) else value

    def masked(self, path: str, value: Any, other: Any, side: str, hide: bool) -> Any:
        """Return one side's value, given the other side's."""
        hide = hide or path[1:] in self.confidential
        if isinstance(value, dict):
            others = other if isinstance(other, dict) else {}
            return {
                key: self.masked(
                    f"{path}.{key}", v, others.get(key, ABSENT), side, hide
                )
                for key, v in value.items()
            }
        if isinstance(value, list):
            own, others = map(comparison.by_label, (value, other))
            return [
                self.masked(f"{path}[{key}]", v, others.get(key, ABSENT), side, hide)
                for key, v in own.items()
            ]
        # What replaces a known secret, or was replaced by one, is most likely one too.
        if not hide and all(self._hidden(v) == v for v in (value, other)):
            return value
        return MASK if other is ABSENT or other == value else f"{MASK} ({side})"


def masked_pair(
    before: Json,
    after: Json,
    confidential: Collection[str],
    clean: Callable[[str], str],
) -> tuple[Json, Json]:
    """``confidential`` has paths as ``differing_fields`` gives them."""
    if "Secret" in (before.get("kind"), after.get("kind")):
        confidential = {*confidential, "data", "stringData"}
    masker = _Masker(confidential, clean)
    return (
        masker.masked("", before, after, "before", False),
        masker.masked("", after, before, "after", False),
    )
