"""The proxy that kubectl takes from the environment, where a cluster names none.

urllib's reading of the same variables differs: it prefers the lower-case names,
knows no address ranges, and sends loopback through the proxy.
"""

import ipaddress
import os
from urllib.parse import urlsplit


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name) or ""


def _network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None


def _exempts(entry: str, host: str, port: int) -> bool:
    """Say whether one entry of NO_PROXY covers a host."""
    if entry == "*":
        return True
    if not _network(entry):
        entry = entry.removesuffix(f":{port}").strip("[]")
    if address := _network(host):
        network = _network(entry)
        return network is not None and address.network_address in network
    if entry.startswith((".", "*.")):
        return host.endswith(entry.removeprefix("*"))
    return bool(entry) and (host == entry or host.endswith(f".{entry}"))


def proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    host = parts.hostname or ""
    port = parts.port or (443 if parts.scheme == "https" else 80)
    address = _network(host)
    if host == "localhost" or (address and address.is_loopback):
        return None
    entries = _variable("no_proxy").lower().split(",")
    if any(_exempts(entry.strip(), host, port) for entry in entries):
        return None
    return _variable(f"{parts.scheme}_proxy") or None
