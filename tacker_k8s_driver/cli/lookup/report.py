"""The lines of status --all, as a table, as JSON, and as Prometheus metrics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from tacker_k8s_driver.cli import output
from tacker_k8s_driver.cli.lookup import last_check
from tacker_k8s_driver.cli.lookup.vnf import Summary
from tacker_k8s_driver.model.check_result import CheckResult, stamp
from tacker_k8s_driver.operations.status import ObjectStatus

_HEADER = ("NAME", "VIM", "NAMESPACE", "VERSION", "REVISION", "READY", "DRIFTED")


@dataclass(frozen=True)
class Line:
    summary: Summary
    # None where the cluster was not read.
    total: int | None = None
    ready: int | None = None
    drifted: int | None = None
    error: str = ""
    # The conductor's check, if the line comes from that.
    check: CheckResult | None = None

    @classmethod
    def of_objects(
        cls, summary: Summary, objects: Sequence[ObjectStatus], error: str
    ) -> Self:
        ready = sum(entry.is_ready for entry in objects)
        drifted = sum(entry.has_drifted for entry in objects)
        return cls(summary, len(objects), ready, drifted, error)

    @classmethod
    def of_last_check(cls, summary: Summary) -> Self:
        if not (check := summary.last_check):
            return cls(
                summary, error=last_check.NOT_CHECKED if summary.revision else ""
            )
        if not check.is_read:
            return cls(summary, error=last_check.warning(check), check=check)
        counts = check.total, check.ready, check.drifted
        return cls(summary, *counts, last_check.warning(check), check)

    @property
    def needs_attention(self) -> bool:
        is_unwell = self.drifted or self.ready != self.total
        return bool(is_unwell or self.error or self.summary.operation)


def print_table(lines: Sequence[Line]) -> None:
    has_v2 = any(line.summary.api == "v2" for line in lines)
    has_checks = any(line.check for line in lines)

    def cells(line: Line) -> list[str]:
        one, is_read = line.summary, line.total is not None
        known = (one.name, one.vim, one.namespace, one.version, one.revision)
        return [
            *(str(cell or "-") for cell in known),
            f"{line.ready}/{line.total}" if is_read else "-",
            str(line.drifted) if is_read else "-",
            *[one.api] * has_v2,
            *[last_check.age(line.check) if line.check else "-"] * has_checks,
            " ".join(one.operation or "-"),
            line.error or ("" if one.revision else "not instantiated"),
        ]

    header = (*_HEADER, *["API"] * has_v2, *["CHECKED"] * has_checks)
    output.print_table((*header, "OPERATION", "DETAIL"), list(map(cells, lines)))


def print_json(lines: Sequence[Line]) -> None:
    def as_json(line: Line) -> dict[str, object]:
        summary = line.summary
        operation = summary.operation and dict(
            zip(("type", "state"), summary.operation, strict=True)
        )
        return {
            "id": summary.id,
            "name": summary.name,
            "api": summary.api,
            "vim": summary.vim or None,
            "namespace": summary.namespace or None,
            "version": summary.version,
            "revision": summary.revision,
            "objects": line.total,
            "ready": line.ready,
            "drifted": line.drifted,
            "operation": operation,
            "error": line.error or None,
            "checked": stamp(line.check.checked) if line.check else None,
            "needsAttention": line.needs_attention,
        }

    output.print_json(list(map(as_json, lines)))


_GAUGES: dict[str, tuple[str, Callable[[Line], int | None]]] = {
    "needs_attention": (
        "1 if anything below is amiss",
        lambda line: line.needs_attention,
    ),
    "unreadable": (
        "1 if its cluster or package cannot be read",
        lambda line: bool(line.error),
    ),
    "unfinished_operation": (
        "1 while an operation runs or has failed",
        lambda line: bool(line.summary.operation),
    ),
    "revision": ("The present revision", lambda line: line.summary.revision),
    "objects": ("Objects that it should have", lambda line: line.total),
    "objects_ready": ("Objects that are ready", lambda line: line.ready),
    "objects_drifted": (
        "Objects that differ from the package",
        lambda line: line.drifted,
    ),
}


def print_metrics(lines: Sequence[Line]) -> None:
    import prometheus_client  # no other output pays for it

    registry = prometheus_client.CollectorRegistry()

    def gauge(name: str, text: str, *labels: str) -> prometheus_client.Gauge:
        name, labels = f"tacker_k8s_instance_{name}", ("id", "name", *labels)
        return prometheus_client.Gauge(name, text, labels, registry=registry)

    # A new version must not begin new series for all the others.
    info = gauge(
        "info", "Where it runs, and at which version", "vim", "namespace", "version"
    )
    for one in (line.summary for line in lines):
        labels = (one.id, one.name, one.vim, one.namespace, one.version)
        info.labels(*map(output.printable, labels)).set(1)
    for name, (text, measure) in _GAUGES.items():
        metric = gauge(name, text)
        for line in lines:
            if (value := measure(line)) is not None:
                shown_name = output.printable(line.summary.name)
                metric.labels(line.summary.id, shown_name).set(value)
    print(prometheus_client.generate_latest(registry).decode(), end="")
