"""Ends a sandbox's processes and removes its files once its owner is gone.

The owner writes ``+PID`` and ``-PID`` lines. Its end of the pipe closes however
it dies, SIGKILL included, so nothing depends on its own clean-up code.
"""

import contextlib
import os
import shutil
import signal
import sys
import time


def _signal_group(group, number):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, number)
        return True
    return False


def main(directory):
    groups = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for group in groups:
        _signal_group(group, signal.SIGKILL)
    deadline = time.monotonic() + 3
    while any(_signal_group(g, 0) for g in groups) and time.monotonic() < deadline:
        time.sleep(0.05)
    shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
