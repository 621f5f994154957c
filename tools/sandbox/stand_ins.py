"""What Tacker's configuration plugs in where Keystone and Barbican would be."""

import types
import uuid
from pathlib import Path

from oslo_config import cfg
from tacker import context

from sandbox.vnfm import ADMIN_TOKEN, ADMINS_PROJECT, PROJECT

_SERVICE_USER = (
    "auth_url username password project_name user_domain_name project_domain_name"
)


def _caller(token):
    """A token ``member:PROJECT`` names the project of which the caller is a member."""
    is_admin = token == ADMIN_TOKEN
    project = ADMINS_PROJECT if is_admin else token.partition("member:")[2] or PROJECT
    roles = ["member", "reader", *["admin"] * is_admin]
    return context.Context("sandbox", project, is_admin, roles=roles)


def admit_everyone(_global_conf):
    for name in _SERVICE_USER.split():
        if name not in cfg.CONF.keystone_authtoken:
            cfg.CONF.register_opt(cfg.StrOpt(name), "keystone_authtoken")

    def wrap(application):
        def admitted(environ, start_response):
            environ["tacker.context"] = _caller(environ.get("HTTP_X_AUTH_TOKEN", ""))
            return application(environ, start_response)

        return admitted

    return wrap


class FileKeyManager:
    """Keeps keys in files, since the server and the conductor both read them."""

    def __init__(self, _auth_url):
        self._directory = Path(cfg.CONF.state_path, "keys")

    def store(self, _context, key):
        name = str(uuid.uuid4())
        (self._directory / name).write_bytes(key)
        return name

    def get(self, _context, name):
        return types.SimpleNamespace(payload=(self._directory / name).read_bytes())

    def delete(self, _context, name):
        (self._directory / name).unlink()
