"""Fetches an artifact that is a URL, within a time and a size."""

import time
from urllib.parse import urlsplit

import urllib3

from tacker_k8s_driver.model.problems import DriverError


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
    proxy = urllib.request.getproxies().get(parts.scheme)
    if proxy and not urllib.request.proxy_bypass(parts.hostname or ""):
        return urllib3.ProxyManager(proxy)
    return urllib3.PoolManager()


def download(url: str, timeout: float, max_size: int) -> bytes:
    """Return the body, cut soon after ``max_size`` bytes."""
    if not url.lower().startswith(("http://", "https://")):
        raise DriverError("only http and https URLs are fetched")
    give_up_at = time.monotonic() + timeout
    too_slow = DriverError(f"the download took over {timeout:g} s (fetch_timeout)")
    redirects = urllib3.Retry(None, connect=False, read=False, other=0, redirect=5)
    body = bytearray()
    try:
        with (
            _pool_for(url) as pool,
            pool.request(
                "GET", url, timeout=timeout, retries=redirects, preload_content=False
            ) as response,
        ):
            if response.status != 200:
                raise DriverError(f"the download failed with HTTP {response.status}")
            while len(body) <= max_size and (chunk := response.read1(1 << 16)):
                if time.monotonic() > give_up_at:
                    raise too_slow
                body += chunk
    except urllib3.exceptions.ReadTimeoutError:
        raise too_slow from None
    except (urllib3.exceptions.HTTPError, ValueError) as error:
        # urllib3's own text repeats the URL's query.
        cause = error.__cause__ or type(error).__name__
        raise DriverError(f"the download failed: {cause}") from None
    return bytes(body)
