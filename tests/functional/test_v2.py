"""What only v2 has: change_vnfpkg, modify, their rollbacks, and Tacker's keys."""

import base64
import json

import pytest

from sandbox.processes import wait_for
from tacker_k8s_driver.package.request import FILES
from tacker_k8s_driver.rules.ownership import TACKER_LABEL
from tests import objects as o
from tests.functional import charts, v2, versions
from tests.functional.lab import (
    Cnf,
    assert_says,
    defined_in,
    names,
    paths_of,
    run,
    uids,
)
from tests.functional.versions import either_source, images, uses

pytestmark = [pytest.mark.v2, pytest.mark.usefixtures("sandbox_only")]


def version(image, *more):
    return [o.deployment("a", image), *more]


def assert_at(cnf, vnfd_id, image, pods=1):
    assert cnf.instance.show()["vnfdId"] == vnfd_id
    assert images(cnf.lab.pods()) == [image] * pods
    cnf.assert_vnfcs_are_the_pods(pods)


def changes(operation):
    shown = operation.vnfm.call("GET", operation.path)
    listed = shown["resourceChanges"]["affectedVnfcs"]
    return sorted((one["changeType"], one["id"]) for one in listed)


def test_change_vnfpkg_merges_its_parameters_and_takes_the_new_aspects(lab):
    cnf = lab.cnf(version("v1", o.config_map("dropped")), vdus={"a": 1}).up()
    cnf.instance.scale("OUT", "a").completes()
    old = names(lab.pods())
    more = [o.deployment("b", "${IMAGE}", replicas=5)]
    new = lab.package(version("v2"), more, vdus={"a": 1, "b": 2})
    params = {FILES: paths_of("12"), "customize": {"variables": {"IMAGE": "v2"}}}
    operation = cnf.instance.change_vnfpkg(new, params, extensions={"site": "north"})
    operation.completes()
    assert_at(cnf, new, "v2", pods=4)
    assert changes(operation) == [
        *(("ADDED", name) for name in names(lab.pods())),
        *(("REMOVED", name) for name in old),
    ]
    assert not lab.find(o.config_map("dropped"))
    assert cnf.instance.show()["extensions"] == {"site": "north"}
    assert [one["vnfdId"] for one in cnf.instance.revisions()] == [cnf.vnfd_id, new]
    assert "upgrade_type" not in cnf.instance.params()
    cnf.instance.scale("IN", "b").completes()
    assert cnf.instance.scale_levels() == {"a": 1, "b": 0}
    cnf.instance.update(revision=1).completes()
    assert_at(cnf, cnf.vnfd_id, "v1", pods=2)
    usage = [one["usageState"] for one in lab.vnfm.packages(cnf.vnfd_id, new)]
    assert usage == ["IN_USE", "NOT_IN_USE"]
    cnf.down()


@either_source
@pytest.mark.parametrize("on_failure", ["restore", "keep"])
def test_a_failed_change_vnfpkg_is_rolled_back(lab, terminal, source, on_failure):
    cnf = versions.cnf(lab, source, version("v1"), failure_grace=1).up()
    before = uids(lab.pods())
    new = versions.package(lab, source, version("missing", o.config_map("added")))
    operation = cnf.instance.change_vnfpkg(new, {"on_failure": on_failure})
    outcome = "was restored" if on_failure == "restore" else "what was changed stays"
    assert_says(operation.fails(), outcome, "missing")
    assert bool(lab.find(o.config_map("added"))) == (on_failure == "keep")
    operation.rollback().expect("ROLLED_BACK")
    assert_at(cnf, cnf.vnfd_id, "v1")
    assert (uids(lab.pods()), lab.find(o.config_map("added"))) == (before, None)
    terminal("status", cnf.id).ok()
    cnf.down()


def test_a_bad_change_vnfpkg_gets_one_error_and_writes_nothing(lab):
    proxy = lab.proxy()
    cnf = lab.cnf(version("v1"), vim=proxy.vim).up()
    new = lab.package(version("v2", o.service("s", type="Unheard")))
    proxy.requests.clear()
    params = {FILES: [*paths_of("1"), "Files/absent.yaml"], "on_failure": "stay"}
    operation = cnf.instance.change_vnfpkg(new, params)
    assert_says(operation.fails(), "nothing was changed", "on_failure", "absent.yaml")
    operation.rollback().expect("ROLLED_BACK")
    assert [request for request in proxy.requests if request.is_write] == []
    assert_at(cnf, cnf.vnfd_id, "v1")
    cnf.down()


@pytest.mark.parametrize("then", ["rollback", "retry"])
def test_a_script_that_fails_after_the_cluster_has_changed(
    lab, terminal, tmp_path, then
):
    cnf = lab.cnf(version("v1")).up()
    (switch := tmp_path / "fail").touch()
    artifacts = v2.as_artifacts(version("v2", o.config_map("added")))
    files, new = v2.package_files(
        artifacts, failing={"change_current_package_end": switch}
    )
    operation = cnf.instance.change_vnfpkg(lab.onboard(files))
    assert "told to fail" in operation.fails()
    assert images(lab.pods()) == ["v2"]
    switch.unlink()
    if then == "retry":
        operation.retry().completes()
        assert_at(cnf, new, "v2")
    else:
        operation.rollback().expect("ROLLED_BACK")
        assert_at(cnf, cnf.vnfd_id, "v1")
    assert bool(lab.find(o.config_map("added"))) == (then == "retry")
    terminal("status", cnf.id).ok()
    cnf.down()


@pytest.mark.parametrize(
    "then", ["rollback", pytest.param("fail", marks=pytest.mark.slow)]
)
def test_the_way_back_is_kept_until_the_last_script_has_run(
    lab, terminal, tmp_path, then
):
    old = charts.chart(o.deployment("a", "v1"), o.job("seed"))
    cnf = charts.helm_cnf(lab, old).up()
    (switch := tmp_path / "fail").touch()
    files, _ = v2.package_files(
        {charts.PATH: charts.chart(o.deployment("a", "v2"))},
        failing={"change_current_package_end": switch},
    )
    operation = cnf.instance.change_vnfpkg(lab.onboard(files))
    operation.fails()
    if then == "rollback":
        operation.rollback().expect("ROLLED_BACK")
        assert lab.all("Job", "batch/v1") == []  # it has run
    else:
        operation.mark_failed()
        terminal("status", cnf.id).exits(1, "half done")
        cnf.update().completes()
    assert images(lab.pods("a")) == ["v1"]
    terminal("status", cnf.id).ok()
    cnf.down()


def test_a_property_that_is_removed_gives_the_charts_default_back(lab):
    template = o.config_map("c", word="{{ .Values.word }}")
    cnf = charts.helm_cnf(lab, charts.chart(template, values={"word": "default"})).up()
    seen = []
    for tree in ({"word": "x"}, {"word": None}, {"word": "y"}, None, {"word": None}):
        cnf.instance.modify(vnfConfigurableProperties={"helmvalues": tree}).completes()
        seen.append(lab.find(template)["data"]["word"])
    assert seen == ["x", "default", "y", "default", "default"]
    cnf.down()


def test_a_scale_out_that_is_rolled_back_leaves_the_earlier_pods(lab, tmp_path):
    (switch := tmp_path / "fail").touch()
    artifacts = v2.as_artifacts(version("v1"))
    files, _ = v2.package_files(artifacts, ["a"], failing={"scale_end": switch})
    cnf = Cnf(lab, lab.onboard(files), **{FILES: list(artifacts)}).up()
    before = uids(lab.pods())
    operation = cnf.instance.scale("OUT", "a", 3)
    operation.fails()
    assert len(lab.pods()) == 4
    operation.rollback().expect("ROLLED_BACK")
    assert (uids(lab.pods()), cnf.instance.scale_levels()) == (before, {"a": 0})
    cnf.assert_vnfcs_are_the_pods(1)
    cnf.down()


def test_a_modify_sets_variables_and_only_stores_other_properties(lab):
    proxy, site = lab.proxy(), {"variables": {"IMAGE": "v1"}}
    cnf = lab.cnf(version("${IMAGE}"), vim=proxy.vim, customize=site, failure_grace=1)
    cnf.up()
    proxy.requests.clear()
    cnf.instance.modify(vnfConfigurableProperties={"other": 1}).completes()
    assert proxy.requests == []
    cnf.instance.modify(vnfConfigurableProperties={"IMAGE": "v2"}).completes()
    assert_at(cnf, cnf.vnfd_id, "v2")
    operation = cnf.instance.modify(vnfConfigurableProperties={"IMAGE": "missing"})
    assert "the previous revision, 2, was restored" in operation.fails()
    operation.rollback().expect("ROLLED_BACK")
    assert_at(cnf, cnf.vnfd_id, "v2")
    shown = cnf.instance.show()["vnfConfigurableProperties"]
    assert shown == {"other": 1, "IMAGE": "v2"}
    new = lab.package([o.deployment("b", "${IMAGE}")])
    cnf.instance.modify(vnfdId=new).completes()
    assert_at(cnf, new, "v2")
    assert (len(lab.pods("b")), len(cnf.instance.revisions())) == (1, 3)
    cnf.down()


def test_tackers_helm_keys_and_a_modify_of_values(lab, terminal):
    lab.api.delete(o.namespace(lab.namespace))
    lab.namespace += "-new"
    cnf = v2.helm_cnf(lab).up()
    release = f"vnf{cnf.id.replace('-', '')}"
    assert charts.releases(lab) == {release: "deployed"}
    assert lab.find(o.config_map("c"))["data"] == {"word": "first"}
    cnf.instance.scale("OUT", "web").completes()
    assert [vnfc["vduId"] for vnfc in cnf.instance.vnfcs()] == ["web"] * 2
    values = {"helmvalues": {"word": "second"}}
    cnf.instance.modify(vnfConfigurableProperties=values).completes()
    path = "Files/kubernetes/web-2.tgz"
    new = v2.onboard_chart(lab, "v2", path)
    cnf.instance.change_vnfpkg(new, {"helm_chart_path": path}).completes()
    assert_at(cnf, new, "v2", pods=2)
    assert lab.find(o.config_map("c"))["data"] == {"word": "second"}
    terminal("status", cnf.id).ok()
    cnf.down()


def test_inline_credentials_and_a_new_token_by_a_modify(lab):
    cnf = lab.cnf(version("v1"), vdus={"a": 1})
    cnf.request["vimConnectionInfo"] = {"own": v2.inline_vim(lab.cluster)}
    cnf.up()
    assert lab.find(cnf.defined[0])["metadata"]["labels"][TACKER_LABEL] == cnf.id

    def give_token(token):
        vim = v2.inline_vim(lab.cluster, token=token)
        cnf.instance.modify(vimConnectionInfo={"own": vim}).completes()

    give_token("a-token-that-has-expired")
    operation = cnf.instance.scale("OUT", "a")
    assert "has-expired" not in operation.fails()
    operation.rollback().expect("ROLLED_BACK")
    give_token(lab.cluster.token)
    cnf.down()


def test_no_secret_value_reaches_the_instance_an_op_occ_or_a_notification(lab):
    password, heard = "correct-horse-battery", []

    def listen(handler):
        heard.append(handler.body.decode())
        handler.status = 204
        return b""

    subscriptions = "/vnflcm/v2/subscriptions"
    made = lab.vnfm.call("POST", subscriptions, {"callbackUri": lab.serve(listen)})
    lab.callback(lab.vnfm.send, "DELETE", f"{subscriptions}/{made['id']}")
    lab.create(o.secret("site", PASSWORD=password))
    env = {"env": [{"name": "PASSWORD", "value": "${PASSWORD}"}]}
    objs = [o.secret("own", key=password), o.deployment("a", container=uses() | env)]
    site = {"variables_from": [{"secret": "site"}]}
    cnf = lab.cnf(objs, vdus={"a": 1}, customize=site).up()
    [container] = lab.pods()[0]["spec"]["containers"]
    assert container["env"][0]["value"] == password
    refused = lab.package([*objs, o.service("s", type="${PASSWORD}")], vdus={"a": 1})
    assert "Unsupported value" in cnf.instance.change_vnfpkg(refused).fails_for_good()
    wait_for(lambda: any('"FAILED"' in one for one in heard), "the last notification")
    query = f"?all_fields&filter=(eq,vnfInstanceId,{cnf.id})"
    listed = lab.vnfm.call("GET", f"/vnflcm/v2/vnf_lcm_op_occs{query}")
    shown = json.dumps([cnf.instance.show(), listed, heard]) + str(cnf.rows())
    assert "vdu_reses" in shown
    for form in (password, base64.b64encode(password.encode()).decode()):
        assert form not in shown + lab.host.log()
    cnf.down(leaving=["Secret/site"])


def test_a_custom_resource_is_made_and_a_vdu_counts_from_its_level(lab):
    objs = [o.crd(lab.group), o.custom(lab.group, "x"), o.deployment("a", replicas=7)]
    artifacts = v2.as_artifacts(objs)
    files, _ = v2.package_files(artifacts, ["a"], count=2)
    cnf = Cnf(
        lab, lab.onboard(files), defined_in(objs), **{FILES: list(artifacts)}
    ).up()
    cnf.assert_all_there()
    cnf.assert_vnfcs_are_the_pods(2)
    cnf.instance.scale("OUT", "a").completes()
    cnf.assert_vnfcs_are_the_pods(3)
    cnf.down()


def test_the_commands_on_both_apis_side_by_side(lab, terminal):
    first, second, bad = (
        terminal.write(image, *version(image)) for image in ("v1", "v2", "missing")
    )
    (request := terminal.folder / "request.json").write_text(
        json.dumps({"additionalParams": {"failure_grace": 1}})
    )
    terminal.deploy(first, "--scalable", "--request", request).ok()
    older = f"{terminal.name}-v1"
    plain = terminal.write("plain", o.config_map("plain"))
    terminal("deploy", older, plain, "-n", lab.namespace).ok()
    terminal("deploy", terminal.name, plain).exits(1, "exists already")
    terminal.on_it("update", second).ok("is at revision 2")
    terminal.on_it("update", bad).exits(1, "was restored", "Rollback: ROLLED_BACK")
    terminal.on_it("update", bad, "--keep").exits(1, "op rollback")
    terminal.on_it("op cancel").exits(1, "has no cancel")
    terminal.on_it("op rollback").ok()
    instance_id = terminal.instance()["id"]
    query = f"?filter=(eq,vnfInstanceId,{instance_id})%3B(eq,operation,CHANGE_VNFPKG)"
    listed = lab.vnfm.call("GET", f"/vnflcm/v2/vnf_lcm_op_occs{query}")
    states = sorted(one["operationState"] for one in listed)
    assert states == ["COMPLETED", "ROLLED_BACK", "ROLLED_BACK"]
    config = "--config-file", lab.host.config_file
    by_database = run("tacker-k8s", "status", "--all", "-o", "json", *config).stdout
    for shown in (
        terminal("status", "--all", "-o", "json").json,
        json.loads(by_database),
    ):
        assert [
            (line["api"], line["revision"], line["ready"], line["drifted"])
            for line in shown
            if line["name"] in (terminal.name, older)
        ] == [("v2", 2, 1, 0), ("v1", 1, 1, 0)]
    for name in (terminal.name, older):
        terminal("delete", name, "--yes").ok()
    assert lab.contents() == []
