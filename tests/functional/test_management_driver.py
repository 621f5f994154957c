"""Tacker's sample container_update_mgmt works beside our driver."""

import hashlib
import os
import re
from pathlib import Path

import pytest

from sandbox.processes import wait_for
from tacker_k8s_driver.package import packer
from tacker_k8s_driver.package.request import FILES
from tests import shared
from tests.functional.lab import Cnf, defined_in, names, sql

SOURCE = Path(os.environ.get("TACKER_SOURCE", "absent"))
SCRIPT = (
    SOURCE / "samples/mgmt_driver/kubernetes/container_update/container_update_mgmt.py"
)
SAMPLES = SOURCE / "samples/tests/etc/samples/etsi/nfv"
NAME = "mgmt-container-update"
pytestmark = [
    shared.needs_shared,
    pytest.mark.skipif(
        not SCRIPT.exists(), reason="TACKER_SOURCE names no checkout of Tacker"
    ),
    pytest.mark.usefixtures("sandbox_only"),
]


@pytest.fixture(scope="module")
def host(cluster, running_tacker):
    options = {
        "tacker": {"vnflcm_mgmt_driver": f"vnflcm_noop,{NAME}"},
        "kubernetes_vim": {"stack_retry_wait": 1},
    }
    plugin = "[tacker.tacker.mgmt.drivers]\n"
    plugin += f"{NAME} = {SCRIPT.stem}:ContainerUpdateMgmtDriver"
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("PYTHONPATH", str(SCRIPT.parent), prepend=os.pathsep)
        with running_tacker(
            cluster, mysql=True, options=options, entry_points=plugin
        ) as running:
            yield running


def package(version):
    files = shared.with_etsi_types(
        shared.package_files(SAMPLES / f"test_cnf_container_update_{version}")
    )
    files[f"Scripts/{SCRIPT.name}"] = script = SCRIPT.read_bytes()
    digest = hashlib.sha256(script).hexdigest().encode()
    files[packer.META] = re.sub(
        rb"(?s)(Scripts/.*?Hash: )\w+", rb"\g<1>" + digest, files[packer.META]
    )
    return files


def test_a_modify_and_then_a_heal_and_a_terminate(lab):
    before, after = package("before"), package("after")
    listed = [path for path in before if path.startswith("Files/")]
    defined = defined_in(*(before[path] for path in listed))
    cnf = Cnf(lab, lab.onboard(before), defined, **{FILES: listed}).up()
    old = {vnfc["vduId"]: vnfc["computeResource"] for vnfc in cnf.instance.vnfcs()}
    changed = [f"Files/kubernetes/{name}_2.yaml" for name in ("configmap", "secret")]
    body = {
        "vnfdId": lab.onboard(after),
        "metadata": {"configmap_secret_paths": changed},
    }
    modify = cnf.instance.start("", body, "PATCH")
    # Tacker's API cannot show a modify's op-occ while it runs.
    ended = "SELECT * FROM vnf_lcm_op_occs WHERE id = :id AND operation_state != :state"
    [row] = wait_for(
        lambda: sql(lab.host, ended, id=modify.id, state="PROCESSING"), "the modify"
    )
    assert row["operation_state"] == "COMPLETED", row["error"]
    new = {vnfc["vduId"]: vnfc["computeResource"] for vnfc in cnf.instance.vnfcs()}
    assert (len(new), {vdu for vdu in old if new[vdu] != old[vdu]}) == (
        8,
        {"VDU1", "VDU2", "VDU5"},
    )
    [settings] = defined_in(after[changed[0]])
    assert "configmap2" in lab.find(settings)["data"]["cmKey1.txt"]
    cnf.instance.heal(*cnf.vnfcs().values()).completes()
    cnf.instance.heal().completes()
    assert lab.find(settings)["data"] == settings["data"]
    assert sorted(cnf.vnfcs()) == names(lab.pods())
    cnf.down()
