"""The public test data in ../shared, read in place."""

import re
import uuid
from pathlib import Path

import pytest

from benchmark.packages import listed_in
from tacker_k8s_driver.package import packer

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
SETS = ["free5gc", "multus", "metallb", "ingress-nginx", "kube-prometheus"]
_IS_ABSENT = not (SHARED / "corpus").is_dir()
_REASON = "the test data in ../shared is absent"
needs_shared = pytest.mark.skipif(_IS_ABSENT, reason=_REASON)


def corpus_set(name):
    return listed_in(SHARED / "corpus" / name)


def case_folder(name):
    """CI has the data, and so would not notice a test that lacks the mark."""
    if _IS_ABSENT:
        pytest.skip(_REASON)
    return SHARED / "cases" / name


def case(name):
    files = sorted(case_folder(name).glob("*.yaml"))
    return [file for file in files if file.name != "before.yaml"]


def package_files(folder):
    """Return the files of an unzipped package, under a new descriptor_id."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
    new_id = str(uuid.uuid4()).encode()
    for path in (path for path in files if path.startswith("Definitions/")):
        files[path] = re.sub(
            rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", new_id, files[path]
        )
    return files


def with_etsi_types(files):
    types = (SHARED / "etsi").glob("*.yaml")
    return files | {f"Definitions/{path.name}": path.read_bytes() for path in types}


def tacker_sample(name):
    return with_etsi_types(package_files(SHARED / "corpus/tacker" / name))


def with_artifacts(files, artifacts):
    """Return a package's files with other artifacts in place of its own."""
    head = files[packer.META].partition(b"\n\n")[0]
    listing = packer.tosca_meta(artifacts).partition(b"\n\n")[2]
    kept = {path: data for path, data in files.items() if not path.startswith("Files/")}
    stored = {path: data for path, data in artifacts.items() if "://" not in path}
    return kept | stored | {packer.META: head + b"\n\n" + listing}
