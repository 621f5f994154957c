"""Each form of the package works in a fresh environment, outside the checkout."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from sandbox.processes import free_port

ROOT = Path(__file__).resolve().parents[2]


def run(*command, **options):
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Build from a clone, so that only what is committed counts."""
    folder = tmp_path_factory.mktemp("built")
    run("git", "clone", "-q", ROOT, folder / "clone")
    run(sys.executable, "-m", "build", "--outdir", folder, folder / "clone")
    return {
        "wheel": next(folder.glob("*.whl")),
        "sdist": next(folder.glob("*.tar.gz")),
        "git": f"git+{(folder / 'clone').as_uri()}",
    }


def test_the_wheel_has_one_package_at_its_top(built):
    tops = {
        name.partition("/")[0] for name in zipfile.ZipFile(built["wheel"]).namelist()
    }
    assert {top for top in tops if not top.endswith(".dist-info")} == {
        "tacker_k8s_driver"
    }


@pytest.mark.parametrize(
    "form",
    ["wheel", *(pytest.param(f, marks=pytest.mark.slow) for f in ("sdist", "git"))],
)
def test_the_migration_and_the_example_run_from_an_installation(built, form, tmp_path):
    scripts = tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    pinned = "-c", ROOT / "constraints.txt"
    run(scripts / "pip", "install", "--no-compile", *pinned, built[form])
    # As on a laptop, where there is no Tacker to import.
    for words in (
        ["status", "--all"],
        ["diff", "a"],
        ["update", "a"],
        ["deploy", "a", "."],
    ):
        nowhere = {
            "OS_AUTH_TYPE": "none",
            "OS_ENDPOINT": f"http://127.0.0.1:{free_port()}",
        }
        done = subprocess.run(
            [scripts / "tacker-k8s", *words], env=nowhere, capture_output=True
        )
        assert done.stderr.startswith(b"error: cannot reach Tacker"), done.stderr
    run(
        scripts / "pip",
        "install",
        "--no-compile",
        *pinned,
        built[form],
        "tacker",
        "py-rattler",
    )
    for folder in ("tools", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    where = "import tacker_k8s_driver as p; print(p.__file__)"
    assert run(scripts / "python", "-c", where, cwd=tmp_path).startswith(str(tmp_path))
    shown = run(scripts / "python", "-m", "sandbox.demo", cwd=tmp_path / "tools")
    for step in (
        "Our migration is at 9b2e64d1c7a5",
        "Instantiate: COMPLETED",
        "Terminate: COMPLETED",
        "It is back",
        "greeter is at revision 3",
        "greeter is deleted",
        "CHANGE_VNFPKG: COMPLETED",
        "CHANGE_VNFPKG: ROLLED_BACK",
        "Sites: 3 changed",
    ):
        assert step in shown
