"""Runs tacker-k8s in a process of its own, for tests of what it inherits."""

import os
import subprocess
import sys

_MAIN = "import sys; from tacker_k8s_driver.cli.main import main; sys.exit(main())"


def environment(**variables):
    """The machine's own proxy or kubeconfig would lead a test away from loopback."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy") and name != "KUBECONFIG"
    }
    return kept | {name: str(value) for name, value in variables.items()}


def tacker_k8s(*arguments, preexec_fn=None, **variables):
    return subprocess.run(
        [sys.executable, "-c", _MAIN, *map(str, arguments)],
        env=environment(**variables),
        preexec_fn=preexec_fn,
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
