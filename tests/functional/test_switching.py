"""Instances pass between the built-in driver and ours, on one database."""

import importlib.metadata
import json
import subprocess

import pytest

from sandbox import programs
from sandbox.processes import wait_for
from sandbox.tacker_host import BUILT_IN_DRIVER, OUR_DRIVER
from tests import objects as o
from tests.functional import charts
from tests.functional.lab import Lab, sql, uid

pytestmark = [
    pytest.mark.usefixtures("sandbox_only"),
    pytest.mark.skipif(
        not importlib.metadata.version("kubernetes").startswith("36."),
        reason="the built-in driver works only with client 36",
    ),
]
VDUS = {"a": 1, "db": 1, "bare": None}


@pytest.fixture(scope="module")
def host(cluster, running_tacker):
    options = {"kubernetes_vim": {"stack_retry_wait": 1}}
    with running_tacker(cluster, options=options) as running:
        yield running


def new_cnf(lab):
    files = [o.config_map("c"), o.deployment("a"), o.stateful_set("db"), o.pod("bare")]
    # The built-in driver reads only YAML.
    return lab.cnf(*map(json.dumps, files), vdus=VDUS).up()


def scale_and_heal(cnf, level):
    lab = cnf.lab
    cnf.instance.scale("OUT", "a").completes()
    assert cnf.instance.scale_levels()["a"] == level
    cnf.assert_vnfcs_are_the_pods(3 + level)
    before = {uid(pod) for pod in lab.pods()}
    cnf.instance.heal(*cnf.vnfcs().values()).completes()
    wait_for(
        lambda: not before & {uid(pod) for pod in lab.pods()}, "the old Pods to go"
    )
    assert len(cnf.vnfcs()) == 3 + level


def test_there_and_back(cluster, host):
    host.switch_driver(BUILT_IN_DRIVER)
    labs = [Lab(cluster, host) for _ in range(5)]
    ended_by_us, returned, healed_whole = map(new_cnf, labs[:3])
    host.switch_driver(OUR_DRIVER)
    born_here, rebuilt_there = map(new_cnf, labs[3:])
    for cnf in (ended_by_us, returned):
        scale_and_heal(cnf, 1)
        cnf.assert_vnfcs_are_the_pods(4)
    ended_by_us.down()
    claim = uid(healed_whole.lab.find(o.claim("data-db-0")))
    healed_whole.instance.heal().completes()
    assert uid(healed_whole.lab.find(o.claim("data-db-0"))) == claim
    healed_whole.assert_all_there()
    healed_whole.down()

    host.switch_driver(BUILT_IN_DRIVER)
    scale_and_heal(returned, 2)
    scale_and_heal(born_here, 1)
    rebuilt_there.instance.heal().completes()
    for cnf in (returned, born_here, rebuilt_there):
        cnf.instance.terminate().completes()
        wait_for(lambda cnf=cnf: not cnf.lab.contents(), "the garbage collector")
        cnf.assert_gone()


def test_an_instance_of_the_built_in_driver_is_updated(lab, terminal):
    def version(image, **more):
        objs = [
            o.config_map("c", **more),
            o.deployment("a", image, container=more),
            o.deployment("b"),
        ]
        return map(json.dumps, objs)

    vdus = {"a": 1, "b": 1}
    lab.host.switch_driver(BUILT_IN_DRIVER)
    cnf = lab.cnf(*version("v1", workingDir="/"), vdus=vdus).up()
    terminal("update", cnf.id, "--var", "A=1").exits(1, "did not update it")
    lab.host.switch_driver(OUR_DRIVER)
    terminal("status", cnf.id).ok()
    [other], ids = lab.pods("b"), set(cnf.vnfcs().values())
    cnf.update(vnfdId=lab.package(*version("v2"), vdus=vdus)).completes()
    [container] = lab.pods("a")[0]["spec"]["containers"]
    assert container["image"] == "v2"
    assert "workingDir" not in container
    assert lab.find(o.config_map("c"))["data"] == {"key": "value"}
    assert uid(lab.find(other)) == uid(other)
    assert set(cnf.vnfcs().values()) == ids
    cnf.assert_all_there()
    cnf.down()


def test_a_built_in_row_that_names_a_strangers_object_is_not_trusted(lab):
    lab.host.switch_driver(BUILT_IN_DRIVER)
    theirs = lab.create(o.config_map("older"))
    wait_for(
        lambda: (
            lab.create(o.secret(None) | {"metadata": {"generateName": "tick-"}})[
                "metadata"
            ]["creationTimestamp"]
            > theirs["metadata"]["creationTimestamp"]
        ),
        "the next second",
        interval=0.5,
    )
    before = lab.contents()
    cnf = lab.cnf(json.dumps(o.secret("made")), json.dumps(o.config_map("older")))
    operation = cnf.instantiate()
    operation.fails()
    assert "older" in [row["resource_name"] for row in cnf.rows()]
    lab.host.switch_driver(OUR_DRIVER)
    assert "already exists" in operation.retry().fails()
    operation.rollback().expect("ROLLED_BACK")
    cnf.assert_gone(leaving=before)
    assert lab.find(theirs) == theirs


def test_an_instance_whose_namespace_the_built_in_driver_lost(lab):
    lab.host.switch_driver(BUILT_IN_DRIVER)
    placed = o.within(lab.namespace, o.config_map("a"))
    cnf = lab.cnf(json.dumps(placed), namespace=None).up()
    sql(
        lab.host,
        "UPDATE vnf_instances SET vnf_metadata = '{}' WHERE id = :id",
        id=cnf.id,
    )
    lab.host.switch_driver(OUR_DRIVER)
    cnf.down()


def test_a_helm_instance_as_the_built_in_driver_leaves_it(lab, tmp_path):
    """That driver needs SSH to install, so the test makes its release and rows."""
    lab.host.switch_driver(OUR_DRIVER)
    cnf = charts.helm_cnf(lab, charts.chart(), vdus="a").up()
    (tmp_path / "web.tgz").write_bytes(charts.chart())
    helm = [
        programs.helm(),
        f"--kubeconfig={lab.cluster.kubeconfig}",
        "-n",
        lab.namespace,
    ]
    for words in (["uninstall", "a", "--wait"], ["install", "a", tmp_path / "web.tgz"]):
        subprocess.run([*helm, *words], check=True, env={"HOME": str(tmp_path)})
    ours = "vnf_instance_id = :id"
    sql(
        lab.host,
        f"DELETE FROM vnf_resources WHERE {ours} AND resource_type LIKE 'helm%'",
        id=cnf.id,
    )
    sql(
        lab.host,
        "UPDATE vnf_resources SET resource_identifier = '', resource_status = '' "
        f"WHERE {ours}",
        id=cnf.id,
    )
    cnf.instance.heal().completes()
    cnf.instance.scale("OUT", "a").completes()
    cnf.assert_vnfcs_are_the_pods(2)
    cnf.down()
