"""tacker-k8s-conductor as a process: its start, its death, and its neighbours."""

import os
import subprocess

import pytest

from sandbox.processes import Processes, wait_for
from sandbox.tacker_host import OUR_CONDUCTOR, STOCK_CONDUCTOR, TackerHost
from tests import objects as o
from tests.functional import v2
from tests.functional.lab import assert_says, names, run

pytestmark = [pytest.mark.v2, pytest.mark.usefixtures("sandbox_only")]
slow = pytest.mark.slow
REPORT = "A stock tacker-conductor shares the message queue"
# Python runs it at its start. The method then has another source than in any release.
LATER_TACKER = """
import importlib
importlib.import_module("tacker.cmd.conductor")
from tacker.sol_refactored.conductor.vnflcm_driver_v2 import VnfLcmDriverV2
def heal_process(self, *arguments):
    return None
VnfLcmDriverV2.heal_process = heal_process
"""


@pytest.fixture(scope="module")
def host(cluster, running_tacker):
    with running_tacker(
        cluster,
        mysql=True,
        options={"DEFAULT": {"db_synchronization_interval": 2}},
        driver_options={"sync_timeout": 5},
    ) as running:
        yield running


def refusal(host, **environment):
    command = [
        *host.conductor_command(OUR_CONDUCTOR),
        "--config-file",
        host.config_file,
    ]
    environment = host.processes.environment(**environment)
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr.splitlines()[-1]


def test_it_does_not_start_without_its_tables_or_on_an_unknown_tacker(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(LATER_TACKER)
    with Processes() as processes:
        host = TackerHost(processes)
        assert_says(refusal(host), "no table", "tacker-k8s-db-manage upgrade")
        path = f"{tmp_path}{os.pathsep}{host.environment['PYTHONPATH']}"
        said = refusal(host, PYTHONPATH=path)
    assert_says(said, "on: VnfLcmDriverV2.heal_process; ", "allow_unknown_tacker")


@slow
def test_the_synchronization_follows_pods_and_counts(lab):
    cnf = lab.cnf(o.deployment("a"), vdus={"a": 1}).up()
    lab.by_kubectl("scale", "deployment/a", "--replicas=3")

    def has_followed():
        is_level = cnf.instance.scale_levels() == {"a": 2}
        return is_level and sorted(cnf.vnfcs()) == names(lab.pods())

    wait_for(has_followed, "the synchronization", timeout=120)
    cnf.assert_vnfcs_are_the_pods(3)
    cnf.instance.scale("IN", "a").completes()
    cnf.assert_vnfcs_are_the_pods(2)
    cnf.down()


@slow
def test_recover_cleans_up_and_a_downgrade_loses_no_inventory(lab, host):
    cnf = lab.cnf(o.deployment("a", "missing"), failure_grace=1)
    cnf.instantiate().fails_for_good()
    config = "--config-file", host.config_file
    refused = run("tacker-k8s-db-manage", *config, "downgrade")
    assert (refused.returncode, "1 v2 instances" in refused.stderr) == (1, True)
    done = run("tacker-k8s", "recover", cnf.id, "--yes", *config)
    assert done.returncode == 0, done.stderr
    cnf.assert_gone()


@slow
def test_another_type_of_vim_goes_to_tackers_own_code(lab):
    cnf = lab.cnf(o.config_map("a"))
    vim = v2.inline_vim(lab.cluster) | {"vimType": "NOBODYS.V_1"}
    cnf.request["vimConnectionInfo"] = {"own": vim}
    assert cnf.instantiate().fails_for_good() == "not support vim type"
    assert lab.contents() == []


@slow
def test_a_stock_conductor_on_the_queue_is_reported(host):
    host.start_conductor("stock", STOCK_CONDUCTOR)
    try:
        wait_for(lambda: REPORT in host.log(), "the report", timeout=120)
    finally:
        host.kill_conductor("stock")
