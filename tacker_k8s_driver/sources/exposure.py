"""The credentials in an instance's parameters, which Tacker shows to every reader."""

import contextlib
from collections.abc import Iterator
from typing import Any

from tacker_k8s_driver.helm import values
from tacker_k8s_driver.model.fields import Json, dig, each
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import customization
from tacker_k8s_driver.package.request import RELEASES
from tacker_k8s_driver.rules import credentials
from tacker_k8s_driver.rules.redaction import MASK
from tacker_k8s_driver.sources import editing

# These hold the names of Secrets.
_REFERENCES = ("variables_from", "helmvalues_from", "helmrepo_secret")
_SHOWN = "looks like a credential, and Tacker would show it to every reader"


def _in_settings(release: Json) -> dict[values.Path, Any]:
    with contextlib.suppress(DriverError):  # the driver refuses a malformed one
        return credentials.found_in(values.parse(editing.settings_of(release)))
    return {}


def _in_release(release: Json) -> dict[values.Path, Any]:
    return credentials.found_in(release.get("helmvalues")) | _in_settings(release)


def of_variable(name: str) -> Problem:
    way = "make it a key of a Secret, and give --vars-from secret/NAME"
    return Problem(f"{_SHOWN}; {way}", subject=f"variable {name}")


def problems(params: Json) -> Iterator[Problem]:
    """Name each credential and the safe way, and give no value."""
    for path in credentials.found_in(editing.variables_of(params)):
        yield of_variable(values.key_of(path))
    for release in each(params, RELEASES):
        for path in _in_release(release):
            way = (
                "put it into a Secret's values.yaml, and give --values-from secret/NAME"
            )
            yield Problem(f"{_SHOWN}; {way}", subject=f"value {values.key_of(path)}")
        if credentials.is_credential((), release.get("exthelmrepo_url")):
            way = "put the login into a Secret, and name that in helmrepo_secret"
            yield Problem(f"{_SHOWN}; {way}", subject="exthelmrepo_url")


def texts(params: Json) -> list[str]:
    """Return the credentials among the values, for a redactor."""
    found = [credentials.found_in(editing.variables_of(params))]
    found += map(_in_release, each(params, RELEASES))
    return [str(value) for one in found for value in one.values()]


def _masked_value(path: credentials.Path, value: Any) -> Any:
    return value if set(path) & {*_REFERENCES, "helmparameter"} else MASK


def masked(params: Json) -> Json:
    shown: Json = credentials.replaced(params, _masked_value)
    for release in each(shown, RELEASES):
        if paths := _in_settings(release):
            settings = editing.settings_of(release)
            release["helmparameter"] = values.hiding(settings, paths, MASK)
    for patch in each(shown, customization.KEY, "patches"):
        if dig(patch, "target", "kind") == "Secret":
            for operation in (o for o in each(patch, "patch") if "value" in o):
                operation["value"] = MASK
    return shown
