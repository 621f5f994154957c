"""How long an operation may take, and whether somebody has cancelled it."""

import math
import random
import time
from collections.abc import Callable, Iterator

from tacker_k8s_driver.model.problems import Cancelled

# The longest that the operation's own thread blocks, and so how soon it stops.
TICK_SECONDS = 0.25
# Asking whether it was cancelled costs a database query.
_ASK_EVERY_SECONDS = 0.5
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0


def never() -> bool:
    """Stands for ``is_cancelled`` where nobody can cancel."""
    return False


def do_nothing() -> None:
    """Stands for ``on_tick`` where a wait has nothing to attend to."""


def pauses() -> Iterator[float]:
    """Yield how long to back off before each further try."""
    pause = _FIRST_PAUSE
    while True:
        yield pause * random.uniform(0.8, 1.2)
        pause = min(2 * pause, _LONGEST_PAUSE)


class Deadline:
    """``check_lease`` raises if another conductor has the operation by now."""

    def __init__(
        self,
        seconds: float,
        option: str,
        is_cancelled: Callable[[], bool] = never,
        check_lease: Callable[[], None] = do_nothing,
    ) -> None:
        self._is_cancelled, self.check_lease = is_cancelled, check_lease
        self._asked_at = -math.inf
        self.restart(seconds, option)

    def restart(self, seconds: float, option: str) -> None:
        self._end = time.monotonic() + seconds
        self._limit = f"{option} ({seconds:g} s)"

    def __str__(self) -> str:
        return self._limit

    @property
    def remaining(self) -> float:
        return max(self._end - time.monotonic(), 0)

    def extend(self, seconds: float) -> None:
        self._end += seconds

    def leave_at_least(self, seconds: float) -> None:
        self._end = max(self._end, time.monotonic() + seconds)

    def sleep(self, seconds: float) -> None:
        """Pause the operation's own thread, at most until the deadline or a cancel."""
        end = time.monotonic() + min(seconds, self.remaining)
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, TICK_SECONDS))
            self.stop_if_cancelled()

    def stop_if_cancelled(self, *, ask_now: bool = False) -> None:
        """Only the operation's own thread may call this: it reads the database."""
        if ask_now or time.monotonic() - self._asked_at >= _ASK_EVERY_SECONDS:
            self._asked_at = time.monotonic()
            self.check_lease()
            if self._is_cancelled():
                raise Cancelled
            # It has waited out any outage of the database, which counts for nothing.
            self.extend(time.monotonic() - self._asked_at)
