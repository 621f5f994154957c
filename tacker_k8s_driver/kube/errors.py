"""A request that failed, in the server's own words."""

import re

from tacker_k8s_driver.model.problems import DriverError

_MISSING_RIGHT = re.compile(r'cannot (\w+) resource "([^"]+)" in API group "([^"]*)"')
_CURED_BY_TIME = {408, 429, 500, 502, 503, 504}
NO_ANSWER = 0
# For a fault that is no reply and that asking again cannot cure.
UNUSABLE = -1


class ApiError(DriverError):
    def __init__(
        self, status: int, message: str, reason: str = "", retry_after: float = 0
    ) -> None:
        self.status, self.reason, self.message = status, reason, message
        self.retry_after = retry_after
        if right := _MISSING_RIGHT.search(message):
            resource = f"{right[2]}.{right[3]}".rstrip(".")
            message += f"; grant the verb {right[1]} on {resource}"
        elif status == 401:
            message += "; the credentials were refused, and may have expired"
        elif status in _CURED_BY_TIME:
            message = f"HTTP {status}: {message}"
        super().__init__(message)

    @property
    def transient(self) -> bool:
        return self.status == NO_ANSWER or self.status in _CURED_BY_TIME

    @property
    def lacks_right(self) -> bool:
        return self.status == 403 and bool(_MISSING_RIGHT.search(self.message))

    @property
    def webhook_is_silent(self) -> bool:
        return "failed calling webhook" in self.message
