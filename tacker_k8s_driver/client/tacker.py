"""Requests to Tacker's REST API, with OpenStack's usual credentials."""

import contextlib
import getpass
import logging
import time
import warnings
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import parse_qs, urlsplit

import requests
from keystoneauth1 import exceptions as keystone

from tacker_k8s_driver.client import login
from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.problems import DriverError

SERVICE_TYPE = "nfv-orchestration"
_MARKER = "nextpage_opaque_marker"
_SECONDS_TO_CONNECT, _SECONDS_TO_ANSWER = 10, 120
_V2 = "/vnflcm/v2/"
# A v2 conductor holds an instance's lock for a moment after its operation has ended.
_SECONDS_TO_UNLOCK = 3
_NEXT_STEPS = {
    401: "check the credentials, or get a new token",
    403: "ask for a role that Tacker's policy allows this",
}


class Unreachable(DriverError):
    """No answer, or one from a proxy whose Tacker is down."""


class Refused(DriverError):
    def __init__(self, status: int, cause: str) -> None:
        hint = f"; {_NEXT_STEPS[status]}" if status in _NEXT_STEPS else ""
        super().__init__(f"Tacker answered {status}: {cause}{hint}")
        self.status = status


def _cause(response: requests.Response) -> str:
    """Tacker has three forms of error, and Keystone's middleware a fourth."""
    with contextlib.suppress(ValueError, AttributeError):
        body = response.json()
        for text in (body.get("detail"), *(dig(v, "message") for v in body.values())):
            if text:
                return str(text).rstrip(".")
    return str(response.reason)


def _innermost(error: BaseException) -> str:
    """The outer messages repeat the URL, and Python's names for its objects."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(getattr(error, "strerror", None) or error)


def _keystones_answer(status: int) -> DriverError:
    if status >= 500 or status in (408, 429):
        return Unreachable(f"cannot reach Keystone: HTTP {status}; try again later")
    if status in (400, 401, 403):
        reason = f"Keystone refused the login (HTTP {status}); {_NEXT_STEPS[401]}"
        return DriverError(reason)
    return DriverError(f"Keystone answered HTTP {status}; check OS_AUTH_URL")


@contextlib.contextmanager
def _explained(peer: str, setting: str) -> Iterator[None]:
    try:
        yield
    except keystone.SSLError as error:
        reason = f"{_innermost(error)}; check OS_CACERT"
        raise DriverError(f"cannot trust {peer}: {reason}") from None
    except (
        keystone.ConnectionError,
        keystone.DiscoveryFailure,
        requests.RequestException,
    ) as error:
        reason = f"{_innermost(error)}; check that it runs, and {setting}"
        raise Unreachable(f"cannot reach {peer}: {reason}") from None
    except keystone.CatalogException:
        raise DriverError(
            f"Keystone's catalog has no {SERVICE_TYPE} endpoint for this login; "
            "check the project, OS_REGION_NAME and OS_INTERFACE"
        ) from None
    except keystone.HttpError as error:  # Tacker's answers raise nothing here
        raise _keystones_answer(error.http_status) from None
    except keystone.ClientException as error:
        reason = f"{str(error).rstrip('.')}; check OS_AUTH_URL and the credentials"
        raise DriverError(f"cannot log in to Keystone: {reason}") from None


class Tacker:
    """It may be used from several threads."""

    def __init__(self, cloud: str | None) -> None:
        # Each failure is told once, in the command's own line.
        logging.getLogger("keystoneauth").addHandler(logging.NullHandler())
        warnings.simplefilter("ignore")
        region = login.region(cloud)
        self._session = region.get_session()
        self._session.timeout = self._session.timeout or (
            _SECONDS_TO_CONNECT,
            _SECONDS_TO_ANSWER,
        )
        with _explained("Keystone", "OS_AUTH_URL"):
            login.authenticate(self._session)
            url = region.get_endpoint(SERVICE_TYPE) or self._session.get_endpoint(
                service_type=SERVICE_TYPE,
                interface=region.get_interface(SERVICE_TYPE),
                region_name=region.get_region_name(SERVICE_TYPE) or None,
            )
        if not url or urlsplit(url).scheme not in ("http", "https"):
            raise DriverError(
                f"no http:// or https:// URL for Tacker; {login.HOW_TO_LOG_IN}"
            )
        self._url = url.rstrip("/")
        self._name = f"Tacker at {urlsplit(url).netloc.rpartition('@')[2]}"

    @property
    def user(self) -> str:
        """The login's name, or without Keystone that on this machine."""
        token = getattr(self._session.auth, "auth_ref", None)
        with contextlib.suppress(KeyError, OSError):  # a container's user may have none
            return str(getattr(token, "username", None) or getpass.getuser())
        return ""

    def send(self, method: str, path: str, **options: Any) -> requests.Response:
        if not path.startswith(_V2):
            return self._send(method, path, **options)
        end = time.monotonic() + _SECONDS_TO_UNLOCK
        while True:
            try:
                return self._send(method, path, headers={"Version": "2.0.0"}, **options)
            except Refused as refusal:
                if refusal.status != 409 or time.monotonic() > end:
                    raise
            time.sleep(0.1)

    def _send(self, method: str, path: str, **options: Any) -> requests.Response:
        with _explained(self._name, "its endpoint"):
            response: requests.Response = self._session.request(
                self._url + path, method, raise_exc=False, log=False, **options
            )
        if response.status_code in (502, 503, 504):
            cause = f"HTTP {response.status_code}, {_cause(response)}"
            raise Unreachable(f"cannot reach {self._name}: {cause}; try again later")
        if response.status_code >= 400:
            raise Refused(response.status_code, _cause(response))
        return response

    def _parsed(self, response: requests.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            reason = "its answer is not JSON; check its endpoint"
            raise DriverError(f"this is no {self._name}: {reason}") from None

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        return dict(self._parsed(self.send(method, path, json=body)))

    def find(self, path: str) -> Json | None:
        try:
            return self.call("GET", path)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None

    def pages(self, path: str, **query: str) -> Iterator[Json]:
        """Yield every item. Tacker's link to the next page has lost the filter."""
        while True:
            response = self.send("GET", path, params=query)
            yield from self._parsed(response)
            link = response.links.get("next", {}).get("url", "")
            if not (markers := parse_qs(urlsplit(link).query).get(_MARKER)):
                return
            query[_MARKER] = markers[0]

    def pages_of_both(self, collection: str, **query: str) -> Iterator[Json]:
        """Yield the items of v1, and then those of v2 unless policy hides them."""
        yield from self.pages(f"/vnflcm/v1/{collection}", **query)
        # A list of v2 leaves out most fields by default.
        fields = {} if "fields" in query else {"all_fields": ""}
        try:
            yield from self.pages(f"{_V2}{collection}", **query, **fields)
        except Refused as refusal:
            if refusal.status not in (403, 404):
                raise

    def download(self, path: str, target: IO[bytes]) -> None:
        response = self.send(
            "GET", path, stream=True, headers={"Accept": "application/zip"}
        )
        with _explained(self._name, "its endpoint"), response:
            target.writelines(response.iter_content(1 << 20))
