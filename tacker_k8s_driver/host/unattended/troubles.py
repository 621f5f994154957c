"""What follows from one check of an instance and those before it. All of it is pure."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Self

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.operations.status import ObjectStatus

UNREADABLE = "unreadable"
# The subjects of the troubles that concern no one object.
CLUSTER, PACKAGE, INSTANCE = "the cluster", "the package", "the instance"
FIGHT = "it was repaired three times within an hour"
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


@dataclass(frozen=True)
class Trouble:
    subject: str
    state: str
    detail: str
    since: float
    rounds: int = 1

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
    return [Trouble(s, state, shortened(why), finding.time) for s, state, why in seen]


@dataclass(frozen=True)
class Watch:
    """What the checks remember of an instance. It does not grow with time."""

    troubles: Sequence[Trouble] = ()
    # By object: the rounds in a row that have seen it drifted, and its last repairs.
    drift: Mapping[str, int] = field(default_factory=dict)
    repairs: Mapping[str, Sequence[float]] = field(default_factory=dict)

    @classmethod
    def of(cls, stored: Json) -> Self:
        troubles = [Trouble(**one) for one in stored.get("troubles", ())]
        return cls(troubles, stored.get("drift", {}), stored.get("repairs", {}))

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
            troubles += [one for one in self.troubles if one.state != UNREADABLE]
        troubles.sort(key=lambda one: (one.state != UNREADABLE, one.since, one.subject))
        return troubles[:_MOST_TROUBLES]

    def after(self, finding: Finding, *, was_operated: bool = False) -> "Watch":
        """The check that follows an operation comes early, and so is no full round."""
        drifted = [str(e.ref) for e in finding.objects or () if e.has_drifted]
        before = {} if was_operated else self.drift
        drift = {
            name: min(before.get(name, 0) + 1, _ROUNDS_TO_LAST) for name in drifted
        }

        def remembered(name: str, times: Sequence[float]) -> Sequence[float]:
            """A fight that was given up does not begin again an hour later."""
            if len(times) >= _MOST_REPAIRS and (name in drift or not finding.objects):
                return times
            return [time for time in times if finding.time - time < _HOUR]

        repairs = {name: remembered(name, at) for name, at in self.repairs.items()}
        return Watch(
            self._troubles_after(finding, int(not was_operated)),
            drift,
            {name: times for name, times in repairs.items() if times},
        )

    def why_left(self, entry: ObjectStatus) -> str:
        is_fight = len(self.repairs.get(str(entry.ref), ())) >= _MOST_REPAIRS
        return entry.why_left or (FIGHT if is_fight and entry.has_drifted else "")

    def to_repair(self, finding: Finding) -> list[str]:
        names = (str(e.ref) for e in finding.objects or () if not self.why_left(e))
        due = [name for name in names if self.drift.get(name, 0) >= _ROUNDS_TO_LAST]
        return due[:_MOST_TROUBLES]

    def with_repair(self, names: Sequence[str], time: float) -> "Watch":
        made = {name: [*self.repairs.get(name, ()), time] for name in names}
        return replace(self, repairs={**self.repairs, **made})
