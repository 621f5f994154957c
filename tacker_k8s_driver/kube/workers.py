"""Runs requests on other threads, so the operation's own can notice a cancel."""

import threading
from collections.abc import Callable, Iterable
from concurrent import futures
from typing import TypeVar

from tacker_k8s_driver.deadline import TICK_SECONDS, Deadline, do_nothing
from tacker_k8s_driver.model.problems import DriverError

Item = TypeVar("Item")
Result = TypeVar("Result")


def _outcome(task: Callable[[Item], Result], item: Item) -> Result | DriverError:
    try:
        return task(item)
    except DriverError as error:
        return error


class Workers:
    def __init__(self, concurrency: int, deadline: Deadline) -> None:
        self._pool = futures.ThreadPoolExecutor(concurrency, "kubernetes-cnf")
        self._deadline = deadline
        self._own_thread = threading.current_thread()

    def each(
        self,
        task: Callable[[Item], Result],
        items: Iterable[Item],
        on_tick: Callable[[], object] = do_nothing,
        meanwhile: Callable[[], object] = do_nothing,
    ) -> list[Result | DriverError]:
        """Return each item's result or error, in order. Not for use within a task."""
        self._deadline.stop_if_cancelled()
        started = [self._pool.submit(_outcome, task, item) for item in items]
        try:
            meanwhile()
            # Waiting for thousands at once would lock each of them at every tick.
            for future in reversed(started):
                while not future.done():
                    if futures.wait([future], TICK_SECONDS).not_done:
                        self._deadline.stop_if_cancelled()
                        on_tick()
        finally:
            for future in started:
                future.cancel()
        return [future.result() for future in started]

    def gather(
        self, task: Callable[[Item], Result], items: Iterable[Item]
    ) -> list[Result]:
        """Return each item's result, or raise the first error."""
        results = []
        for outcome in self.each(task, items):
            if isinstance(outcome, DriverError):
                raise outcome
            results.append(outcome)
        return results

    def run(self, task: Callable[[], Result]) -> Result:
        if threading.current_thread() is not self._own_thread:
            return task()
        return self.gather(lambda _: task(), [None])[0]

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


class NoWorkers(Workers):
    """Runs each task in turn on the caller's thread, which no cancel then reaches."""

    def each(
        self,
        task: Callable[[Item], Result],
        items: Iterable[Item],
        on_tick: Callable[[], object] = do_nothing,
        meanwhile: Callable[[], object] = do_nothing,
    ) -> list[Result | DriverError]:
        meanwhile()
        return [_outcome(task, item) for item in items]
