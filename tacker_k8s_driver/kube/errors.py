"""A request that failed: the server's own words, and the facts in them."""

import re
from collections.abc import Callable
from enum import Enum
from typing import Self

from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.rules import echoes

_CURED_BY_TIME = {408, 429, 500, 502, 503, 504}
NO_ANSWER = 0
# For a fault that is no reply and that asking again cannot cure.
UNUSABLE = -1


class Cause(Enum):
    """Refusals that a Status has no field for, by the server's fixed wording."""

    MISSING_RIGHT = r'cannot (\w+) resource "([^"]+)" in API group "([^"]*)"'
    SILENT_WEBHOOK = r"failed calling webhook"
    NO_DRY_RUN = r"does not support dry run"
    WEBHOOK_OR_POLICY = r'^admission webhook ".*?" |ValidatingAdmissionPolicy'
    # It ends once a controller has caught up with an earlier object.
    TOO_SOON = (
        r'serviceaccount "[^"]+" not found|status unknown for quota'
        r"|no PriorityClass with|Operation cannot be fulfilled on resourcequotas"
        r"|404 page not found|could not find the requested resource"
    )
    QUOTA = r"exceeded quota"
    IMMUTABLE = (
        r"is immutable|may not (be )?change|cannot change|updates to .* forbidden"
    )
    VERSION_AHEAD = r"Too large resource version"
    ALREADY_BOUND = r'already assigned to node "([^"]*)"'


class ApiError(DriverError):
    """``clean`` masks the message, once its facts have been read."""

    def __init__(
        self,
        status: int,
        message: str,
        reason: str = "",
        retry_after: float = 0,
        clean: Callable[[str], str] = str,
    ) -> None:
        self.status, self.reason, self.retry_after = status, reason, retry_after
        message = echoes.removed(message)
        found = ((cause, re.search(cause.value, message)) for cause in Cause)
        self.causes = {cause: match.groups() for cause, match in found if match}
        if right := self.causes.get(Cause.MISSING_RIGHT):
            resource = f"{right[1]}.{right[2]}".rstrip(".")
            message += f"; grant the verb {right[0]} on {resource}"
        elif status == 401:
            message += "; the credentials were refused, and may have expired"
        elif status in _CURED_BY_TIME:
            message = f"HTTP {status}: {message}"
        super().__init__(clean(message))

    def after_trying_until(self, deadline: object) -> Self:
        self.problems = [Problem(f"{self}; tried until {deadline} ran out")]
        return self

    @property
    def transient(self) -> bool:
        return self.status == NO_ANSWER or self.status in _CURED_BY_TIME

    @property
    def lacks_right(self) -> bool:
        return self.status == 403 and Cause.MISSING_RIGHT in self.causes
