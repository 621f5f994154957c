"""Runs the shell commands of the user guide, as they stand there."""

import os
import re
import shutil
import subprocess
import textwrap

import pytest

from sandbox.processes import Processes
from sandbox.tacker_host import OUR_CONDUCTOR, SCRIPTS, STOCK_CONDUCTOR, TackerHost
from tests import objects as o
from tests.shared import ROOT

pytestmark = pytest.mark.usefixtures("sandbox_only")


def read(page, root=ROOT):
    return (root / f"doc/source/user/{page}.rst").read_text()


def with_update(page, root):
    """Return a page with its part of the page on updates put before its terminate."""
    common, client, rest = re.split(r"(?m)^With the .*\n-+$", read("update", root))
    own = rest if page == "rest-api" else client
    return read(page, root).replace(
        "\nTerminate\n---", f"{common}{own}\nTerminate\n---"
    )


def commands_of(text):
    blocks = re.findall(
        r"^\.\. code-block:: bash\n((?:\n|   .*\n)+)", text, re.MULTILINE
    )
    return "".join(map(textwrap.dedent, blocks))


def operations_after(text, cluster, tmp_path, api, root=ROOT):
    """Run the commands, which must leave no instance."""
    shutil.copytree(root / "examples", tmp_path / "examples")
    program = OUR_CONDUCTOR if api == "v2" else STOCK_CONDUCTOR
    with Processes() as processes:
        host = TackerHost(processes, program=program).use_helm().start()
        vnfm = host.vnfm
        environment = processes.environment(
            PATH=f"{SCRIPTS}{os.pathsep}{host.environment['PATH']}",
            OS_AUTH_TYPE="none",
            OS_ENDPOINT=vnfm.url,
            TACKER=vnfm.url,
            TOKEN="unused",
            K8S_URL=cluster.url,
            K8S_TOKEN=cluster.token,
            K8S_CA=cluster.tls.ca,
        )
        shell = ["bash", "-euxo", "pipefail", "-c", commands_of(text)]
        subprocess.run(shell, cwd=tmp_path, env=environment, check=True, timeout=400)
        done = vnfm.call("GET", f"/vnflcm/{api}/vnf_lcm_op_occs")
        assert vnfm.call("GET", f"/vnflcm/{api}/vnf_instances") == []
    return sorted((one["operation"], one["operationState"]) for one in done)


@pytest.mark.v2
@pytest.mark.slow
def test_the_page_on_v2(cluster, tmp_path):
    registration = read("openstack-client").partition("\nOnboard the package")[0]
    assert operations_after(registration + read("v2"), cluster, tmp_path, "v2") == [
        ("CHANGE_VNFPKG", "COMPLETED"),
        ("INSTANTIATE", "COMPLETED"),
        ("MODIFY_INFO", "ROLLED_BACK"),
        ("TERMINATE", "COMPLETED"),
    ]


@pytest.mark.parametrize(
    "page", [pytest.param("openstack-client", marks=pytest.mark.slow), "rest-api"]
)
def test_a_page_of_the_guide(cluster, page, manual, tmp_path):
    if page == "rest-api" and not shutil.which("curl"):
        pytest.skip("the page uses curl, which is not installed")
    text = read("package", manual) + with_update(page, manual)
    operations = operations_after(text, cluster, tmp_path, "v1", manual)
    assert operations == [
        (n, "COMPLETED") for n in (*["HEAL"] * 5, "INSTANTIATE", "SCALE", "TERMINATE")
    ]
    assert not cluster.api.find(o.namespace("curryns"))
