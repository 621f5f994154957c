"""The words for how an operation failed, where neither API has a field for it."""

from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.operations.result import Outcome, Result
from tacker_k8s_driver.operations.update import UpdateResult
from tacker_k8s_driver.package.update import REFUSED, RESTORED

NO_CONNECTIVITY = (
    "change_ext_conn is not supported for a CNF, whose connectivity its manifests "
    "define; nothing was changed"
)


def _first_line(result: Result, number: int) -> str:
    previous = f"the previous revision, {number},"
    if result.outcome is Outcome.REFUSED:
        return REFUSED
    if result.outcome is Outcome.RESTORED:
        left = ", ".join(map(str, result.left))
        but = f", but for what cannot be changed back: {left}" if left else ""
        return f"{previous} {RESTORED}{but}"
    if isinstance(result, UpdateResult) and result.restore_problems:
        return f"{previous} could not be restored: {result.restore_problems[0]}"
    if isinstance(result, UpdateResult) and result.was_refused:
        return (
            "this try was refused, and what an earlier one changed stays; "
            "retry, or mark it failed and repair"
        )
    return "what was changed stays; retry, or mark it failed and update again"


def failure_of_update(result: Result, number: int) -> DriverError:
    """``number`` is the revision that the instance was at."""
    return DriverError(Problem(_first_line(result, number)), *result.problems)
