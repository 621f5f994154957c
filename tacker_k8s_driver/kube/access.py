"""Where a cluster is, whom to trust, and how to prove who we are."""

import base64
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import urllib3

from tacker_k8s_driver.kube.errors import UNUSABLE, ApiError
from tacker_k8s_driver.rules.redaction import Redactor


@dataclass(frozen=True, repr=False)
class Oidc:
    token_url: str
    client_id: str
    client_secret: str | None = None


@dataclass(frozen=True, repr=False)
class Access:
    url: str
    ca: str | None = None
    verify: bool = True
    token: str | None = None
    username: str | None = None
    password: str | None = None
    oidc: Oidc | None = None
    # Only a kubeconfig has these.
    client_certificate: tuple[str, str] | None = None
    server_name: str | None = None
    current_header: Callable[[], str | None] | None = field(default=None, compare=False)


class Credentials:
    """Gives the Authorization header, and renews an OIDC token that was refused."""

    def __init__(
        self, access: Access, pool: urllib3.PoolManager, redactor: Redactor
    ) -> None:
        self._access, self._pool, self._redactor = access, pool, redactor
        self._token = None if access.oidc else access.token
        self._lock = threading.Lock()
        pair = f"{access.username}:{access.password}".encode()
        self._basic = base64.b64encode(pair).decode() if access.password else None
        client_secret = access.oidc and access.oidc.client_secret
        secrets = (access.token, access.password, self._basic, client_secret)
        redactor.add(secret for secret in secrets if secret)

    def token(self, timeout: float) -> str | None:
        with self._lock:
            if self._access.oidc and not self._token:
                self._token = self._log_in(self._access.oidc, timeout)
                self._redactor.add([self._token])
            return self._token

    def header(self, timeout: float) -> dict[str, str]:
        if self._access.current_header:
            value = self._access.current_header()
        elif token := self.token(timeout):
            value = f"Bearer {token}"
        else:
            value = self._basic and f"Basic {self._basic}"
        if value and not (value.isascii() and value.isprintable()):
            # http.client would refuse it too, and quote it in the error.
            raise ApiError(
                UNUSABLE, "the token has a character that no header may hold"
            )
        return {"Authorization": value} if value else {}

    def refused(self, header: dict[str, str]) -> None:
        with self._lock:
            if self._access.oidc and f"Bearer {self._token}" in header.values():
                self._token = None

    def _log_in(self, oidc: Oidc, timeout: float) -> str:
        form = {
            "grant_type": "password",
            "scope": "openid",
            "client_id": oidc.client_id,
            "client_secret": oidc.client_secret,
            "username": self._access.username,
            "password": self._access.password,
        }
        reply = self._pool.request(
            "POST",
            oidc.token_url,
            fields={key: value for key, value in form.items() if value},
            encode_multipart=False,
            timeout=timeout,
        )
        # The reply is never quoted: it may repeat what we sent.
        if reply.status != 200:
            status = reply.status if reply.status >= 429 else UNUSABLE
            raise ApiError(
                status, f"the OIDC provider refused, with HTTP {reply.status}"
            )
        try:
            return str(json.loads(reply.data)["id_token"])
        except (ValueError, LookupError, TypeError):
            raise ApiError(UNUSABLE, "the OIDC provider sent no id_token") from None
