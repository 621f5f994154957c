"""Where a cluster is, whom to trust, and how to prove who we are."""

import base64
import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

import urllib3

from tacker_k8s_driver.kube.errors import UNUSABLE, ApiError
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.proxy import Proxy
from tacker_k8s_driver.rules.redaction import Redactor

# Parts the values of a header that is sent once for each. The client keeps headers
# in a dict, so only the transport can repeat one; and a group may hold a comma.
VALUE_SEPARATOR = "\n"


@dataclass(frozen=True, repr=False)
class Oidc:
    token_url: str
    client_id: str
    client_secret: str | None = None


@dataclass(frozen=True)
class Impersonation:
    """Whose rights the requests have, in place of those of the credentials."""

    user: str
    uid: str | None = None
    groups: tuple[str, ...] = ()
    extra: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)

    def headers(self) -> dict[str, str]:
        values = {
            "User": (self.user,),
            "Uid": (self.uid,) if self.uid else (),
            "Group": self.groups,
            **{f"Extra-{quote(key, safe='')}": v for key, v in self.extra.items()},
        }
        if not all(text.isprintable() for texts in values.values() for text in texts):
            reason = "a name to impersonate has a character that no header may hold"
            raise ApiError(UNUSABLE, reason)
        # http.client writes Latin-1, and the server reads UTF-8.
        return {
            f"Impersonate-{name}": VALUE_SEPARATOR.join(texts)
            .encode()
            .decode("latin-1")
            for name, texts in values.items()
            if texts
        }


@dataclass(frozen=True, repr=False)
class Access:
    url: str
    ca: str | None = None
    verify: bool = True
    token: str | None = None
    username: str | None = None
    password: str | None = None
    oidc: Oidc | None = None
    proxy_url: str | None = None
    # Only a kubeconfig has these.
    impersonation: Impersonation | None = None
    client_certificate: tuple[str, str] | None = None
    server_name: str | None = None
    current_header: Callable[[], str | None] | None = field(default=None, compare=False)


def as_kubeconfig(access: Access, authorization_header: str | None) -> Json:
    """Return a kubeconfig by which another program reaches the cluster as we do."""
    cluster: Json = {
        "server": access.url,
        "insecure-skip-tls-verify": not access.verify,
        "tls-server-name": access.server_name,
        "proxy-url": access.proxy_url and Proxy.parse(access.proxy_url).for_client_go,
    }
    if access.ca and access.verify:
        ca = base64.b64encode(access.ca.encode()).decode()
        cluster["certificate-authority-data"] = ca
    user: Json = {}
    scheme, _, proof = (authorization_header or "").partition(" ")
    if scheme == "Bearer":
        user["token"] = proof
    elif scheme == "Basic":
        pair = base64.b64decode(proof).decode()
        user["username"], _, user["password"] = pair.partition(":")
    if access.client_certificate:
        user["client-certificate"], user["client-key"] = access.client_certificate
    if other := access.impersonation:
        user["as"], user["as-uid"] = other.user, other.uid
        user["as-groups"] = list(other.groups)
        user["as-user-extra"] = {key: list(v) for key, v in other.extra.items()}

    def only(sort: str, fields: Json) -> list[Json]:
        given = {key: value for key, value in fields.items() if value}
        return [{"name": "vim", sort: given}]

    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "vim",
        "clusters": only("cluster", cluster),
        "users": only("user", user),
        "contexts": only("context", {"cluster": "vim", "user": "vim"}),
    }


class Credentials:
    """Gives the headers that say who we are, and renews a refused OIDC token."""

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
        if access.proxy_url:
            proxy = Proxy.parse(access.proxy_url)
            escaped = quote(proxy.password, safe="")
            redactor.add([proxy.password, escaped, *proxy.headers.values()])

    def token(self, timeout: float) -> str | None:
        with self._lock:
            if self._access.oidc and not self._token:
                self._token = self._log_in(self._access.oidc, timeout)
                self._redactor.add([self._token])
            return self._token

    def header(self, timeout: float) -> dict[str, str]:
        if self._access.current_header:
            value = self._access.current_header()
            self._redactor.add([(value or "").partition(" ")[2]])
        elif token := self.token(timeout):
            value = f"Bearer {token}"
        else:
            value = self._basic and f"Basic {self._basic}"
        if value and not (value.isascii() and value.isprintable()):
            # http.client would refuse it too, and quote it in the error.
            raise ApiError(
                UNUSABLE, "the token has a character that no header may hold"
            )
        headers = {"Authorization": value} if value else {}
        if self._access.impersonation:
            headers |= self._access.impersonation.headers()
        return headers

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
