"""Takes sites through their waves, and decides when to stop."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol, TypeVar

from tacker_k8s_driver.fleet.file import Strategy

Item = TypeVar("Item")


class Outcome(StrEnum):
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    # It failed, and what ran before runs again.
    RESTORED = "restored"
    FAILED = "failed"
    PASSED_OVER = "passed over"
    NOT_REACHED = "not reached"

    @property
    def is_success(self) -> bool:
        return self in (Outcome.CHANGED, Outcome.UNCHANGED)

    @property
    def is_failure(self) -> bool:
        return self in (Outcome.RESTORED, Outcome.FAILED)


class Site(Protocol):
    """Each phase updates ``outcome``. A site that fails in one restores itself."""

    outcome: Outcome
    # It is no longer in the file. Such sites make up the last wave.
    has_left: bool

    @property
    def has_work(self) -> bool: ...

    def change(self) -> None: ...

    def seconds_to_soak(self) -> float | None:
        """Return what is left of its soak, or None if it has passed that."""

    def check_soak(self) -> None: ...

    def prune(self) -> None: ...


def at_once(task: Callable[[Item], None], items: Sequence[Item], most: int) -> None:
    """Unlike an executor's, its threads do not keep an interrupted command alive."""
    waiting = iter(list(items))
    ended: queue.Queue[Exception | None] = queue.Queue()

    def work() -> None:
        try:
            for item in waiting:
                task(item)
        except Exception as error:  # a fault of ours, which the caller reports
            ended.put(error)
        else:
            ended.put(None)

    workers = range(min(int(most), len(items)))
    for _ in workers:
        threading.Thread(target=work, daemon=True).start()
    for _ in workers:
        if error := ended.get():
            raise error


@dataclass
class Rollout:
    waves: Sequence[Sequence[Site]]
    strategy: Strategy
    # Once it is set, nothing new begins.
    interrupted: threading.Event = field(default_factory=threading.Event)
    # Hears a wave's number, and the seconds for which it will soak.
    on_soak: Callable[[int, float], None] = lambda _number, _seconds: None

    def _why_stop(self) -> str:
        failed = sum(site.outcome.is_failure for wave in self.waves for site in wave)
        if failed > self.strategy.max_failed:
            sites = "1 site has" if failed == 1 else f"{failed} sites have"
            return f"{sites} failed, and max_failed is {self.strategy.max_failed}"
        return "it was interrupted" if self.interrupted.is_set() else ""

    def _each(self, sites: Sequence[Site], phase: Callable[[Site], None]) -> None:
        def unless_stopped(site: Site) -> None:
            if not self._why_stop():
                phase(site)

        at_once(unless_stopped, sites, self.strategy.parallel)

    def _soak(self, number: int, sites: Sequence[Site]) -> None:
        due: list[tuple[Site, float]] = []

        def ask(site: Site) -> None:
            if (seconds := site.seconds_to_soak()) is not None:
                due.append((site, time.monotonic() + seconds))

        def check(site: Site) -> None:
            if not self.interrupted.is_set():
                site.check_soak()

        self._each(sites, ask)
        if due and not self._why_stop():
            seconds = max(max(end for _, end in due) - time.monotonic(), 0)
            self.on_soak(number, seconds)
            self.interrupted.wait(seconds)
            # Beyond max_failed too, so that each site that fails is restored.
            at_once(check, [site for site, _ in due], self.strategy.parallel)

    def _run_wave(self, number: int) -> None:
        wave = self.waves[number - 1]
        self._each([site for site in wave if site.has_work], lambda s: s.change())
        if self.strategy.soak:
            # An earlier run may have changed a site, and have ended before its soak.
            self._soak(number, [site for site in wave if site.outcome.is_success])
        # Last, as nothing restores what is pruned.
        self._each([s for s in wave if s.outcome.is_success], lambda s: s.prune())

    def run(self) -> str:
        """Return why it has stopped, if it has."""
        for number, wave in enumerate(self.waves, 1):
            earlier = (site for sites in self.waves[: number - 1] for site in sites)
            is_pruning = any(site.has_left and site.has_work for site in wave)
            # One of those may be meant to take its place.
            if is_pruning and not all(site.outcome.is_success for site in earlier):
                return "a site is pruned only once all others are as the file says"
            self._run_wave(number)
            if reason := self._why_stop():
                return reason
            if wave and not any(site.outcome.is_success for site in wave):
                return f"no site of wave {number} has succeeded"
        return ""
