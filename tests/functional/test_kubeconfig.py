"""A kubeconfig leads where it leads kubectl, and so do a VIM's CA and proxy."""

import json
import subprocess
import sys

import pytest

from sandbox import certificates, programs, tunnel
from sandbox.processes import free_port
from sandbox.tunnel import Tunnel
from tacker_k8s_driver.kube import kubeconfig
from tacker_k8s_driver.kube.access import as_kubeconfig
from tests import objects as o
from tests.commands import environment, tacker_k8s
from tests.functional.lab import Lab, as_bytes

pytestmark = pytest.mark.usefixtures("sandbox_only")


@pytest.fixture
def write(lab, tmp_path):
    """Return a function that writes the lab's kubeconfig. None removes a field."""

    def written(name="config", *, cluster=None, user=None, current=True):
        def given(fields):
            return {key: value for key, value in fields.items() if value is not None}

        server = {"server": lab.cluster.url}
        server["certificate-authority"] = str(lab.cluster.tls.ca)
        account = {"token": lab.cluster.token}
        context = {"cluster": name, "user": name, "namespace": lab.namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name if current else None,
            "clusters": [{"name": name, "cluster": given(server | (cluster or {}))}],
            "users": [{"name": name, "user": given(account | (user or {}))}],
            "contexts": [{"name": name, "context": context}],
        }
        (tmp_path / name).write_text(json.dumps(given(config)))
        return tmp_path / name

    return written


@pytest.fixture
def rehearse(tmp_path):
    (tmp_path / "a.yaml").write_bytes(as_bytes(o.config_map("a")))
    return lambda config, *flags: tacker_k8s(
        "try", tmp_path / "a.yaml", *flags, KUBECONFIG=config
    )


def assert_succeeded(done):
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_first_file_wins(lab, write, rehearse):
    test, live = lab.proxy(), lab.proxy()
    first = write("test", cluster={"server": test.url})
    second = write("live", cluster={"server": live.url})
    assert_succeeded(rehearse(f"{first}:{second}"))
    assert any(request.is_write for request in test.requests)
    assert live.requests == []


def test_a_context_needs_no_current_context(write, rehearse):
    config = write(current=False)
    assert_succeeded(rehearse(config, "--context=config"))
    assert "give --context" in rehearse(config).stderr


def test_a_user_with_as_has_only_the_rights_of_the_other(lab, write, rehearse):
    other = {"as": "zoë", "as-uid": "7", "as-user-extra": {"a.org/b": ["c", "d"]}}
    refused = rehearse(write(user=other))
    assert refused.returncode == 1
    assert 'User "zoë" cannot' in refused.stdout
    groups = ["ou=a,o=b", "system:masters"]
    assert_succeeded(rehearse(write(user=other | {"as-groups": groups})))
    created = [
        event["impersonatedUser"]
        for event in lab.cluster.audit_log()
        if event["verb"] == "create" and lab.namespace in event["requestURI"]
    ]
    assert created[-1]["groups"][:2] == groups
    assert created[-1]["extra"] == {"a.org/b": ["c", "d"]}


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_a_proxy_url_is_gone_through(lab, write, rehearse, scheme):
    proxy = lab.enter_context(Tunnel(lab.cluster, scheme))
    nowhere = f"https://127.0.0.1:{free_port()}"
    assert_succeeded(
        rehearse(write(cluster={"server": nowhere, "proxy-url": proxy.url}))
    )


def test_a_proxy_that_refuses_the_password_is_named_and_the_password_is_not(
    lab, write, rehearse
):
    proxy = lab.enter_context(Tunnel(lab.cluster))
    done = rehearse(write(cluster={"proxy-url": proxy.url.replace("word-1", "word-2")}))
    assert "the proxy refused the connection, with HTTP 407" in done.stderr
    assert "word-2" not in done.stdout + done.stderr


def test_the_conductor_goes_through_its_proxy(cluster, running_tacker):
    with (
        Tunnel(cluster) as proxy,
        running_tacker(
            cluster,
            driver_options={"proxy_url": proxy.url},
            options={"DEFAULT": {"debug": True}},
        ) as host,
        Lab(cluster, host) as lab,
    ):
        lab.cnf(o.deployment("a")).up().down()
        assert proxy.tunnels > 0
        assert tunnel.PASSWORD.rpartition("/")[2] not in host.log()


def test_an_intermediate_ca_is_trusted(lab, write, rehearse, tmp_path):
    proxy, issued = lab.proxy(), certificates.issue(tmp_path, intermediate=True)
    # Tacker's own client, which registers a VIM, needs a root.
    bundle = lab.api.ca + issued.ca.read_text()
    vim = lab.vim(proxy.url, bearer_token=lab.cluster.token, ssl_ca_cert=bundle)
    proxy.socket.context.load_cert_chain(issued.certificate, issued.key)
    lab.cnf(o.config_map("a"), vim=vim).up().down()
    issued.ca.write_bytes("# Autorité\n".encode() + issued.ca.read_bytes())
    cluster = {"server": proxy.url, "certificate-authority": issued.ca.name}
    assert_succeeded(rehearse(write(cluster=cluster)))


def test_a_token_file_wins_and_may_end_in_a_newline(lab, write, rehearse, tmp_path):
    (tmp_path / "token").write_text(f"{lab.cluster.token}\n")
    assert_succeeded(rehearse(write(user={"token": "stale", "tokenFile": "token"})))


def test_a_credential_plugin_is_found_beside_its_file(lab, write, rehearse, tmp_path):
    version = "client.authentication.k8s.io/v1"
    reply = {"apiVersion": version, "kind": "ExecCredential"}
    reply["status"] = {"token": lab.cluster.token}
    plugin = tmp_path / "plugin"
    plugin.write_text(f"#!{sys.executable}\nprint({json.dumps(reply)!r})")
    plugin.chmod(0o700)
    run = {"apiVersion": version, "command": "./plugin", "interactiveMode": "Never"}
    config = write(user={"token": None, "exec": run})
    assert_succeeded(rehearse(config))
    plugin.write_text(f"#!{sys.executable}\nraise SystemExit(1)")
    assert "plugin gave no credentials" in rehearse(config).stderr


def test_no_credentials_go_to_a_server_without_tls(lab, write, rehearse):
    seen = []
    url = lab.serve(lambda handler: seen.append(handler.headers["Authorization"]))
    rehearse(write(cluster={"server": url}))
    assert seen == [None]


def test_kubectl_is_who_we_are_by_the_kubeconfig_that_we_write(lab, write, tmp_path):
    proxy = lab.enter_context(Tunnel(lab.cluster, "socks5"))
    cluster = {"proxy-url": proxy.url, "tls-server-name": "localhost"}
    user = {"as": "zoe", "as-groups": ["system:masters"]}
    access, _ = kubeconfig.load(str(write(cluster=cluster, user=user)), None)
    written = as_kubeconfig(access, f"Bearer {access.token}")
    (tmp_path / "ours").write_text(json.dumps(written))
    done = subprocess.run(
        [programs.kubectl(), "get", "--raw=/api"],
        env=environment(KUBECONFIG=tmp_path / "ours", HOME=tmp_path),
        capture_output=True,
        text=True,
    )
    assert_succeeded(done)
    assert proxy.tunnels == 1
    assert written["users"][0]["user"] == user | {"token": lab.cluster.token}
