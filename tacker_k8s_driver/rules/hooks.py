"""Helm's hooks: which run at an event, in what order, and when they are deleted."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.rules import ownership

_WEIGHT = "helm.sh/hook-weight"
_DELETE_POLICY = "helm.sh/hook-delete-policy"
EVENTS = frozenset(
    f"{moment}-{operation}"
    for moment in ("pre", "post")
    for operation in ("install", "upgrade", "rollback", "delete")
)

TEST = "test"
# Helm still takes the second, which is Helm 2's.
_TEST_WORDS = frozenset({TEST, "test-success"})


def _words(annotation: object) -> frozenset[str]:
    return frozenset(word.strip().lower() for word in str(annotation or "").split(","))


@dataclass(frozen=True)
class Hook:
    manifest: Manifest
    # Its place among the hooks of the release record, which Helm sorts by kind.
    index: int

    @property
    def events(self) -> frozenset[str]:
        return _words(self.manifest.view.annotations.get(ownership.HELM_HOOK)) & EVENTS

    @property
    def is_test(self) -> bool:
        written = self.manifest.view.annotations.get(ownership.HELM_HOOK)
        return bool(_words(written) & _TEST_WORDS)

    @property
    def weight(self) -> int:
        written = str(self.manifest.view.annotations.get(_WEIGHT))
        return int(written) if re.fullmatch(r"[-+]?[0-9]{1,18}", written) else 0

    def is_deleted_on(self, outcome: str) -> bool:
        """``outcome`` is hook-succeeded or hook-failed."""
        view = self.manifest.view
        if kinds.is_shared(view.ref) or ownership.is_kept(view):
            return False
        return outcome in _words(view.annotations.get(_DELETE_POLICY))


def at_event(hooks: Iterable[Hook], event: str) -> list[Hook]:
    """Return an event's hooks in Helm's order: by weight, then name, then kind."""
    due = (
        hook
        for hook in hooks
        if event in hook.events or (event == TEST and hook.is_test)
    )
    return sorted(due, key=lambda h: (h.weight, h.manifest.ref.name, h.index))


def to_delete(succeeded: Sequence[Hook], failed: Hook | None = None) -> list[Hook]:
    """Return the hooks that go once an event ends; a later one may use an earlier."""
    spent = [hook for hook in succeeded if hook.is_deleted_on("hook-succeeded")]
    if not failed:
        return spent[::-1]
    return [failed, *spent] if failed.is_deleted_on("hook-failed") else spent
