"""status --all, and how the commands find Tacker, an instance and its cluster."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from sandbox.keystone import Keystone
from sandbox.processes import Processes, free_port
from sandbox.proxy import Fault, FaultProxy
from sandbox.tacker_host import TackerHost
from tests import objects as o
from tests.functional.lab import Lab, assert_says, run, sql
from tests.functional.terminal import Terminal

pytestmark = pytest.mark.usefixtures("sandbox_only")


@pytest.fixture(scope="module")
def host(cluster, running_tacker):
    """A Tacker with no other test's instances, whose lists have pages of two."""
    pages = {
        "vnf_lcm": {"vnf_instance_num": 2, "lcm_op_occ_num": 2},
        "vnf_package": {"vnf_package_num": 2},
    }
    with running_tacker(cluster, options=pages) as running:
        yield running


def kubeconfig_of(lab, **urls):
    """Return a kubeconfig with a context for each, of which the first is current."""
    config = json.loads(lab.cluster.kubeconfig.read_text())
    [cluster], [context] = config["clusters"], config["contexts"]
    config["current-context"] = next(iter(urls))
    config["clusters"] = [
        {"name": name, "cluster": cluster["cluster"] | {"server": url}}
        for name, url in urls.items()
    ]
    config["contexts"] = [
        {"name": name, "context": context["context"] | {"cluster": name}}
        for name in urls
    ]
    (path := lab.host.directory / f"{lab.namespace}.kubeconfig").write_text(
        json.dumps(config)
    )
    return path


def test_a_line_for_each_instance(terminal, lab):
    def deploy(name, *objs, flags=()):
        folder = terminal.write(name, o.config_map(name), *objs)
        return terminal("deploy", name, folder, "-n", lab.namespace, *flags)

    silent = lab.proxy()
    deploy("away", flags=("--vim", silent.vim)).ok()
    deploy("fine", o.deployment("fine")).ok()
    terminal.export(KUBECONFIG=kubeconfig_of(lab, far=silent.url, near=lab.cluster.url))
    terminal("status", "--all").ok()

    # Tacker stores the type as it is sent, and goes by the registered VIM's.
    link = {"id": "a", "vimId": lab.vim(), "vimType": "ETSINFV.KUBERNETES.V_1"}
    (request := terminal.folder / "request.json").write_text(
        json.dumps({"vimConnectionInfo": [link]})
    )
    deploy("drifted", flags=("--request", request)).ok()
    terminal("status", "drifted").ok("ready")
    # As an earlier release left it.
    statement = """UPDATE vnf_instances
        SET vim_connection_info = replace(vim_connection_info, '"kubernetes"', :sent)
        WHERE vnf_instance_name = 'drifted'"""
    sql(lab.host, statement, sent=json.dumps(link["vimType"]))
    deploy("stuck", o.job("stuck", "crash"), flags=["--keep"]).exits(1)
    terminal("update", "fine", terminal.write("v2", o.deployment("fine")), "--yes").ok()
    lab.by_kubectl("label", "configmap/drifted", "added=yes")
    silent.rule = lambda _: Fault.NEVER_ANSWERED

    _, away, *others = terminal("status", "--all").exits(1).out.splitlines()
    # By name, though the first one's cluster is the last to answer.
    assert_says(away, "away", "cannot use the cluster")
    assert [row[:1] + row[2:] for row in map(str.split, others[:2])] == [
        ["drifted", lab.namespace, "1.0", "1", "1/1", "1", "-"],
        ["fine", lab.namespace, "1.0", "2", "1/1", "0", "-"],
    ]

    silent.rule = lambda _: Fault.UNAVAILABLE
    lines = terminal("status", "--all", "-ojson").exits(1).json
    assert {line["name"]: line["needsAttention"] for line in lines} == {
        "away": True,
        "drifted": True,
        "fine": False,
        "stuck": True,
    }
    assert lines[3]["operation"] == {"type": "INSTANTIATE", "state": "FAILED_TEMP"}
    by_database = run(
        "tacker-k8s", "status", "--all", "-ojson", "--config-file", lab.host.config_file
    )
    assert json.loads(by_database.stdout) == lines

    text = terminal("status", "--all", "-o", "prometheus").exits(1).out
    samples = {
        (
            sample.name.removeprefix("tacker_k8s_instance_"),
            sample.labels["name"],
        ): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["objects_drifted", "drifted"] == 1
    assert samples["revision", "fine"] == 2
    assert (
        samples["unreadable", "away"] == samples["unfinished_operation", "stuck"] == 1
    )
    assert ("objects_ready", "away") not in samples

    silent.lift()
    for line in lines:
        terminal("delete", line["name"], "--yes").ok()


def test_a_vnf_on_openstack_is_no_member(terminal, lab):
    vim = lab.vim()
    running, failed = (terminal.write(n, o.job(n, n)) for n in ("busybox", "crash"))
    for name, folder, code in (("running", running, 0), ("failed", failed, 1)):
        flags = ("-n", lab.namespace, "--vim", vim, "--keep")
        terminal("deploy", name, folder, *flags).exits(code)
    set_type = "UPDATE vims SET type = :type WHERE id = :id"
    sql(lab.host, set_type, type="openstack", id=vim)

    assert terminal("status", "--all", "-ojson").ok().json == []
    by_database = run(
        "tacker-k8s", "status", "--all", "-ojson", "--config-file", lab.host.config_file
    )
    assert (by_database.returncode, json.loads(by_database.stdout)) == (0, [])
    terminal("status", "running").fails_in_one_line("of type openstack")

    sql(lab.host, set_type, type="kubernetes", id=vim)
    for name in ("running", "failed"):
        terminal("delete", name, "--yes").ok()


def test_the_cluster_must_be_the_instances(terminal, lab):
    first, second = (terminal.write(n, o.config_map("a", key=n)) for n in ("v1", "v2"))
    terminal.deploy(first).ok()
    other_url = lab.enter_context(FaultProxy(lab.cluster)).url
    terminal.export(KUBECONFIG=kubeconfig_of(lab, other=other_url, vim=lab.cluster.url))
    terminal.on_it("status", "--context", "other").ok()

    on_host = run(
        "tacker-k8s",
        "diff",
        terminal.name,
        second,
        "--config-file",
        lab.host.config_file,
    )
    assert (on_host.returncode, on_host.stdout) == (
        1,
        terminal.on_it("diff", second).out,
    )

    summary = terminal.on_it("diff", second, "--summary").exits(1)
    assert summary.out == f"Would update: ConfigMap {lab.namespace}/a\n"
    [changed] = terminal.on_it("diff", second, "--summary", "-ojson").json["objects"]
    assert (changed["changed"], changed["diff"]) == (["data.key"], None)

    lab.replace(o.config_map("a"))
    lab.delete(*lab.records())
    terminal.on_it("status", "--context", "other").fails_in_one_line(
        f"the cluster at {other_url} has no object of", lab.cluster.url, "--context"
    )
    terminal.on_it("diff", "--context", "other").exits(2, "has no object of")
    terminal.on_it("status").exits(1, "replaced")
    terminal.on_it("delete", "--yes").ok()


def test_names(terminal, lab):
    vnfd_id = lab.package(o.config_map("a"))
    awkward = "a,b);(eq,x 'ü'"
    ids = [
        lab.host.vnfm.create_instance(vnfd_id, vnfInstanceName=n).id
        for n in (awkward, "x", "y")
    ]
    statement = "UPDATE vnf_instances SET vnf_instance_name = 'x' WHERE id = :id"
    sql(lab.host, statement, id=ids[2])
    terminal("history", awkward).fails_in_one_line(f"{awkward} is not instantiated")
    terminal("history", "X").fails_in_one_line("no VNF instances have the name or id X")
    terminal("delete", "x").fails_in_one_line("2 VNF instances", *ids[1:])
    for instance_id in ids:
        terminal("delete", instance_id, "--yes").ok()


def test_what_is_no_tacker_gets_one_line(terminal, lab, monkeypatch):
    terminal.export(OS_ENDPOINT=f"http://127.0.0.1:{free_port()}")
    terminal("history", "a").fails_in_one_line("cannot reach Tacker at", "refused")
    terminal.export(OS_ENDPOINT=lab.serve(lambda _: b"<html>"))
    terminal("history", "a").fails_in_one_line("not JSON")
    terminal.export(OS_ENDPOINT=lab.cluster.url)
    terminal("history", "a").fails_in_one_line("cannot trust", "OS_CACERT")

    def refuse(handler):
        handler.status = 401
        return b'{"error": {"message": "The request requires authentication."}}'

    terminal.export(OS_ENDPOINT=lab.serve(refuse))
    terminal("history", "a").fails_in_one_line("401", "get a new token")

    for name in ("OS_AUTH_TYPE", "OS_ENDPOINT"):
        monkeypatch.delenv(name)
    clouds = terminal.folder / "clouds.yaml"
    terminal.export(OS_CLIENT_CONFIG_FILE=clouds)
    terminal("history", "a").fails_in_one_line("no OpenStack credentials", "--os-cloud")
    clouds.write_text("clouds:\n  lab: {auth: {password: 'hunter2}\n")
    broken = terminal("history", "a", "--os-cloud", "lab").fails_in_one_line(
        "clouds.yaml"
    )
    assert "hunter2" not in broken.err
    lab_cloud = {"auth_type": "none", "auth": {"endpoint": lab.host.vnfm.url}}
    clouds.write_text(json.dumps({"clouds": {"lab": lab_cloud}}))
    terminal("history", "a", "--os-cloud", "other").fails_in_one_line("other")
    terminal("history", "a", "--os-cloud", "lab").fails_in_one_line("no VNF instances")


@pytest.mark.slow
def test_with_a_real_keystone(cluster, tmp_path, monkeypatch):
    with Processes() as processes:
        keystone = Keystone(processes)
        # In one process, Keystone's middleware and the conductor clash over an option.
        host = TackerHost(processes, keystone=keystone, mysql=True).use_helm().start()
        lab = Lab(cluster, host)
        login = {"bearer_token": cluster.token, "ssl_ca_cert": cluster.api.ca}
        host.vnfm.register_vim(cluster.url, default=True, **login)
        terminal = Terminal(lab, tmp_path, monkeypatch)
        folder = terminal.write("v1", o.config_map("a", key="${KEY}"))
        terminal.deploy(folder).fails_in_one_line("Tacker answered 401")

        for name in ("OS_AUTH_TYPE", "OS_ENDPOINT"):
            monkeypatch.delenv(name)
        variables = {
            f"OS_{key.upper()}": value for key, value in keystone.login.items()
        }
        terminal.export(**variables)
        terminal.deploy(folder).fails_in_one_line("no nfv-orchestration endpoint")
        keystone.list_in_catalog("nfv-orchestration", host.vnfm.url)
        terminal.deploy(folder, "--var", "KEY=1").ok()
        terminal.export(OS_PASSWORD="wrong")
        terminal.on_it("status").fails_in_one_line("Keystone refused the login")
        terminal.export(OS_AUTH_URL=f"http://127.0.0.1:{free_port()}/v3")
        terminal.on_it("status").fails_in_one_line("cannot reach Keystone")

        for name in variables:
            monkeypatch.delenv(name)
        auth = dict(keystone.login)
        terminal.export(OS_PASSWORD=auth.pop("password"))
        clouds = {"clouds": {"lab": {"auth": auth, "region_name": "One"}}}
        (tmp_path / "clouds.yaml").write_text(json.dumps(clouds))
        terminal.export(OS_CLIENT_CONFIG_FILE=tmp_path / "clouds.yaml", OS_CLOUD="lab")
        terminal.on_it("update", "--var", "KEY=2").ok("revision 2")
        terminal("status", "--all").ok(terminal.name)
        terminal.on_it("delete", "--yes").ok()
