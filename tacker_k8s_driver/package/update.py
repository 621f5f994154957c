"""The update that a heal request may carry, and requests that only look like one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.package.checks import Checks, likely_meant
from tacker_k8s_driver.package.edits import Edits
from tacker_k8s_driver.package.request import flag, is_true_or_false

KEY = "update"
_KEYS = (
    "vnfdId",
    "params",
    "edits",
    "revision",
    "if_revision",
    "on_failure",
    "replace",
    "run_tests",
    "only",
    "soak",
)
_HEAL_KEYS = ("vnfcInstanceId", "cause", "additionalParams")
# In a heal, a key that is spelt like one of these shows that an update was meant.
_SIGNS = (KEY, "upgrade", "vnfdId", "vnfd_id", "revision", "on_failure", "customize")
_FORM = '{"additionalParams": {"update": {"vnfdId": ..., "params": {...}}}}'
# Tacker has no field for how a failed update ended, so clients read these words.
REFUSED = "the update was refused, and nothing was changed"
RESTORED = "was restored"
MOVED = "another update came first"


def is_as_before(detail: str) -> bool:
    """Say whether a failed update's error says that the old revision is in place."""
    outcome = detail.partition("\n")[0]
    restored = re.search(rf"the previous revision, \d+, {RESTORED}", outcome)
    return REFUSED in outcome or bool(restored)


def _is_number_from_one(value: Any) -> bool:
    return bool(re.fullmatch("[1-9][0-9]{0,8}", str(value)))


def _is_list_of_texts(value: Any) -> bool:
    return isinstance(value, list) and {type(item) for item in value} == {str}


def _seems_an_update(key: str, value: Any) -> bool:
    """A management driver's keys are unknown too, and must pass."""
    inner = value if isinstance(value, dict) else {}
    if key in ("params", "edits") or inner.keys() & {KEY, "vnfdId"}:
        return True
    return bool(likely_meant(key, _SIGNS))


@dataclass(frozen=True)
class Update:
    """With no field set, it is a repair."""

    vnfd_id: str | None = None
    # A JSON merge patch over the instance's additionalParams.
    params: Json = field(default_factory=dict)
    revision: int | None = None
    restores: bool = True
    replaces: bool = False
    # Why it must be refused. The other fields then hold what could be read.
    problems: Sequence[Problem] = ()
    # They apply after ``params``.
    edits: Edits = field(default_factory=Edits)
    # The revision that its sender saw. It is refused at any other.
    if_revision: int | None = None
    # The objects to which a repair keeps, each as "Kind namespace/name".
    only: Sequence[str] = ()
    # It changes nothing, and fails unless all has been ready for that many seconds.
    soak: int = 0
    runs_tests: bool = False

    @property
    def names_a_change(self) -> bool:
        """Say whether it gives a package or values, and is no repair or way back."""
        return bool(self.vnfd_id or self.params or self.edits)

    @classmethod
    def of_heal(cls, body: Json) -> Self | None:
        """Return None for a plain heal. That stops Pods, so a near miss is refused."""
        params = body.get("additionalParams")
        params = params if isinstance(params, dict) else {}
        unknown = {key: value for key, value in body.items() if key not in _HEAL_KEYS}
        misplaced = [
            k for k, v in unknown.items() if KEY in params or _seems_an_update(k, v)
        ]
        misplaced += [
            f"additionalParams.{key}"
            for key, value in params.items()
            if key != KEY and _seems_an_update(key, value)
        ]
        reason = f"is not known here; an update is written as {_FORM}"
        problems = [Problem(reason, subject=key) for key in misplaced]
        if KEY in params:
            return cls.parse(params[KEY], problems)
        return cls(problems=problems) if problems else None

    @classmethod
    def parse(cls, given: Any, problems: Sequence[Problem] = ()) -> Self:
        """Read ``additionalParams.update``. ``problems`` were found around it."""
        checks, at = Checks(list(problems)), f"additionalParams.{KEY}"
        if not isinstance(given, dict):
            checks.refuse(at, "must be a mapping; {} repairs")
            return cls(problems=checks.problems)

        def checked(key: str, is_valid: Callable[[Any], bool], what: str) -> Any:
            if key not in given or is_valid(given[key]):
                return given.get(key)
            checks.refuse(f"{at}.{key}", f"must be {what}")
            return None

        for key in (key for key in given if key not in _KEYS):
            checks.refuse(
                f"{at}.{key}", f"is not known; the keys are {', '.join(_KEYS)}"
            )
        vnfd_id = checked(
            "vnfdId", lambda v: isinstance(v, str) and bool(v), "a VNFD's id"
        )
        params = checked("params", lambda v: isinstance(v, dict), "a mapping")
        edits = Edits.parse(checks, given.get("edits"), f"{at}.edits")
        revision, if_revision, soak = (
            checked(key, _is_number_from_one, "a number from 1")
            for key in ("revision", "if_revision", "soak")
        )
        on_failure = checked(
            "on_failure", lambda v: v in ("restore", "keep"), "restore or keep"
        )
        replaces, runs_tests = (
            flag(checked(key, is_true_or_false, "true or false"))
            for key in ("replace", "run_tests")
        )
        if revision and (vnfd_id or params or edits):
            reason = "has its own package and values; leave out vnfdId, params, edits"
            checks.refuse(f"{at}.revision", reason)
        only = checked("only", _is_list_of_texts, "a list of objects' names")
        for key, value in (("only", only), ("soak", soak)):
            if value and len(given) > 1:
                checks.refuse(f"{at}.{key}", "stands alone; leave out the other keys")
        return cls(
            vnfd_id,
            params or {},
            revision and int(revision),
            on_failure != "keep",
            replaces,
            checks.problems,
            edits,
            if_revision and int(if_revision),
            only or (),
            int(soak or 0),
            runs_tests,
        )
