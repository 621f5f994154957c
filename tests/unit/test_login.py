"""A cloud of clouds.yaml with OS_* variables beside it, and Keystone's failures."""

import http.server
import json
import os
import threading

import pytest

from tacker_k8s_driver.client import login
from tacker_k8s_driver.client.tacker import SERVICE_TYPE, Tacker, Unreachable
from tacker_k8s_driver.model.problems import DriverError

URL = "http://127.0.0.1:1/v3"
USER = {"username": "me", "user_domain_id": "a", "project_id": "mine"}


@pytest.fixture
def export(monkeypatch):
    for name in list(os.environ):
        if name.startswith("OS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)

    def export(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return export


@pytest.fixture
def define(export, tmp_path):
    def define(auth, **settings):
        cloud = {"auth": {"auth_url": URL} | auth, **settings}
        (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"lab": cloud}}))
        export(OS_CLIENT_CONFIG_FILE=tmp_path / "clouds.yaml")

    return define


@pytest.fixture
def keystone():
    """Refuses each login with its ``status``, and keeps them."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(server.status_of_discovery)
            self.end_headers()

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.logins.append(json.loads(body)["auth"])
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.status_of_discovery, server.logins = 401, 404, []
        server.url = f"http://127.0.0.1:{server.server_port}/v3"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("in_file", [{}, {"password": "old"}])
def test_a_variable_completes_the_cloud_and_wins(define, export, keystone, in_file):
    define(USER | in_file | {"auth_url": keystone.url})
    export(OS_CLOUD="lab", OS_PASSWORD="{new}", OS_TENANT_ID="other")
    with pytest.raises(DriverError, match="Keystone refused the login"):
        Tacker(None)
    [sent] = keystone.logins
    assert sent["identity"]["password"]["user"]["password"] == "{new}"
    assert sent["scope"] == {"project": {"id": "other"}}


def test_the_other_settings_beside_a_cloud(define, export, tmp_path):
    define(USER | {"password": "a"}, regions=["One", "Two"], interface="public")
    ca, cert, key = files = [str(tmp_path / name) for name in ("ca", "cert", "key")]
    for path in files:
        open(path, "w").close()
    export(OS_CACERT=ca, OS_CERT=cert, OS_KEY=key)
    export(OS_REGION_NAME="Two", OS_INTERFACE="internal", OS_AUTH_URL=f"{URL}/")
    region = login.region("lab")
    assert region.get_requests_verify_args() == (ca, (cert, key))
    assert region.get_region_name(SERVICE_TYPE) == "Two"
    assert region.get_interface(SERVICE_TYPE) == "internal"


@pytest.mark.parametrize(
    ("auth", "variables", "says"),
    [
        (USER, {}, "set OS_PASSWORD"),
        ({"password": "a"}, {}, "set OS_USERNAME"),
        ({"username": "me", "password": "a"}, {}, "credentials"),
        ({}, {"OS_AUTH_TYPE": "v3token"}, "set OS_TOKEN"),
        ({}, {"OS_AUTH_TYPE": "token"}, "set OS_TOKEN"),
        ({}, {"OS_AUTH_TYPE": "v3applicationcredential"}, "credential ID"),
        (USER, {"OS_AUTH_TYPE": "v3totp"}, "set OS_PASSCODE"),
        (USER, {"OS_AUTH_TYPE": "telepathy"}, "telepathy"),
        (USER, {"OS_PASSWORD": "a", "OS_CACERT": "/no/ca"}, "check OS_CACERT"),
        (USER, {"OS_AUTH_URL": "http://127.0.0.1:2/v3"}, "another address"),
        (USER, {"OS_AUTH_TYPE": "none", "OS_ENDPOINT": URL}, "another address"),
    ],
)
def test_what_is_missing_is_named(define, export, keystone, auth, variables, says):
    define(auth | {"auth_url": keystone.url})
    export(**variables)
    with pytest.raises(DriverError, match=says):
        Tacker("lab")


def test_a_url_that_itself_wants_a_token(define, keystone):
    define(USER | {"password": "a", "auth_url": keystone.url})
    keystone.status_of_discovery = 401
    with pytest.raises(DriverError, match="no Keystone is at that URL"):
        Tacker("lab")


def test_an_openrc_without_its_password(export):
    export(OS_AUTH_URL=URL, OS_USERNAME="me", OS_USER_DOMAIN_ID="a")
    with pytest.raises(DriverError, match="set OS_PASSWORD"):
        Tacker(None)


@pytest.mark.parametrize(
    ("status", "kind", "says"),
    [
        (500, Unreachable, "cannot reach Keystone: HTTP 500"),
        (503, Unreachable, "cannot reach Keystone: HTTP 503"),
        (429, Unreachable, "try again later"),
        (404, DriverError, "check OS_AUTH_URL"),
        (200, DriverError, "check OS_AUTH_URL"),
    ],
)
def test_keystones_trouble_is_no_bad_password(define, keystone, status, kind, says):
    define(USER | {"password": "a", "auth_url": keystone.url})
    keystone.status = keystone.status_of_discovery = status
    with pytest.raises(kind, match=says) as raised:
        Tacker("lab")
    assert "refused" not in str(raised.value)
