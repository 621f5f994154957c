"""Finds OpenStack's credentials as the openstack client finds them."""

import os
import re
from typing import Any

import yaml
from keystoneauth1 import exceptions as keystone
from keystoneauth1 import identity, loading
from openstack import config, exceptions

from tacker_k8s_driver.model.problems import DriverError

HOW_TO_LOG_IN = (
    "set the OS_* variables or give --os-cloud; "
    "without Keystone, set OS_AUTH_TYPE=none and OS_ENDPOINT"
)
_FILES = ("cacert", "cert", "key")
# Beside a cloud the library reads no variable. The client reads these, and the login's.
_SETTINGS = ("auth_type", "interface", *_FILES)
_FORMER_NAMES = {"project_name": "tenant_name", "project_id": "tenant_id"}
_ADDRESSES = ("auth_url", "endpoint")
# Some of the library's plugins leave it to Python to find that an option is missing.
_MISSING_ARGUMENT = re.compile(r"missing \d+ required [-\w]+ arguments?: '(\w+)'")


def _variable_for(option: str) -> str:
    return f"OS_{option.upper().replace('-', '_')}"


def _in_environment(option: str) -> str | None:
    names = (option, _FORMER_NAMES.get(option.replace("-", "_"), option))
    return next(filter(None, (os.environ.get(_variable_for(n)) for n in names)), None)


def _options_of_login(cloud: dict[str, Any]) -> list[Any]:
    """The library has more names for two of Keystone's ways to log in."""
    named = cloud["auth_type"] or "none"
    way = {"None": "none", "token_endpoint": "admin_token"}.get(named, named)
    ways = [way, *cloud.get("auth_methods", ())]
    return [option for one in ways for option in loading.get_plugin_options(one)]


def _check_same_address(name: str, auth: dict[str, Any]) -> None:
    """The client would obey a forgotten openrc file, and act on another cloud."""
    own = {str(auth[key]).rstrip("/") for key in _ADDRESSES if auth.get(key)}
    for key in _ADDRESSES:
        if own and (given := _in_environment(key)) and given.rstrip("/") not in own:
            raise DriverError(
                f"{_variable_for(key)} names another address than the cloud {name}; "
                "unset the other login's OS_* variables, or name no cloud"
            )


def _configured(name: str | None) -> Any:
    clouds, region = config.OpenStackConfig(), _in_environment("region_name") or ""
    if not name or name == clouds.envvar_key:
        return clouds.get_one(name, region_name=region)
    settings: dict[str, Any] = {key: _in_environment(key) for key in _SETTINGS}
    cloud = clouds.get_one(name, False, region_name=region, **settings).config
    _check_same_address(name, cloud["auth"])
    auth = {
        option.dest: value
        for option in _options_of_login(cloud)
        if (value := _in_environment(option.name))
    }
    return clouds.get_one(name, region_name=region, auth=auth, **settings)


def _lacks(option: str) -> DriverError:
    return DriverError(
        f"no OpenStack credentials: the login has no {option}; "
        f"set {_variable_for(option)}"
    )


def _check_complete(cloud: dict[str, Any]) -> None:
    """The library finds these missing only as it logs in, and then crashes."""
    auth = cloud["auth"]
    for option in _options_of_login(cloud):
        if option.prompt and not auth.get(option.dest):
            raise _lacks(option.name)
    if auth.get("password") and not (auth.get("username") or auth.get("user_id")):
        raise _lacks("username")
    for key in _FILES:
        if cloud.get(key) and not os.path.exists(os.path.expanduser(cloud[key])):
            raise DriverError(
                f"there is no file {cloud[key]}; "
                f"check {_variable_for(key)}, and the cloud's {key}"
            )


def authenticate(session: Any) -> None:
    """Get a token, with the plugin out of the session meanwhile.

    Where a wrong auth_url answers 401, the library would ask the plugin for a
    token while it gets one, and wait for its own lock for ever.
    """
    plugin, session.auth = session.auth, None
    try:
        if isinstance(plugin, identity.BaseIdentityPlugin):
            plugin.get_access(session)
    except keystone.MissingAuthPlugin:
        raise DriverError("no Keystone is at that URL; check OS_AUTH_URL") from None
    finally:
        session.auth = plugin


def region(cloud: str | None) -> Any:
    """Return openstacksdk's CloudRegion. A variable wins over clouds.yaml."""
    try:
        found = _configured(cloud or _in_environment("cloud"))
        _check_complete(found.config)
        return found
    except exceptions.ConfigException as error:
        # The library passes over a file that it cannot parse.
        reason = f"{str(error).rstrip('.')}; check clouds.yaml, and its syntax"
        raise DriverError(reason) from None
    except keystone.ClientException as error:
        reason = str(error).rstrip(".")
    except (
        yaml.YAMLError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        if missing := _MISSING_ARGUMENT.search(str(error)):
            raise _lacks(missing[1]) from None
        # The library's own text could quote a password.
        reason = "clouds.yaml or an OS_* variable is malformed"
    raise DriverError(f"no OpenStack credentials: {reason}; {HOW_TO_LOG_IN}")
