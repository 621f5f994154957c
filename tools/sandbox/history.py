"""An earlier commit's driver, for a Tacker to run in place of the working tree's."""

import subprocess
from pathlib import Path

_ROOT = Path(__file__).parents[2]


class NoSuchCommit(LookupError):
    pass


def export(commit, folder, paths=("tacker_k8s_driver",)):
    """Return the folder. With the driver in it, put that first on PYTHONPATH."""
    archive = ["git", "archive", commit, *paths]
    exported = subprocess.run(archive, cwd=_ROOT, capture_output=True)
    if exported.returncode:
        raise NoSuchCommit(f"this checkout lacks the history with commit {commit}")
    subprocess.run(["tar", "-x", "-C", folder], input=exported.stdout, check=True)
    return folder
