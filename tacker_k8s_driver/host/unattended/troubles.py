"""What follows from one check of an instance and those before it. All of it is pure."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Self

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.operations.status import ObjectStatus
from tacker_k8s_driver.rules.drift import NO_RECORD

UNREADABLE = "unreadable"
# The subjects of the troubles that concern no one object.
CLUSTER, PACKAGE, INSTANCE = "the cluster", "the package", "the instance"
OPERATION, RECORD = "its last operation", "its record"
_OF_THE_WHOLE = (CLUSTER, PACKAGE, INSTANCE, OPERATION, RECORD)
REPAIRED_TOO_OFTEN = "it was repaired three times within an hour"
# What one check sees may be a rollout, or somebody at work.
_ROUNDS_TO_LAST = 2
_MOST_REPAIRS, _HOUR = 3, 3600
# The loss of a whole namespace must not raise a thousand alarms.
_MOST_TROUBLES = 100
_LONGEST_DETAIL = 300


@dataclass(frozen=True)
class Finding:
    """What one check has seen. Times are in seconds since the epoch."""

    time: float
    # None if the cluster was not read.
    objects: Sequence[ObjectStatus] | None
    # By subject, why it cannot be read.
    errors: Mapping[str, str] = field(default_factory=dict)
    name: str = ""
    repairs_drift: bool = False
    # Either keeps every automatic repair away.
    is_blocked: bool = False
    lacks_record: bool = False


@dataclass(frozen=True)
class Trouble:
    subject: str
    state: str
    detail: str
    since: float
    rounds: int = 1

    @property
    def is_of_object(self) -> bool:
        return self.subject not in _OF_THE_WHOLE

    @property
    def is_lasting(self) -> bool:
        return self.rounds >= _ROUNDS_TO_LAST


def shortened(detail: str) -> str:
    return (
        detail if len(detail) <= _LONGEST_DETAIL else f"{detail[:_LONGEST_DETAIL]}..."
    )


def _seen(finding: Finding) -> list[Trouble]:
    unwell = [entry for entry in finding.objects or () if entry.state != "ready"]
    seen = [
        *((subject, UNREADABLE, why) for subject, why in finding.errors.items()),
        *((str(entry.ref), entry.state, entry.description) for entry in unwell),
    ]
    if finding.is_blocked:
        seen.append(
            (OPERATION, "FAILED_TEMP", f"{OPERATION} has failed, and blocks it")
        )
    if finding.lacks_record and finding.repairs_drift:
        seen.append((RECORD, "missing", NO_RECORD))
    return [Trouble(s, state, shortened(why), finding.time) for s, state, why in seen]


@dataclass(frozen=True)
class CheckHistory:
    """What the checks remember of an instance. It does not grow with time."""

    troubles: Sequence[Trouble] = ()
    # By object: the rounds in a row that have seen it drifted, and its last repairs.
    drift: Mapping[str, int] = field(default_factory=dict)
    repairs: Mapping[str, Sequence[float]] = field(default_factory=dict)
    # By object, why its last repair has failed.
    failures: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, stored: Json) -> Self:
        troubles = [Trouble(**one) for one in stored.get("troubles", ())]
        return replace(cls(**stored), troubles=troubles)

    def to_stored(self) -> Json:
        return asdict(self)

    def _troubles_after(self, finding: Finding, step: int) -> list[Trouble]:
        known = {(one.subject, one.state): one for one in self.troubles}
        troubles = [
            replace(
                one, since=old.since, rounds=min(old.rounds + step, _ROUNDS_TO_LAST)
            )
            if (old := known.get((one.subject, one.state)))
            else one
            for one in _seen(finding)
        ]
        if finding.objects is None:  # nothing says that theirs have ended
            troubles += [one for one in self.troubles if one.is_of_object]
        troubles.sort(key=lambda one: (one.is_of_object, one.since, one.subject))
        return troubles[:_MOST_TROUBLES]

    def after(self, finding: Finding, *, was_operated: bool = False) -> "CheckHistory":
        """The check that follows an operation comes early, and so is no full round."""
        drifted = [str(e.ref) for e in finding.objects or () if e.has_drifted]
        before = {} if was_operated else self.drift
        drift = {
            name: min(before.get(name, 0) + 1, _ROUNDS_TO_LAST) for name in drifted
        }

        def remembered(name: str, times: Sequence[float]) -> Sequence[float]:
            """Repairs that were given up do not begin again an hour later."""
            if len(times) >= _MOST_REPAIRS and (name in drift or not finding.objects):
                return times
            return [time for time in times if finding.time - time < _HOUR]

        repairs = {name: remembered(name, at) for name, at in self.repairs.items()}
        return CheckHistory(
            self._troubles_after(finding, int(not was_operated)),
            drift,
            {name: times for name, times in repairs.items() if times},
            {name: why for name, why in self.failures.items() if repairs.get(name)},
        )

    def why_left(self, entry: ObjectStatus) -> str:
        if not entry.has_drifted:
            return ""
        if entry.why_left:
            return entry.why_left
        name = str(entry.ref)
        if len(self.repairs.get(name, ())) < _MOST_REPAIRS:
            return ""
        if failure := self.failures.get(name):
            return f"three repairs were tried, and the last said: {failure}"
        return REPAIRED_TOO_OFTEN

    def to_repair(self, finding: Finding) -> list[str]:
        """One that has failed waits for the others, which it would make fail too."""
        if finding.is_blocked or not finding.repairs_drift:
            return []
        names = (str(e.ref) for e in finding.objects or () if not self.why_left(e))
        due = [name for name in names if self.drift.get(name, 0) >= _ROUNDS_TO_LAST]
        return ([name for name in due if name not in self.failures] or due)[
            :_MOST_TROUBLES
        ]

    def without_drift_of(self, names: Sequence[str]) -> "CheckHistory":
        """A check that saw them before their repair must not bring on another."""
        return replace(
            self, drift={k: v for k, v in self.drift.items() if k not in names}
        )

    def after_repair(
        self, names: Sequence[str], time: float, error: str
    ) -> "CheckHistory":
        """A failure counts against the objects that it names, or else against all."""
        lines = error.splitlines()
        blamed = {name: line for name in names for line in lines if f"{name}: " in line}
        if lines and not blamed:
            blamed = dict.fromkeys(names, lines[-1])
        made = {name: [*self.repairs.get(name, ()), time] for name in blamed or names}
        failures = {k: v for k, v in self.failures.items() if k not in names}
        failures |= {name: shortened(line) for name, line in blamed.items()}
        return replace(self, repairs={**self.repairs, **made}, failures=failures)
