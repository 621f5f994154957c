"""What the conductor's last check has found, as an instance's ``metadata`` has it.

It is JSON within a text, since v1 stores only texts there.
"""

import json
from datetime import UTC, datetime
from typing import Any, Self

from tacker_k8s_driver.model.fields import Json, View, flag, number, parts, text, texts

_TIMES = ("checked", "expires")


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class CheckedObject(View):
    api_version = text("apiVersion")
    kind = text("kind")
    namespace = text("namespace")
    name = text("name")
    state = text("state")
    detail = text("detail")
    since = text("since")
    is_paused = flag("paused")
    why_left = text("notRepaired")
    changed = texts("changed")


class CheckResult(View):
    # The counts are absent if the cluster was not read.
    total = number("objects")
    ready = number("ready")
    drifted = number("drifted")
    error = text("error")
    # The objects that are not well, or are paused, and how many more there are.
    listed = parts(CheckedObject, "listed")
    unlisted = number("unlisted")

    @classmethod
    def of(cls, stored: Any) -> Self | None:
        """Anybody who may modify the instance can have written anything there."""
        try:
            result = cls(json.loads(stored))
            return result if result.checked <= result.expires else None
        except (TypeError, ValueError, KeyError):
            return None

    @property
    def checked(self) -> float:
        return datetime.fromisoformat(self.raw["checked"]).timestamp()

    @property
    def expires(self) -> float:
        """A conductor that is at work has renewed the result by then."""
        return datetime.fromisoformat(self.raw["expires"]).timestamp()

    @property
    def is_read(self) -> bool:
        return "objects" in self.raw

    @property
    def findings(self) -> Json:
        return {key: value for key, value in self.raw.items() if key not in _TIMES}
