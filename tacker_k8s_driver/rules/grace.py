"""When to stop waiting for an object that is stuck."""

from collections.abc import Sequence
from dataclasses import dataclass

from tacker_k8s_driver.rules.diagnosis import Finding, State

_UNDER_WAY = (State.SETTLING, State.STARTING, State.RESTARTED)


@dataclass
class _Clock:
    seconds: float = 0
    # Attempts made before another Pod last came up. Those prove nothing.
    excused_attempts: int = -1


class FailureGrace:
    """A 5G core's functions crash until their database is up.

    So a stuck object's clock stands still while any Pod is starting or stopping,
    and begins anew when one comes up. Kubernetes backs off for up to five minutes,
    so the object must also have failed an attempt made since then.
    """

    def __init__(self, grace: float) -> None:
        self._grace = grace
        self._clocks: dict[tuple[str, str], _Clock] = {}
        self._up: set[str] = set()
        self._last_look: float | None = None

    def pause(self) -> None:
        """Count no time until the next look, as when the cluster is out of sight."""
        self._last_look = None

    def exhausted(self, findings: Sequence[Finding], now: float) -> list[Finding]:
        elapsed = 0 if self._last_look is None else now - self._last_look
        self._last_look = now
        came_up = {f.uid for f in findings if f.state is State.UP} - self._up
        self._up |= came_up
        held = any(finding.state in _UNDER_WAY for finding in findings)
        over = [finding for finding in findings if finding.state is State.FAILED]
        for finding in findings:
            if finding.state not in (State.RESTARTED, State.STUCK, State.UNPULLABLE):
                continue
            clock = self._clocks.setdefault((finding.uid, finding.cause), _Clock())
            attempts = finding.attempts
            if finding.state is not State.UNPULLABLE:
                if came_up:
                    clock.seconds, clock.excused_attempts = 0, attempts or 0
                if held or came_up:
                    continue
            clock.seconds += elapsed
            tried_since = attempts is None or attempts > clock.excused_attempts
            if clock.seconds >= self._grace and tried_since:
                over.append(finding)
        return over
