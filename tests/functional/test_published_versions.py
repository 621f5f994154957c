"""Published charts and files are updated and taken back, and equal a fresh install.

VERSIONS in the environment names a folder. Each folder in it has ``1`` and ``2``, as
``.tgz`` or ``.yaml``, and may have ``values.yaml``, and ``needs.yaml`` to create first.
"""

import contextlib
import difflib
import json
import os
import threading
from pathlib import Path

import pytest
import yaml

from sandbox.api import Refused
from tacker_k8s_driver.model.objects import Pod
from tests import objects as o
from tests.functional import charts
from tests.functional.lab import defined_in
from tests.functional.test_corpus import comparable
from tests.functional.versions import assert_calm

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sandbox_only")]
FOLDERS = (
    sorted(Path(os.environ["VERSIONS"]).iterdir()) if "VERSIONS" in os.environ else []
)
DAEMON_SETS_GENERATION = "deprecated.daemonset.template.generation"


@contextlib.contextmanager
def making_missing_secrets(lab):
    """A chart's own Jobs and controllers would, on a real node."""
    stop, seen = threading.Event(), set()

    def play():
        while not stop.wait(2):
            pending = lab.api.list("v1", "Pod", fieldSelector="status.phase=Pending")
            needed = {
                (pod.ref.namespace, name)
                for pod in map(Pod, pending)
                for kind, name in pod.pod_spec.sources(required_only=True)
                if kind == "Secret"
            }
            for namespace, name in needed & seen:
                with contextlib.suppress(Refused):
                    path = lab.api.path_of(o.secret(name), namespace, named=False)
                    lab.api.call(
                        "POST", path, o.secret(name), fieldManager="its-container"
                    )
            seen.update(needed)

    player = threading.Thread(target=play)
    player.start()
    try:
        yield
    finally:
        stop.set()
        player.join()


def stored(cnf, file):
    """Return each object by its name, less what is drawn or is the driver's mark."""
    lab, is_chart = cnf.lab, file.suffix == ".tgz"
    written = defined_in(charts.helm(lab, "get", "manifest", "a") if is_chart else file)
    found = {}
    for manifest in written:
        obj = lab.api.find(manifest, lab.namespace)
        if obj and obj["kind"] != "Job":
            obj.pop("status", None)
            obj["metadata"].get("annotations", {}).pop(DAEMON_SETS_GENERATION, None)
            notes = obj.get("spec", {}).get("template", {}).get("metadata", {})
            notes.get("annotations", {}).pop("tacker-k8s-driver/configuration", None)
            found[f"{obj['kind']}/{obj['metadata']['name']}"] = comparable(
                obj, manifest
            )
    return found


def differences(updated, fresh, earlier):
    """A value may differ if it is drawn, and so is as it was before the update."""

    def lines(objs):
        return json.dumps(objs, indent=1, sort_keys=True).splitlines()

    assert updated.keys() == fresh.keys()
    for name in (name for name in fresh if updated[name] != fresh[name]):
        before = set(lines(earlier.get(name)))
        changed = list(
            difflib.unified_diff(lines(fresh[name]), lines(updated[name]), n=0)
        )[2:]
        added = [line[1:] for line in changed if line[0] == "+"]
        removed = [line[1:] for line in changed if line[0] == "-"]
        is_drawn = [line.split(":")[0] for line in added] == [
            line.split(":")[0] for line in removed
        ]
        is_checksum = all("checksum" in line for line in added)
        if is_drawn and (
            is_checksum or (name.startswith("Secret/") and set(added) <= before)
        ):
            print(name, "keeps", *(line.split(":")[0].strip() for line in added))
        else:
            yield name, changed[:12]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_an_update_and_the_way_back_equal_a_fresh_install(lab, terminal, folder):
    first, second = (next(folder.glob(f"{number}.*")) for number in "12")
    for crd in defined_in(*folder.glob("needs.yaml")):
        lab.create_crd(crd)
    values = [yaml.safe_load(file.read_text()) for file in folder.glob("values.yaml")]
    release = charts.local("a") | {"helmvalues": values[0] if values else {}}

    def cnf_of(file):
        if file.suffix == ".tgz":
            return charts.helm_cnf(lab, file.read_bytes(), release, ready_timeout=60)
        return lab.cnf(file, namespace=None, ready_timeout=60)

    with making_missing_secrets(lab):
        cnf, other = cnf_of(first).up(), cnf_of(second)
        fresh_first = stored(cnf, first)
        assert_calm(cnf, terminal)
        cnf.update(vnfdId=other.vnfd_id).completes()
        updated = stored(cnf, second)
        assert_calm(cnf, terminal)
        cnf.update(revision=1).completes()
        taken_back = stored(cnf, first)
        assert_calm(cnf, terminal)
        cnf.instance.terminate().completes()
        fresh_second = stored(other.up(), second)
        other.instance.terminate().completes()
    assert dict(differences(updated, fresh_second, fresh_first)) == {}
    assert dict(differences(taken_back, fresh_first, fresh_first)) == {}
    print(len(fresh_first), "objects, and then", len(fresh_second))
