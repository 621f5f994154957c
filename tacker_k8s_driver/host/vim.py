"""Turns a registered VIM's access_info into access to its cluster."""

import re
from collections.abc import Mapping
from typing import Any

from tacker_k8s_driver.kube.access import Access, Oidc
from tacker_k8s_driver.model.problems import DriverError

_CERTIFICATE = re.compile(
    r"-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----", re.S
)
# Registration stores absent values as words, and the user guide's YAML does too.
_MEANS_NONE = {"", "None", "NONE", "null", "NULL"}


def _given(info: Mapping[str, Any], key: str) -> str | None:
    value = info.get(key)
    text = value.decode() if isinstance(value, bytes) else str(value)
    return None if text in _MEANS_NONE else text


def _certificates(text: str) -> str:
    """Restore the newlines that YAML folded into spaces."""
    bodies = _CERTIFICATE.findall(text.replace("\\n", "\n"))
    if not bodies:
        raise DriverError("the VIM's ssl_ca_cert holds no PEM certificate")
    return "".join(
        "\n".join(
            [
                "-----BEGIN CERTIFICATE-----",
                *body.split(),
                "-----END CERTIFICATE-----\n",
            ]
        )
        for body in bodies
    )


def access_to(
    info: Mapping[str, Any], *, allow_unverified: bool, proxy_url: str | None = None
) -> Access:
    ca = _given(info, "ssl_ca_cert")
    if not ca and not allow_unverified:
        raise DriverError(
            "the VIM has no ssl_ca_cert, and the option allow_unverified_tls is off"
        )
    oidc = None
    if token_url := _given(info, "oidc_token_url"):
        oidc = Oidc(
            token_url, _given(info, "client_id") or "", _given(info, "client_secret")
        )
    token, password = _given(info, "bearer_token"), info.get("password")
    if not token and not password:
        raise DriverError(
            "the VIM has neither a bearer_token nor a user name and password"
        )
    return Access(
        url=info["auth_url"],
        ca=_certificates(ca) if ca else None,
        verify=bool(ca),
        token=token and token.strip(),
        username=info.get("username") if password else None,
        password=password,
        oidc=oidc,
        proxy_url=proxy_url or None,
    )
