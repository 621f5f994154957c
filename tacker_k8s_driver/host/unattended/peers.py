"""Finds a stock conductor on the v2 queue, which would take its share of our work."""

from typing import Any

import oslo_messaging
from tacker.common import rpc
from tacker.sol_refactored.conductor.conductor_rpc_v2 import VnfLcmRpcApiV2

# A method that only our endpoint has. The stock one logs its name as an error.
QUESTION = "is_tacker_k8s_conductor"
_SECONDS_TO_ANSWER = 10
# The queue deals its messages in turn, and others may come between ours.
_TURNS = 3


def has_stock_conductor(context: Any) -> bool:
    """Ask until each of our conductors has answered a few times."""
    client = rpc.get_client(VnfLcmRpcApiV2.target).prepare(timeout=_SECONDS_TO_ANSWER)
    answers: list[str] = []
    while len(answers) < _TURNS * (len(set(answers)) + 1):
        try:
            answers.append(client.call(context, QUESTION))
        except oslo_messaging.RemoteError as error:
            if error.exc_type not in ("NoSuchMethod", "UnsupportedVersion"):
                raise
            return True
    return False
