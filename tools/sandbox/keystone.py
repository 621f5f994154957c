"""A real Keystone, from PyPI and on SQLite."""

import secrets

from cryptography.fernet import Fernet
from keystoneauth1 import session
from keystoneauth1.identity import v3

from sandbox import programs
from sandbox.processes import free_port, listens

_SERVE = """
import sys
from wsgiref.simple_server import make_server

port, sys.argv = int(sys.argv[1]), sys.argv[:1]
from keystone.server.wsgi import initialize_public_application

make_server("127.0.0.1", port, initialize_public_application()).serve_forever()
"""


class Keystone:
    """It has one user, the administrator, who also serves as Tacker's service user."""

    def __init__(self, processes):
        scripts, port = programs.pypi(f"keystone=={programs.KEYSTONE}"), free_port()
        home = processes.directory / "keystone"
        self.url = f"http://127.0.0.1:{port}/v3"
        self.login = {
            "auth_url": self.url,
            "username": "admin",
            "password": secrets.token_hex(8),
            "project_name": "admin",
            "user_domain_name": "Default",
            "project_domain_name": "Default",
        }
        keys = home / "keys"
        keys.mkdir(parents=True, mode=0o700)
        (config := home / "keystone.conf").write_text(
            f"[database]\nconnection = sqlite:///{home}/keystone.db\n"
            "[identity]\npassword_hash_rounds = 4\n"
            f"[fernet_tokens]\nkey_repository = {keys}\n"
            f"[fernet_receipts]\nkey_repository = {keys}\n"
        )
        (keys / "0").write_bytes(Fernet.generate_key())
        manage = [scripts / "keystone-manage", "--config-file", config]
        processes.run("keystone-schema", [*manage, "db_sync"])
        bootstrap = [*manage, "bootstrap", "--bootstrap-region-id", "One"]
        for interface in ("public", "internal"):
            bootstrap += [f"--bootstrap-{interface}-url", self.url]
        password = self.login["password"]
        processes.run("keystone-setup", bootstrap, OS_BOOTSTRAP_PASSWORD=password)
        serve = [scripts / "python", "-c", _SERVE, port]
        processes.start("keystone", serve, OS_KEYSTONE_CONFIG_FILES=config)
        processes.wait_until_up("keystone", lambda: listens(port))
        self.session = session.Session(v3.Password(**self.login))

    def _create(self, kind, **fields):
        reply = self.session.post(f"{self.url}/{kind}s", json={kind: fields})
        return reply.json()[kind]["id"]

    def list_in_catalog(self, service_type, url):
        service = self._create("service", type=service_type)
        self._create(
            "endpoint", service_id=service, interface="public", region_id="One", url=url
        )
