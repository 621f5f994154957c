"""Each piece of work has a thread, so that one that waits holds up no other."""

import threading
from collections.abc import Callable
from typing import Any

from tacker import context as contexts

from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.instance import LOG
from tacker_k8s_driver.model.problems import DriverError

# It takes an admin's context.
Task = Callable[[Any], object]


def _attempt(name: str, task: Task) -> None:
    context = contexts.get_admin_context()
    try:
        with database.translated_errors():
            task(context)
    except Exception as error:  # whatever the database or the queue raises
        is_expected = isinstance(error, DriverError)
        LOG.warning("%s has failed: %s", name, error, exc_info=not is_expected)
    finally:
        context.session.close()


def start(name: str, task: Task) -> None:
    threading.Thread(target=_attempt, args=(name, task), name=name, daemon=True).start()


def repeat(
    name: str, task: Task, seconds: float, until: threading.Event | None = None
) -> None:
    """The first run waits a moment, for the conductor to reach its queue."""
    stop = until or threading.Event()

    def loop() -> None:
        pause = min(seconds, 2)
        while not stop.wait(pause):
            _attempt(name, task)
            pause = seconds

    threading.Thread(target=loop, name=name, daemon=True).start()
