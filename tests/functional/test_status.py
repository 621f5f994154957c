"""status, diff and a repair read one plan, and so agree."""

import pytest

from sandbox.proxy import Reply
from tests import objects as o
from tests import shared
from tests.functional import versions
from tests.functional.charts import chart, helm_cnf, local
from tests.functional.lab import defined_in
from tests.functional.versions import either_source

pytestmark = pytest.mark.usefixtures("sandbox_only")


def assert_calm(terminal, cnf, proxy):
    terminal("status", cnf.id).ok()
    terminal("diff", cnf.id).ok()
    proxy.requests.clear()
    cnf.update().completes()
    assert [request.path for request in proxy.requests if request.is_write] == []


def assert_found_and_mended(terminal, cnf, proxy, *phrases):
    terminal("status", cnf.id).exits(1, *phrases)
    terminal("diff", cnf.id).exits(1)
    cnf.update().completes()
    assert_calm(terminal, cnf, proxy)


@either_source
def test_a_false_that_was_removed_and_a_claim_that_was_replaced(lab, terminal, source):
    guarded = {"securityContext": {"allowPrivilegeEscalation": False}}
    objs = [o.deployment("a", container=guarded, hostPID=False), o.stateful_set("db")]
    proxy = lab.proxy()
    cnf = versions.cnf(lab, source, objs, vim=proxy.vim).up()
    assert_calm(terminal, cnf, proxy)
    path = "/spec/template/spec/containers/0/securityContext/allowPrivilegeEscalation"
    removal = f'-p=[{{"op": "remove", "path": "{path}"}}]'
    lab.by_kubectl("patch", "deployment/a", "--type=json", removal)
    assert_found_and_mended(terminal, cnf, proxy, "securityContext")
    lab.by_kubectl("scale", "statefulset/db", "--replicas=0")
    lab.delete(o.claim("data-db-0"))
    lab.by_kubectl("scale", "statefulset/db", "--replicas=1")
    lab.by_kubectl("wait", "statefulset/db", "--for=jsonpath={.status.readyReplicas}=1")
    phrases = "data-db-0", "it is not the claim that it was"
    assert_found_and_mended(terminal, cnf, proxy, *phrases)
    cnf.down()


def test_a_chart_value_that_is_not_applied_yet(lab, terminal):
    proxy, given = lab.proxy(), {"values.yaml": "mcc: one"}
    site = lab.create(o.config_map("site", **given))
    data = chart(o.config_map("a", mcc="{{ .Values.mcc }}"))
    release = local("a") | {"helmvalues_from": [{"config_map": "site"}]}
    cnf = helm_cnf(lab, data, release, vim=proxy.vim).up()
    lab.patch(site, {"data": {"values.yaml": "mcc: two"}})
    assert_found_and_mended(terminal, cnf, proxy, "values.yaml has changed")
    assert lab.find(o.config_map("a"))["data"] == {"mcc": "two"}
    cnf.down(leaving=["ConfigMap/site"])


@shared.needs_shared
@either_source
def test_what_the_server_respells_is_no_drift(lab, terminal, source):
    old, new = (defined_in(file) for file in shared.case("quantities-normalized"))
    proxy = lab.proxy()
    cnf = versions.cnf(lab, source, old, vim=proxy.vim).up()
    assert_calm(terminal, cnf, proxy)
    cnf.update(vnfdId=versions.package(lab, source, new)).completes()
    assert_calm(terminal, cnf, proxy)
    cnf.down()


@either_source
def test_status_needs_no_package_no_helm_and_no_right_to_write(lab, terminal, source):
    password = "{{ randAlphaNum 20 }}" if source == "chart" else "as-written"
    objs = [o.secret("db", password=password), o.deployment("a", hostPID=False)]
    cnf = versions.cnf(lab, source, objs, "a").up()
    cnf.instance.scale("OUT", "a").completes()
    [package] = lab.host.vnfm.packages(cnf.vnfd_id)
    archive = lab.host.directory / "store" / package["id"]
    archive.rename(hidden := archive.with_suffix(".hidden"))
    viewer = lab.proxy()
    refusal = Reply(403, 'cannot patch resource "deployments" in API group "apps"')
    viewer.rule = lambda request: None if request.method == "GET" else refusal
    kubeconfig = lab.cluster.write_kubeconfig(
        lab.namespace, viewer.url, lab.cluster.token
    )
    terminal.export(PATH="", KUBECONFIG=kubeconfig)
    terminal("status", cnf.id).ok()
    lab.patch(o.secret("db"), {"stringData": {"password": "rotated-by-hand"}})
    terminal("status", cnf.id).exits(0 if source == "chart" else 1)
    lab.patch(o.deployment("a"), {"spec": {"replicas": 1}})
    terminal("status", cnf.id).exits(1, "spec.replicas")
    terminal("diff", cnf.id).exits(2)  # which shows that the package is out of reach
    hidden.rename(archive)
    cnf.down()
