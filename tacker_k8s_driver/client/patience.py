"""How long a command follows an operation, whose conductor may have died."""

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package.request import with_overrides
from tacker_k8s_driver.settings import Settings

_SECONDS_BEFORE_WARNING = 120
# For Tacker's own steps, and for the grace periods of Pods.
_SECONDS_BEYOND_LIMITS = 300


class GaveUp(DriverError):
    """The command follows no longer, and the operation goes on."""


class TimedOut(GaveUp):
    """The time that the user gave has passed."""


def longest_stillness(params: Json) -> float:
    """Return how long an operation with these additionalParams may show no change."""
    try:
        settings = with_overrides(Settings(), params)
    except DriverError:  # the driver refuses them too
        settings = Settings()
    return settings.ready_timeout + settings.delete_timeout + _SECONDS_BEYOND_LIMITS


class Patience:
    """Watches what an operation shows. Times are in seconds, on any one clock."""

    def __init__(self, timeout: int | None, began: float) -> None:
        self._timeout, self._began = timeout, began
        self._shown: object = None
        self._still_since, self._has_warned = began, False

    def observe(self, shown: object, now: float) -> None:
        if shown != self._shown:
            self._shown, self._still_since, self._has_warned = shown, now, False

    def _stillness(self, now: float) -> str:
        return f"nothing has moved for {(now - self._still_since) / 60:.0f} minutes"

    def warning(self, now: float) -> str | None:
        """Return it once for each standstill."""
        if self._has_warned or now - self._still_since < _SECONDS_BEFORE_WARNING:
            return None
        self._has_warned = True
        return self._stillness(now)

    def check(self, now: float, stillness_allowed: float) -> None:
        """A timeout replaces the guess, as the conductor's limits may be longer."""
        if self._timeout:
            if now - self._began >= self._timeout:
                raise TimedOut(f"it did not end within --timeout ({self._timeout} s)")
        elif now - self._still_since >= stillness_allowed:
            raise GaveUp(
                f"{self._stillness(now)}, which is beyond the operation's limits "
                "as far as they are known here (--timeout waits longer)"
            )
