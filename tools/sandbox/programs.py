"""Installs the sandbox's programs into a cache, with no need for root."""

import asyncio
import contextlib
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

NEWEST_KUBERNETES = "1.34.3"
NEWEST_HELM, OLDEST_HELM = "4.2", "3.15"
CRANE = "0.21"
KEYSTONE = "30.0.0"


def cache_directory():
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("TACKER_K8S_CACHE") or Path(home, "tacker-k8s-driver"))


@contextlib.contextmanager
def _cache_entry(name):
    """Yield a directory and whether it is still to fill, one process at a time."""
    directory = cache_directory() / name
    directory.parent.mkdir(parents=True, exist_ok=True)
    complete = directory / ".complete"
    with open(f"{directory}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        empty = not complete.exists()
        if empty:
            print(f"Installing {name} into {directory.parent}", file=sys.stderr)
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
        yield directory, empty
        complete.touch()


def conda(*specs):
    """Return a prefix that holds these conda-forge packages."""
    with _cache_entry("+".join(specs).replace("=", "-")) as (prefix, empty):
        if empty:
            # Apart, since rattler's native threads do not mix with fork.
            subprocess.run([sys.executable, __file__, prefix, *specs], check=True)
    return prefix


def kubernetes(version=NEWEST_KUBERNETES):
    return conda(f"kubernetes-server={version}") / "bin"


def kubectl():
    return conda(f"kubernetes-client={NEWEST_KUBERNETES}") / "bin/kubectl"


def helm(version=NEWEST_HELM):
    return conda(f"kubernetes-helm={version}") / "bin/helm"


def promtool():
    """conda-forge's Prometheus comes without it."""
    return debian("prometheus") / "usr/bin/promtool"


def crane():
    return conda(f"crane={CRANE}") / "bin/crane"


def pypi(requirement):
    """Return the scripts of a Python program, which gets an environment of its own."""
    with _cache_entry(requirement.replace("==", "-")) as (home, empty):
        if empty:
            subprocess.run([sys.executable, "-m", "venv", home], check=True)
            subprocess.run(
                [home / "bin/pip", "install", "-qq", requirement], check=True
            )
    return home / "bin"


def debian(*packages):
    """Return a root with these Debian packages unpacked, not installed."""
    if not shutil.which("apt-get"):
        raise RuntimeError(f"it takes apt-get to download {packages}")
    with _cache_entry("+".join(packages)) as (root, empty):
        if empty:
            lists = root / "lists"
            (lists / "partial").mkdir(parents=True)
            apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={lists}"]
            apt += ["-o", "APT::Sandbox::User=root", "-o", "Dir::Cache::pkgcache="]
            subprocess.run([*apt, "update"], check=True)
            subprocess.run([*apt, "download", *packages], cwd=root, check=True)
            for archive in root.glob("*.deb"):
                subprocess.run(["dpkg-deb", "-x", archive, root], check=True)
                archive.unlink()
            shutil.rmtree(lists)
    return root


async def _install(prefix, specs):
    import rattler

    downloads = cache_directory() / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)


if __name__ == "__main__":
    asyncio.run(_install(sys.argv[1], sys.argv[2:]))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
