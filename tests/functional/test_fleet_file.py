"""tacker-k8s fleet: the file is the whole truth."""

import shutil

import pytest
import yaml

from tests import objects as o
from tests.functional.fleets import Fleet
from tests.functional.lab import assert_says, uids
from tests.shared import ROOT

pytestmark = pytest.mark.usefixtures("sandbox_only")


@pytest.mark.both_apis(slow=True)
def test_a_fleet_is_made_changed_reverted_and_pruned(terminal, lab):
    fleet = Fleet(terminal, "a", "b")
    first = {"package": fleet.app("web"), "needs": ["db"], "vars": {"TEXT": "01"}}
    fleet.cnfs["web"] = first
    fleet.cnfs["db"] = {"package": fleet.chart("db"), "values": [{"gone": None}]}
    fleet.at("b")["db"] = {"set": {"text": "x,y={z}"}}
    fleet("diff").exits(1, "create")
    fleet("apply").exits(1, "no terminal to ask", "nothing was changed")

    assert fleet.apply("-m", "the first") == {"a": "changed", "b": "changed"}
    assert fleet.last.err.count("Onboarded") == 2
    assert fleet.written("a", "POST") == ["db", "web"]
    assert fleet.runs("b") == {"db": (o.IMAGE, "x,y={z}"), "web": (o.IMAGE, "01")}
    as_at_first = fleet.runs("a")

    fleet.forget_requests()
    assert fleet("diff").ok().out == ""
    fleet("apply").ok("0 changed, 2 unchanged")
    assert fleet.reached() == []
    terminal("delete", fleet.full("a-db"), "--yes").fails_in_one_line(
        f"is needed by {fleet.full('a-web')};"
    )

    second = {"package": fleet.app("web", "busybox:2", "2"), "vars": {"TEXT": "2"}}
    fleet.at("a").update(web=second, db={"values": [{"text": "new"}]})
    due = fleet("diff", "-ojson").exits(1).json["instances"]
    assert [one["changed"] for one in due] == [
        ["drops value gone of db", "value text of db"],
        ["package", "variable TEXT"],
    ]
    assert fleet.apply() == {"a": "changed", "b": "unchanged"}
    assert fleet.runs("a") == {"db": (o.IMAGE, "new"), "web": ("busybox:2", "2")}
    fleet.at("a").clear()
    fleet.apply()
    assert (fleet.runs("a"), fleet.reached()) == (as_at_first, ["a"])
    assert "Onboarded" not in fleet.last.err
    made, *_ = terminal("history", fleet.full("a-web"), "-ojson").ok().json
    assert (made["message"], bool(made["user"])) == ("the first", True)
    assert "the first" not in str(made["params"])

    del fleet.file["sites"]["b"]
    fleet("apply").exits(1, f"not pruned: {fleet.full('b-web')}, {fleet.full('b-db')}")
    assert fleet.apply("--prune") == {"a": "unchanged", "b": "changed"}
    assert (fleet.written("b", "DELETE"), fleet.runs("b")) == (["web", "db"], {})


def test_every_site_is_checked_before_the_first_write(terminal, lab):
    fleet = Fleet(terminal, "a", "b", "c", "d")
    needy = o.config_map("needy", key="{{ required `give a key` .Values.key }}")
    fleet.cnfs["web"] = {"package": fleet.app("web"), "vars": {"TEXT": "1"}}
    fleet.cnfs["db"] = {"package": fleet.chart("db", needy), "set": {"key": "k"}}
    fleet.at("a")["web"] = {"vars": {"TEXT": 1}}
    fleet.at("b")["web"] = {"vars": {"TEXT": None, "TXET": "1"}}
    fleet.at("b")["db"] = {"set": {"key": None}}
    fleet.at("c")["db"] = {"values": ["absent.yaml"], "set": {"password": "hunter2x"}}
    fleet.file["sites"]["d"]["vim"] = "nowhere"
    refused = fleet("apply", "--yes").exits(
        1,
        f"site {fleet.full('a')}, CNF web, vars.TEXT: must be text",
        "${TEXT} has no value",
        "give a key",
        "CNF db, values: there is no file or folder",
        "value password: looks like a credential",
        "vim: there is no Kubernetes VIM nowhere",
    )
    assert "hunter2x" not in refused.err
    lines = fleet.path.read_text().splitlines()
    assert f"fleet.yaml:{lines.index('    vim: nowhere') + 1}: " in refused.err
    assert len(fleet("diff", "-ojson").exits(2).json["problems"]) >= 6
    assert (fleet.reached(), "Onboarded" in refused.out) == ([], False)
    terminal("history", fleet.full("a-db")).fails_in_one_line("no VNF instances")


def export_and_take_in(terminal, lab):
    fleet = Fleet(terminal, "a")
    site, vim = fleet.full("a"), lab.vim(fleet.proxies["a"].url, name=fleet.full("a"))
    place = ("--vim", vim, "-n", fleet.labs["a"].namespace, "--api", lab.lcm_api)
    (values := terminal.folder / "values.yaml").write_text("text: t\ngone: null\n")
    for name, package, *words in (
        (f"{site}-web", fleet.app("web"), "--var", "TEXT=01"),
        (fleet.full("legacy"), fleet.chart("db"), "--values", values, "--set", "n=1"),
    ):
        terminal("deploy", name, terminal.folder / package, *place, *words).ok()

    exported = terminal("fleet", "export", fleet.name, "--site", site).ok().out
    assert yaml.safe_load(exported)["cnfs"]["web"]["vars"] == {"TEXT": "01"}
    fleet.path.write_text(exported)
    fleet.forget_requests()
    terminal("fleet", "apply", fleet.path, "--yes").ok("joins the fleet")
    terminal("fleet", "diff", fleet.path).ok()
    assert (fleet.reached(), fleet.history("legacy")[0]) == (
        [],
        "instantiate completed",
    )

    fleet.path.write_text(exported.replace(f"fleet: {fleet.name}", "fleet: another"))
    terminal("fleet", "apply", fleet.path, "--yes", "--prune").exits(
        1, f"belongs to the fleet {fleet.name}"
    )
    fleet.path.write_text(exported.replace(fleet.labs["a"].namespace, "elsewhere"))
    terminal("fleet", "diff", fleet.path).exits(2, "which cannot change")
    fleet.path.write_text("fleet: another\ncnfs: {}\nsites: {}\n")
    terminal("fleet", "apply", fleet.path, "--yes", "--prune").ok()
    assert fleet.runs("a").keys() == {"web", "db"}


@pytest.mark.v2
def test_what_exists_is_exported_and_taken_in(terminal, lab):
    export_and_take_in(terminal, lab)


def test_diff_and_status_look_into_the_clusters(terminal, lab):
    fleet = Fleet(terminal, "a", "b")
    fleet.cnfs["web"] = {"package": fleet.app("web"), "vars": {"TEXT": "1"}}
    assert fleet.apply("--site", "*-a") == {"a": "changed"}
    fleet("apply", "--site", "c").exits(1, "--site c: matches no site")
    fleet.cnfs["web"]["package"] = fleet.app("web", "busybox:2", "2")
    fleet("diff").exits(1, "Not compared with the cluster", "package")

    terminal.export(KUBECONFIG=lab.cluster.kubeconfig)
    pods = uids(fleet.labs["a"].pods())
    fleet("diff").exits(1, "+        image: busybox:2\n", "Would restart the Pods")
    rows = fleet("status", "-ojson").exits(1).json
    assert [(r["action"], r["ready"]) for r in rows] == [
        ("update", 2),
        ("create", None),
    ]
    fleet.cnfs["web"]["package"] = fleet.app("web")
    assert_says(fleet("status", "--site", "*-a").ok().out, "applied", "2/2")
    fleet.labs["a"].by_kubectl("label", "configmap/web", "added=yes")
    [row] = fleet("status", "--site", "*-a", "-ojson").exits(1).json
    assert (row["drifted"], uids(fleet.labs["a"].pods())) == (1, pods)


@pytest.mark.slow
def test_the_example(terminal, lab):
    path = (
        shutil.copytree(ROOT / "examples", terminal.folder / "x") / "fleet/fleet.yaml"
    )
    terminal("fleet", "apply", path, "--yes").ok("3 changed", "Wave 2 soaks")
    terminal("fleet", "status", path).ok()
    assert lab.api.find(o.config_map("banner"), "port-1")["data"] == {
        "network": "999-01"
    }
    assert lab.api.find(o.config_map("greeter"), "port-2")["data"] == {
        "greeting": "ahoy"
    }
    path.write_text("{fleet: greeters, cnfs: {}, sites: {}}")
    terminal("fleet", "apply", path, "--yes", "--prune").ok("3 changed")
    assert not lab.api.find(o.namespace("port-1"))
