"""Each way into a cluster, and that no secret gets out."""

import base64
import json
import secrets
from urllib.parse import parse_qsl

import pytest

from sandbox import certificates
from sandbox.clusters import account_token
from sandbox.processes import wait_for
from sandbox.proxy import Fault, Reply
from tests import objects as o
from tests import shared
from tests.functional import charts
from tests.functional.lab import Lab, assert_says, sql

pytestmark = pytest.mark.usefixtures("sandbox_only")


@pytest.fixture(scope="module")
def host(cluster, running_tacker):
    """Logs at debug level, refuses unverified VIMs, and does no dry runs."""
    strict = {"allow_unverified_tls": False, "preflight": False}
    levels = "urllib3=DEBUG,kubernetes=DEBUG,sqlalchemy=WARN"
    options = {"DEFAULT": {"debug": True, "default_log_levels": levels}}
    with running_tacker(cluster, driver_options=strict, options=options) as running:
        yield running


def test_a_ca_in_each_form(lab, tmp_path):
    other = certificates.issue(tmp_path).ca.read_text()
    cnf = lab.cnf(o.config_map("a"))
    for form in (lab.api.ca, lab.api.ca.replace("\n", " "), other + lab.api.ca):
        cnf.vim = lab.vim(bearer_token=lab.cluster.token, ssl_ca_cert=form)
        cnf.up().down()


def test_a_vim_with_no_ca_can_be_refused(lab):
    vim = lab.vim(bearer_token=lab.cluster.token, ssl_ca_cert="None")
    lab.cnf(o.config_map("a"), vim=vim).assert_refused("allow_unverified_tls")


def test_a_server_that_the_ca_does_not_vouch_for_gets_no_token(lab, tmp_path):
    proxy, impostor = lab.proxy(), certificates.issue(tmp_path)
    proxy.socket.context.load_cert_chain(impostor.certificate, impostor.key)
    detail = lab.cnf(o.config_map("a"), vim=proxy.vim).assert_refused(
        "certificate verify failed"
    )
    assert ("ran out" in detail, proxy.requests) == (False, [])


@pytest.mark.core
def test_a_user_name_and_password(lab):
    """Servers since 1.19 take no password, so there the proxy checks it."""
    proxy, cluster = lab.proxy(), lab.cluster
    basic = "Basic " + base64.b64encode(f"tacker:{cluster.password}".encode()).decode()
    proxy.rule = lambda request: exchange(request, {basic}, cluster.token)
    url = cluster.url if cluster.minor < 19 else proxy.url
    vim = lab.vim(url, username="tacker", password=cluster.password)
    lab.cnf(o.deployment("a"), vim=vim).up().down()


def exchange(request, accepted, token):
    given = {key.lower(): value for key, value in request.headers.items()}
    if given.get("authorization") not in accepted:
        return Fault.TOKEN_EXPIRED
    request.headers = given | {"authorization": f"Bearer {token}"}
    return None


def test_an_oidc_token_is_renewed_during_a_long_wait(lab):
    """The test is the provider, and the proxy takes only its unexpired tokens."""
    proxy, valid, logins = lab.proxy(), set(), []

    def issue(handler):
        logins.append(dict(parse_qsl(handler.body.decode())))
        valid.add(f"Bearer {(token := secrets.token_hex(16))}")
        return json.dumps({"id_token": token}).encode()

    proxy.rule = lambda request: exchange(request, valid, lab.cluster.token)
    login = {
        "username": "u",
        "password": "p-12345",
        "client_id": "c",
        "client_secret": "s-12345",
    }
    vim = lab.vim(proxy.url, oidc_token_url=lab.serve(issue), **login)
    cnf = lab.cnf(o.deployment("a", "slow-6"), vim=vim)
    operation = cnf.instantiate()
    wait_for(lab.pods, "the Pod")
    logins.clear()
    valid.clear()
    proxy.cut_watches()
    operation.completes()
    assert logins == [login | {"grant_type": "password", "scope": "openid"}]
    cnf.down()


def test_an_expired_token_fails_at_once_and_a_retry_finishes(lab):
    proxy = lab.proxy()
    proxy.rule = lambda r: Fault.TOKEN_EXPIRED if "secrets" in r.path else None
    cnf = lab.cnf(o.config_map("a"), o.secret("b"), vim=proxy.vim)
    operation = cnf.instantiate()
    assert "may have expired" in operation.fails()
    proxy.lift()
    operation.retry().completes()
    cnf.down()


@pytest.fixture
def confined_vim(lab):
    lab.kubectl("apply", "-n", lab.namespace, "-f", shared.ROOT / "etc/rbac.yaml")
    subject = {"kind": "ServiceAccount", "name": "tacker", "namespace": lab.namespace}
    role = {"kind": "ClusterRole", "name": "view"}
    # Tacker lists namespaces as it registers a VIM, and never again.
    binding = lab.create(
        o.obj(
            o.RBAC,
            "ClusterRoleBinding",
            lab.namespace,
            roleRef=role,
            subjects=[subject],
        )
    )
    vim = lab.vim(
        bearer_token=account_token(lab.api, o.account("tacker"), lab.namespace)
    )
    lab.delete(binding)
    return vim


def test_the_shipped_role_suffices_in_one_namespace(lab, confined_vim):
    files = [
        o.namespace(lab.namespace),
        o.deployment("a"),
        o.stateful_set("b"),
        o.claim("c"),
        o.job("d"),
    ]
    cnf = lab.cnf(files, vdus={"a": 1}, vim=confined_vim).up()
    cnf.instance.scale("OUT", "a").completes()
    cnf.instance.heal(*cnf.vnfcs().values()).completes()
    cnf.instance.heal().completes()
    cnf.down(leaving=["ServiceAccount/tacker", f"Namespace/{lab.namespace}"])


def test_a_refusal_names_the_verb_and_resource_to_grant(lab, confined_vim):
    lease = o.obj("coordination.k8s.io/v1", "Lease", "a")
    operation = lab.cnf(lease, vim=confined_vim).instantiate()
    assert "grant the verb create on leases.coordination.k8s.io" in operation.fails()
    operation.rollback().expect("ROLLED_BACK")
    elsewhere = lab.cnf(o.pod("a"), vim=confined_vim, namespace="default")
    elsewhere.assert_refused("grant the verb list on pods")


def test_with_no_preflight_a_taken_name_still_harms_nobody(lab):
    theirs = lab.create(o.config_map("taken"))
    cnf = lab.cnf(o.secret("ours"), o.config_map("taken"), o.account("later"))
    operation = cnf.instantiate()
    assert "already exists" in operation.fails()
    assert [row["resource_name"] for row in cnf.rows()] == ["ours"]
    operation.rollback().expect("ROLLED_BACK")
    cnf.assert_gone(leaving=["ConfigMap/taken"])
    assert lab.find(theirs) == theirs


def test_no_secret_reaches_a_log_an_error_or_a_row(cluster, host):
    value, token = secrets.token_hex(12), secrets.token_hex(12)
    encoded = base64.b64encode(value.encode()).decode()

    def echo(request):
        if request.is_write and b"echoed" in request.body:
            return Reply(400, f"refused {request.headers} {request.body} {value[:15]}")
        return exchange(request, {f"Bearer {token}"}, cluster.token)

    with Lab(cluster, host) as lab:
        proxy = lab.proxy()
        proxy.rule = echo
        vim = lab.vim(proxy.url, bearer_token=token)
        start = len(host.log())
        files = [
            o.secret("fine", a=value),
            o.secret("echoed", b=value) | {"data": {"c": encoded}},
        ]
        cnf = lab.cnf(*files, vim=vim)
        operation = cnf.instantiate()
        detail = operation.fails()
        assert_says(detail, "Secret", "echoed", "refused", "***")
        stored = [cnf.rows(), sql(host, "SELECT * FROM vnf_lcm_op_occs")]
        operation.rollback().expect("ROLLED_BACK")
        broken = lab.cnf(
            f"kind: Secret\nstringData:\n  a: *{value}\n  b: [{value}"
        ).assert_refused()
    log = host.log()[start:]
    assert "DEBUG tacker_k8s_driver" in log
    everything = f"{detail} {broken} {stored} {log}"
    assert [
        secret for secret in (value[:15], encoded, token) if secret in everything
    ] == []


def test_the_shipped_role_suffices_for_charts_and_updates(lab, confined_vim):
    def chart(*more):
        check = charts.hook(o.job("check"), "pre-install,pre-upgrade,pre-delete")
        return charts.chart(charts.web(), check, *more)

    old = chart(o.service("old"))
    cnf = charts.helm_cnf(lab, old, vdus=["a"], vim=confined_vim).up()
    cnf.instance.scale("OUT", "a").completes()
    cnf.update(vnfdId=charts.onboard(lab, chart(o.secret("new")), ["a"])).completes()
    cnf.update(revision=1).completes()
    cnf.down(leaving=["ServiceAccount/tacker"], terminationType="GRACEFUL")


def test_status_needs_only_to_read(terminal, lab):
    rule = {
        "apiGroups": ["", "apps"],
        "resources": ["configmaps", "deployments", "pods", "replicasets"],
        "verbs": ["get", "list"],
    }
    lab.create(o.account("reader"))
    lab.create(o.obj(o.RBAC, "Role", "reader", rules=[rule]))
    account = f"--serviceaccount={lab.namespace}:reader"
    lab.by_kubectl("create", "rolebinding", "reader", "--role=reader", account)
    token = account_token(lab.api, o.account("reader"), lab.namespace)
    terminal.deploy(terminal.write("v1", o.config_map("a"), o.deployment("b"))).ok()
    terminal.export(
        KUBECONFIG=lab.cluster.write_kubeconfig(lab.namespace, lab.cluster.url, token)
    )
    terminal.on_it("status").ok()
    lab.patch(o.config_map("a"), {"data": {"key": "edited"}})
    terminal.on_it("status").exits(1, "differs in data.key")
    terminal.on_it("diff").exits(1, "+  key: value", "grant the verb patch")
    terminal.on_it("delete", "--yes").ok()
