"""The commands that start an operation: what they ask, print, and wait for."""

import json

import pytest

from sandbox.vnfm import Instance
from tacker_k8s_driver.model import metadata
from tests import objects as o
from tests.functional.lab import sql, uid

pytestmark = pytest.mark.usefixtures("sandbox_only")


def test_after_a_timeout_the_operation_goes_on(terminal, lab):
    quota = lab.set_quota(pods="0")
    folder = terminal.write("v1", o.deployment("a"))
    given_up = terminal.deploy(folder, "--timeout", "1s", "-ojson")
    given_up.exits(1, "--timeout (1 s)", "goes on", "op follow", "op cancel")
    assert given_up.json["id"] == terminal.instance()["id"]

    terminal.on_it("op follow", "--timeout", "1").exits(1, "goes on")
    lab.lift_quota(quota)
    lab.until_there(o.deployment("a"))
    lab.by_kubectl("annotate", "replicasets", "--all", "wake=up")
    ended = terminal.on_it("op follow", "--timeout", "2m", "-ojson").ok().json
    assert ended["operationId"] == given_up.json["operationId"]
    terminal.on_it("delete", "--yes").ok()


def test_a_whole_heal_asks_and_a_name_steers_no_terminal(terminal, lab):
    terminal.name += "\x1b[2J\nforged"
    folder = terminal.write("v1", o.config_map("a"))
    runs = [terminal.deploy(folder).ok()]
    before = lab.find(o.config_map("a"))
    runs.append(terminal.on_it("heal").exits(1, "Stop all of", "--yes"))
    assert lab.find(o.config_map("a")) == before
    assert terminal.on_it("heal", "-ojson").json["name"] == terminal.name

    runs.append(terminal.on_it("heal", "--yes").ok())
    assert lab.find(o.config_map("a")) != before
    runs.append(terminal.on_it("update").ok())
    runs.append(terminal.on_it("delete", "--yes").ok())
    for lines in ((done.out + done.err).split("\n") for done in runs):
        assert all(line.isprintable() for line in lines)
        assert not any(line.startswith("forged") for line in lines)


def test_delete_keeps_the_data_unless_it_is_told(terminal, lab):
    folder = terminal.write("v1", o.stateful_set("db"))
    terminal.deploy(folder).ok()
    claim = lab.find(o.claim("data-db-0"))
    terminal.on_it("delete").exits(1, "keep their data", "--yes")
    assert terminal.instance()["instantiationState"] == "INSTANTIATED"

    deleted = terminal.on_it("delete", "--yes", "-ojson").ok("tacker-k8s deploy")
    assert any("data-db-0" in name for name in deleted.json["kept"])
    assert lab.contents() == ["PersistentVolumeClaim/data-db-0"]

    terminal.deploy(folder).ok()
    assert uid(lab.find(claim)) == uid(claim)
    deleted = terminal.on_it("delete", "--yes", "--delete-data", "-ojson").ok()
    assert (deleted.json["kept"], lab.contents()) == ([], [])


def test_delete_does_not_count_on_a_driver_that_ignores_keep_data(terminal, lab):
    terminal.deploy(terminal.write("v1", o.deployment("a"))).ok()
    instance = terminal.instance()
    del instance["metadata"][metadata.DRIVER]
    statement = "UPDATE vnf_instances SET vnf_metadata = :text WHERE id = :id"
    sql(lab.host, statement, text=json.dumps(instance["metadata"]), id=instance["id"])

    terminal.on_it("delete", "--yes").fails_in_one_line("cannot keep", "--delete-data")
    terminal.on_it("update").ok()
    terminal.on_it("delete", "--yes").ok()


def test_a_failed_terminate_deletes_no_data_unasked(terminal, lab):
    held = o.config_map("a", {"finalizers": ["example.org/hold"]})
    terminal.deploy(terminal.write("v1", held)).ok()
    vnfm, instance_id = lab.host.vnfm, terminal.instance()["id"]
    terminate = Instance(vnfm, instance_id).terminate
    terminate(additionalParams={"delete_timeout": 1}).fails()
    terminal.on_it("op retry").exits(1, "delete its data", "--yes")
    terminal.on_it("delete").exits(1, "may have deleted some data", "--yes")

    lab.patch(held, {"metadata": {"finalizers": None}})
    ended = terminal.on_it("delete", "--yes", "-ojson").ok().json
    [request] = sql(
        lab.host,
        "SELECT operation_params FROM vnf_lcm_op_occs WHERE id = :id",
        id=ended["operationId"],
    )
    assert "keep_data" in request["operation_params"]


def test_an_instance_with_etsis_name_for_its_vim_type_scales(terminal, lab):
    link = {"id": "a", "vimId": lab.vim(), "vimType": "ETSINFV.KUBERNETES.V_1"}
    (request := terminal.folder / "request.json").write_text(
        json.dumps({"vimConnectionInfo": [link]})
    )
    folder = terminal.write("v1", o.deployment("a"))
    terminal.deploy(folder, "--scalable", "--request", request).ok()
    terminal.on_it("scale", "--out").ok()
    assert len(lab.pods("a")) == 2

    # As an earlier release left it.
    statement = """UPDATE vnf_instances
        SET vim_connection_info = replace(vim_connection_info, '"kubernetes"', :sent)
        WHERE vnf_instance_name = :name"""
    sql(lab.host, statement, sent=json.dumps(link["vimType"]), name=terminal.name)
    terminal.on_it("diff").ok()
    terminal.on_it("scale", "--out").fails_in_one_line("ETSINFV", "tacker-k8s update")
    terminal.on_it("update").ok()
    terminal.on_it("scale", "--out").ok()
    terminal.on_it("delete", "--yes").ok()
