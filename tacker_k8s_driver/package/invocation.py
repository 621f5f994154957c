"""What a request says of itself: who sent it, and why.

Tacker stores no user with an operation, and on the v2 API keeps no key outside
``additionalParams``. The op-occ stores this, so the format may only grow.
"""

from collections.abc import Mapping
from typing import Any, Self

from tacker_k8s_driver.model.fields import Json, View, number, text

KEY = "tacker-k8s-driver/invocation"
# Tacker has no field for how an operation failed, so clients read these words.
UNREACHABLE = "the cluster cannot be reached, so this try did not begin"


class Invocation(View):
    user = text("user")
    message = text("message")
    # The fleet whose rollout sent it, and which may settle it if it fails.
    fleet = text("fleet")
    # The seconds within which the cluster must first answer. 0 sets no such limit.
    connect_timeout = number("connect_timeout")

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> Self:
        return cls(params.get(KEY))

    def added_to(self, request: Json) -> Json:
        given = {key: value for key, value in self.raw.items() if value}
        params = request.get("additionalParams") or {}
        return request | {"additionalParams": params | {KEY: given}}
