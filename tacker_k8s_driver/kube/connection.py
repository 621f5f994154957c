"""One operation's requests to one API server: timeouts, retries and errors."""

import contextlib
import http.client
import json
import ssl
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

import urllib3

from tacker_k8s_driver.deadline import Deadline, pauses
from tacker_k8s_driver.kube.access import Access, Credentials
from tacker_k8s_driver.kube.errors import NO_ANSWER, UNUSABLE, ApiError
from tacker_k8s_driver.kube.transport import Transport
from tacker_k8s_driver.kube.workers import NoWorkers, Workers
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.parts import Explained
from tacker_k8s_driver.rules.redaction import Redactor
from tacker_k8s_driver.settings import Settings

JSON = "application/json"
# Also the field manager that the server records.
USER_AGENT = "tacker-k8s-driver"
_SHORTEST_TIMEOUT = 2.0
_USUAL_WATCHES = 2
# An OIDC token is renewed, and a server that has just started may refuse a good one.
_TRIES_WHEN_UNAUTHORIZED = 3

# Takes headers and a timeout, and sends one request.
Send = Callable[[dict[str, str], float], urllib3.BaseHTTPResponse]
ShouldRetry = Callable[[ApiError], bool]


def if_transient(error: ApiError) -> bool:
    return error.transient


class Connection:
    """``in_turn`` saves the processor the threads and all handshakes but one."""

    def __init__(
        self,
        access: Access,
        deadline: Deadline,
        settings: Settings,
        *,
        in_turn: bool = False,
    ) -> None:
        self.access, self.deadline = access, deadline
        self.url = access.url.rstrip("/")
        self.redactor = Redactor()
        self.transport = Transport(access, settings.max_concurrency)
        self.credentials = Credentials(access, self.transport, self.redactor)
        workers = NoWorkers if in_turn else Workers
        self.workers = workers(settings.max_concurrency, deadline)
        self.closed = threading.Event()
        self._request_timeout = settings.request_timeout
        self._concurrency, self._in_turn = settings.max_concurrency, in_turn

    def close(self) -> None:
        self.closed.set()
        self.workers.close()
        self.transport.cut()

    def expect_requests(self, count: int) -> None:
        """Get ready for that many requests, and for the usual watches beside them."""
        if not self._in_turn:
            busy = min(count, self._concurrency)
            self.transport.connect_ahead(self.url, busy + _USUAL_WATCHES)

    def sender(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: Any = None,
        **extra_headers: str,
    ) -> Send:
        given = {
            key: value for key, value in (query or {}).items() if value is not None
        }
        url = f"{self.url}{path}?{urlencode(given)}".rstrip("?")
        data = None if body is None else json.dumps(body)
        return lambda headers, timeout: self.transport.urlopen(
            method,
            url,
            body=data,
            headers=headers | extra_headers,
            timeout=timeout,
            redirect=False,
            preload_content=False,
        )

    def call(
        self, send: Send, about: Json | None = None, retry: ShouldRetry = if_transient
    ) -> Json:
        """Send until there is a reply or a final error, or the deadline has passed."""
        return self.workers.run(lambda: self._keep_trying(send, about, retry))

    def authorization(self) -> str | None:
        """Return the Authorization header as it would be sent now."""

        def fetch() -> str | None:
            with self.translated_errors():
                return self.credentials.header(self._request_timeout).get(
                    "Authorization"
                )

        return self.workers.run(fetch)

    def _keep_trying(self, send: Send, about: Json | None, retry: ShouldRetry) -> Json:
        backoff, unauthorized = pauses(), 0
        while True:
            self.deadline.check_lease()
            try:
                with self.translated_errors(about):
                    reply = json.loads(self.open(send, about).data)
                if isinstance(reply, dict):
                    return reply
                raise ApiError(UNUSABLE, f"{self.url} is no Kubernetes API server")
            except ApiError as error:
                unauthorized += error.status == 401
                renewed = (
                    error.status == 401 and unauthorized < _TRIES_WHEN_UNAUTHORIZED
                )
                if not (renewed or retry(error)):
                    raise
                if not self.deadline.remaining:
                    raise error.after_trying_until(self.deadline) from None
                pause = max(next(backoff), error.retry_after)
                if self.closed.wait(min(pause, self.deadline.remaining)):
                    raise

    def open(self, send: Send, about: Json | None = None) -> urllib3.BaseHTTPResponse:
        """Send once, and return the response unread if it is a success."""
        remaining = max(self.deadline.remaining, _SHORTEST_TIMEOUT)
        timeout = min(self._request_timeout, remaining)
        proof = self.credentials.header(timeout)
        headers = {"Accept": JSON, "Content-Type": JSON, "User-Agent": USER_AGENT}
        response = send(headers | proof, timeout)
        if response.status < 300:
            return response
        if response.status == 401:
            self.credentials.refused(proof)
        retry_after = response.headers.get("Retry-After", "")
        raise self._refusal(response.status, response.data, retry_after, about)

    def _refusal(
        self, status: int, body: bytes | None, retry_after: str, about: Json | None
    ) -> ApiError:
        text = (body or b"").decode(errors="replace")
        refusal = Explained(None)
        with contextlib.suppress(ValueError):
            refusal = Explained(json.loads(text))
        return ApiError(
            status,
            refusal.message or text or str(http.client.responses.get(status)),
            refusal.reason,
            float(retry_after) if retry_after.isdecimal() else 0,
            lambda message: self.redactor.clean_message(message, about),
        )

    @contextlib.contextmanager
    def translated_errors(self, about: Json | None = None) -> Iterator[None]:
        """Turn network faults into ApiError, with no chain for Tacker to log."""
        try:
            yield
        except (
            urllib3.exceptions.HTTPError,
            http.client.HTTPException,
            OSError,
        ) as error:
            said = str(error.__cause__ or error)
            text = self.redactor.clean(said, about)
            # The client passes a TLS fault on as text alone.
            final = "CERTIFICATE_VERIFY_FAILED" in said or isinstance(
                error, ssl.CertificateError | urllib3.exceptions.LocationValueError
            )
            status = UNUSABLE if final else NO_ANSWER
            raise ApiError(status, f"no answer from {self.url}: {text}") from None
        except (json.JSONDecodeError, UnicodeDecodeError):
            raise ApiError(
                NO_ANSWER, f"the reply from {self.url} is not JSON"
            ) from None
