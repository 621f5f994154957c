"""Fetches an artifact that is a URL, within a time and a size."""

import contextlib
import time
from collections.abc import Iterator
from urllib.parse import urljoin, urlsplit

import urllib3

from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.model.proxy import Proxy

# As many as urllib follows for Tacker.
_MOST_REDIRECTS = 10


def is_url(path: str) -> bool:
    return "://" in path or path.startswith("file:")


def displayed(path: str) -> str:
    """Return a path, or a URL without the parts that may hold credentials."""
    if not is_url(path):
        return path
    scheme, slashes, rest = path.partition("://")
    host, slash, tail = rest.partition("/")
    return f"{scheme}{slashes}{host.rpartition('@')[2]}{slash}{tail}".partition("?")[0]


def _pool_for(url: str) -> urllib3.PoolManager:
    """Honour the proxy variables, as Tacker does when it onboards the same URL."""
    import urllib.request

    parts = urlsplit(url)
    variable = urllib.request.getproxies().get(parts.scheme)
    # no_proxy may name a host with its port.
    if not variable or urllib.request.proxy_bypass(parts.netloc.rpartition("@")[2]):
        return urllib3.PoolManager()
    proxy = Proxy.parse(variable)
    return urllib3.ProxyManager(proxy.url, proxy_headers=proxy.headers)


@contextlib.contextmanager
def _response(url: str, give_up_at: float) -> Iterator[urllib3.BaseHTTPResponse]:
    """Follow redirects here, since each URL has its own choice of proxy."""
    for _ in range(_MOST_REDIRECTS + 1):
        if not url.lower().startswith(("http://", "https://")):
            raise DriverError("the download failed: only http and https are fetched")
        if (remaining := give_up_at - time.monotonic()) <= 0:
            raise TimeoutError
        with (
            _pool_for(url) as pool,
            pool.request(
                "GET",
                url,
                timeout=remaining,
                retries=False,
                redirect=False,
                preload_content=False,
                # Tacker hashes the bytes as they come, even with a Content-Encoding.
                decode_content=False,
            ) as response,
        ):
            if not (location := response.get_redirect_location()):
                yield response
                return
        url = urljoin(url, location)
    raise DriverError(f"the download failed: over {_MOST_REDIRECTS} redirects")


def download(url: str, timeout: float, max_size: int) -> bytes:
    """Return the body, cut soon after ``max_size`` bytes."""
    give_up_at = time.monotonic() + timeout
    body = bytearray()
    try:
        with _response(url, give_up_at) as response:
            if response.status != 200:
                raise DriverError(f"the download failed with HTTP {response.status}")
            while len(body) <= max_size and (chunk := response.read1(1 << 16)):
                if time.monotonic() > give_up_at:
                    raise TimeoutError
                body += chunk
    except (TimeoutError, urllib3.exceptions.ReadTimeoutError):
        reason = f"the download took over {timeout:g} s (fetch_timeout)"
        raise DriverError(reason) from None
    except (urllib3.exceptions.HTTPError, ValueError) as error:
        # urllib3's own text repeats the URL's query.
        cause = error.__cause__ or type(error).__name__
        raise DriverError(f"the download failed: {cause}") from None
    return bytes(body)
