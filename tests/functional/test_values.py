"""A site's values and packages, from the commands' options to the cluster."""

import base64
import json
import uuid

import pytest

from tacker_k8s_driver.package.request import RELEASES
from tests import objects as o
from tests.functional import charts

pytestmark = pytest.mark.usefixtures("sandbox_only")

SHOWS_VALUES = o.config_map(
    "a", values="{{ omit .Values `image` `replicaCount` | toJson | b64enc }}"
)
PACKAGES = "/vnfpkgm/v1/vnf_packages"


def written(terminal, name, content):
    path = terminal.folder / name
    path.write_bytes(
        content if isinstance(content, bytes) else json.dumps(content).encode()
    )
    return path


def chart_values(lab):
    return json.loads(base64.b64decode(lab.find(SHOWS_VALUES)["data"]["values"]))


def test_a_file_of_values_is_the_whole_truth(terminal, lab):
    chart = written(terminal, "web.tgz", charts.chart(SHOWS_VALUES))
    site = written(terminal, "site.yaml", {"amf": {"n2": "10.0.0.1", "hotfix": True}})
    terminal.deploy(chart, "--values", site, "--set", "tag=v1").ok(
        f"Deployed in namespace {lab.namespace}: 1 ConfigMap; release web\n"
    )
    written(terminal, "site.yaml", {"amf": {"n2": "10.0.0.1"}})
    terminal.on_it("diff", "--values", site).exits(1, "Would update: ConfigMap")
    terminal.on_it("update", "--values", site).exits(
        1, "Would drop: value amf.hotfix of web", "--yes"
    )
    terminal.on_it("update", "--values", site, "--yes").ok("at revision 2")
    assert chart_values(lab) == {"amf": {"n2": "10.0.0.1"}, "tag": "v1"}

    refused = terminal.on_it("update", "--set", "db.password=hunter2")
    assert "hunter2" not in refused.exits(1, "db.password", "--values-from").err
    lab.create(o.secret("site", own="db: {password: hunter2}"))
    terminal.on_it("update", "--values-from", "secret/site:own").ok()
    release = {"helmreleasename": "web", "helmvalues": {"token": "of-old"}}
    request = written(terminal, "r.json", {"additionalParams": {RELEASES: [release]}})
    terminal.on_it("update", "--request", request).ok("warning: value token")
    assert chart_values(lab) == {
        "amf": {"n2": "10.0.0.1"},
        "tag": "v1",
        "db": {"password": "hunter2"},
        "token": "of-old",
    }
    assert "hunter2" not in json.dumps(terminal.instance())
    assert "of-old" not in terminal.on_it("history", "-ojson").ok('"token": "***"').out

    unset = "--unset=secret/site", "--unset=amf.n2", "--unset=tag", "--unset=token"
    terminal.on_it("update", *unset, "--yes").ok()
    assert chart_values(lab) == {}


def test_a_variable_never_ships_as_its_name(terminal, lab):
    settings = o.config_map("a", plmn="${MCC}-${MNC}", key="${PW}", text="$${PW}")
    folder = terminal.write("v1", settings)
    packages = len(lab.host.vnfm.call("GET", PACKAGES))
    terminal.deploy(folder, "--var=MCC=001").exits(1, f"{folder}/all.yaml:1", "${MNC}")
    terminal.deploy(folder, "--var=PW=hunter2").exits(1, "--vars-from secret/NAME")
    login = terminal.write("login", o.secret("a", password="${DB}"))
    terminal.deploy(login, "--var=DB=hunter2").exits(1, "DB: looks like a credential")
    login = terminal.write("login", o.secret("a", uri="mongodb://root:${DB}@db"))
    terminal.deploy(login, "--var=DB=hunter2").exits(1, "DB: looks like a credential")
    assert len(lab.host.vnfm.call("GET", PACKAGES)) == packages
    terminal.deploy(login).ok("warning: no variable is given, so ${DB} is sent as text")
    terminal.on_it("delete", "--yes").ok()

    lab.create(o.secret("keys", PW="hunter2"))
    words = folder, "--var=MCC=001", "--vars-from=secret/keys"
    terminal.deploy(*words).exits(1, "MNC: has no value", "all.yaml:1 uses it")
    site = written(terminal, "site.yaml", b"MNC: 01")
    terminal.deploy(*words, "--var-file", site).ok()
    expected = {"plmn": "001-01", "key": "hunter2", "text": "${PW}"}
    assert lab.find(settings)["data"] == expected

    terminal.on_it("update", folder, "--var-file", site).ok("at revision 1")
    terminal.on_it("update", "--unset=secret/keys", "--yes").exits(1, "${PW} has no")
    terminal.on_it("update", "--unset=MCC", "--yes").exits(1, "MCC: has no value")
    written(terminal, "site.yaml", b"")
    terminal.on_it("update", folder, "--var-file", site, "--yes").exits(1, "MNC")
    assert lab.find(settings)["data"] == expected


def test_a_script_must_confirm_a_loss_and_nothing_else(terminal, lab):
    core = terminal.write("core", o.config_map("a", mnc="${MNC}"), o.service("amf"))
    terminal.deploy(core, "--var=MNC=01").ok("1 ConfigMap, 1 Service")
    wrong = terminal.write("wrong", o.config_map("b", mnc="${MNC}"))
    no_cluster = "--kubeconfig", terminal.folder / "absent"
    for flags in ((), no_cluster):
        refused = terminal.on_it("update", wrong, *flags)
        assert "Onboarded" not in refused.exits(1, "Would prune", "/amf", "--yes").out
    terminal.on_it("update", "--var=MNC=02", *no_cluster).ok("at revision 2")
    assert lab.contents() == ["ConfigMap/a", "Service/amf"]


def test_an_update_that_waits_undoes_nothing_and_asks_again_for_more(terminal, lab):
    def chart(name, *objs):
        return written(terminal, name, charts.chart(SHOWS_VALUES, *objs))

    def optional(name):
        return (
            f"{{{{ if .Values.extras }}}}\n{json.dumps(o.service(name))}\n{{{{ end }}}}"
        )

    terminal.deploy(chart("1.tgz", optional("one")), "--set=extras=true,a=1,b=1").ok()
    second = chart("2.tgz", optional("one"), optional("two"))
    words = "update", terminal.name, "--set=extras=false,a=2"
    with terminal.at_a_screen(*words) as screen:
        screen.until("[y/N]").shown = ""
        terminal.on_it("update", second, "--set=b=2").ok()
        vnfd_id = terminal.instance()["vnfdId"]
        screen.type("y\n").until(f"{lab.namespace}/two").until("[y/N]").type("y\n")
        screen.until("at revision 3")
    assert chart_values(lab) == {"extras": False, "a": 2, "b": 2}
    assert terminal.instance()["vnfdId"] == vnfd_id


def test_edits_apply_to_what_the_instance_has_by_then(lab):
    cnf = lab.cnf(
        [o.config_map("a", k="${A} ${B}")], customize={"variables": {"A": 1, "B": 1}}
    ).up()
    cnf.update(edits={"variables": {"A": 2}}, if_revision=1).completes()
    cnf.update(edits={"variables": {"B": 2}}).completes()
    detail = cnf.update(edits={"variables": {"B": 3}}, if_revision=2).fails()
    assert "another update came first" in detail
    assert cnf.stored()[0]["data"] == {"k": "2 2"}


def test_the_last_variable_cannot_be_unset_though_no_package_declares_it(terminal, lab):
    settings = o.config_map("a", start="cd ${HOME}")
    cnf = lab.cnf([settings], customize={"variables": {"HOME": "/site"}}).up()
    for command, code in (("update", 1), ("diff", 2)):
        terminal(command, cnf.id, "--unset=HOME").exits(code, "1.yaml:1", "${HOME} has")
    assert lab.find(settings)["data"] == {"start": "cd /site"}


def test_a_folder_outlives_its_package(terminal, lab):
    def delete_package(vnfd_id):
        [found] = lab.host.vnfm.call("GET", f"{PACKAGES}?filter=(eq,vnfdId,{vnfd_id})")
        path = f"{PACKAGES}/{found['id']}"
        lab.host.vnfm.send("PATCH", path, {"operationalState": "DISABLED"})
        lab.host.vnfm.send("DELETE", path)

    folder = terminal.write(terminal.name, o.config_map("a"))
    terminal.deploy(folder).ok()
    spent = terminal.instance()["vnfdId"]
    terminal.on_it("delete", "--yes").ok()
    delete_package(spent)

    zipped = terminal.folder / f"{terminal.name}.zip"
    terminal("pack", folder, "-o", zipped).ok(spent)
    terminal.deploy(zipped).fails_in_one_line("takes an id only once")
    terminal.deploy(folder).ok("Onboarded")
    copy = terminal.instance()["vnfdId"]
    terminal.on_it("update", folder).ok("at revision 1")
    terminal.on_it("update", terminal.write("v2", o.config_map("a", k="2"))).ok()
    assert "Onboarded" not in terminal.on_it("update", folder).ok("at revision 3").out
    assert terminal.instance()["vnfdId"] == copy != spent


def test_two_projects_deploy_one_folder(terminal, lab):
    folder = terminal.write(terminal.name, o.config_map("a"))
    terminal.deploy(folder).ok()
    other = lab.host.vnfm.as_member_of(uuid.uuid4().hex)
    login = {"bearer_token": lab.cluster.token, "ssl_ca_cert": lab.api.ca}
    other.register_vim(lab.cluster.url, default=True, **login)

    terminal.export(OS_AUTH_TYPE="admin_token", OS_TOKEN=other.token)
    words = folder, "-n", f"{lab.namespace}-other", "--create-namespace"
    terminal("deploy", "other", *words).ok("Onboarded")
    terminal("update", "other", folder).ok("at revision 1")
    [theirs] = other.call("GET", PACKAGES)
    assert theirs["vnfdId"] != terminal.instance()["vnfdId"]


@pytest.mark.parametrize("source", ["files", "chart"])
def test_a_namespace_is_created_on_request(terminal, lab, source):
    package = terminal.write("v1", o.config_map("a"))
    if source == "chart":
        package = written(terminal, "web.tgz", charts.chart(o.config_map("a")))
    absent = o.namespace(f"{lab.namespace}-new")
    words = package, "-n", f"{lab.namespace}-new"
    terminal("plan", *words).exits(1, "Give --create-namespace")
    terminal.on_it("deploy", *words).exits(1, "Give --create-namespace")
    terminal.on_it("deploy", *words, "--create-namespace").ok()
    assert lab.api.find(o.config_map("a"), f"{lab.namespace}-new")
    terminal.on_it("delete", "--yes").ok()
    assert not lab.api.find(absent)

    terminal.deploy(package, "--create-namespace").ok()
    terminal.on_it("delete", "--yes").ok()
    assert lab.api.find(o.namespace(lab.namespace))["status"]["phase"] == "Active"
    assert lab.contents() == []
