"""A proxy's URL, parted into an address that may be shown and credentials."""

import base64
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from tacker_k8s_driver.model.problems import DriverError

_SCHEMES = ("http", "https", "socks5", "socks5h")


@dataclass(frozen=True)
class Proxy:
    scheme: str
    address: str
    username: str = field(repr=False)
    password: str = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        """A bare host and port is an HTTP proxy, as it is to Go and to urllib."""
        scheme, rest = url.split("://", 1) if "://" in url else ("http", url)
        # Cut by hand, since a password often has a / or # that nobody escaped.
        credentials, _, location = rest.rpartition("@")
        username, _, password = credentials.partition(":")
        try:
            parts = urlsplit(f"{scheme}://{location}")
            is_usable = parts.scheme in _SCHEMES and parts.hostname and parts.port != 0
        except ValueError:
            is_usable = False
        if not is_usable:
            raise DriverError(
                "the proxy's URL must be http://, https:// or socks5://, and then "
                "[USER:PASSWORD@]HOST[:PORT]"
            )
        return cls(parts.scheme, parts.netloc, unquote(username), unquote(password))

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.address}"

    @property
    def for_client_go(self) -> str:
        """The whole URL, in the one spelling that client-go's stricter parser takes."""
        scheme = "socks5" if self.is_socks else self.scheme
        pair = f"{quote(self.username, safe='')}:{quote(self.password, safe='')}@"
        return f"{scheme}://{pair if self.username else ''}{self.address}"

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")

    @property
    def headers(self) -> dict[str, str]:
        if not self.username:
            return {}
        pair = f"{self.username}:{self.password}".encode(errors="surrogateescape")
        return {"Proxy-Authorization": f"Basic {base64.b64encode(pair).decode()}"}
