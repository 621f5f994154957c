"""tacker-k8s-conductor: ``tacker-conductor`` with our v2 driver and unattended work."""

import importlib
import sys

from tacker_k8s_driver.model.problems import DriverError

MANAGER = "tacker_k8s_driver.host.conductor.Conductor"


def _choose_threads() -> None:
    """Tacker's script does so when imported, which must come before all else."""
    try:
        importlib.import_module("tacker.cmd.conductor")
    except ModuleNotFoundError as error:
        if error.name != "tacker.cmd.conductor":
            raise
        importlib.import_module("tacker.cmd.eventlet.conductor")  # up to Tacker 15


def main() -> int:
    try:
        _choose_threads()
        from tacker import objects
        from tacker.conductor import conductor_server

        objects.register_all()
        importlib.import_module(MANAGER.rpartition(".")[0])
    except (ImportError, AttributeError) as error:
        return _refuse(f"it needs Tacker 15 or 16 beside it ({error})")
    try:
        conductor_server.main(manager=MANAGER)
    except DriverError as error:
        return _refuse(str(error))
    return 0


def _refuse(reason: str) -> int:
    print(f"tacker-k8s-conductor: {reason}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
