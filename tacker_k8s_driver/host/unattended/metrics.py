"""Prometheus metrics of the unattended work."""

import time
from collections.abc import Iterator

import prometheus_client
import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from tacker import context as contexts

from tacker_k8s_driver import conf
from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.instance import LOG
from tacker_k8s_driver.host.tables import CHECKS
from tacker_k8s_driver.host.unattended.troubles import UNREADABLE, CheckHistory

RESUMED = prometheus_client.Counter(
    "tacker_k8s_operations_resumed", "Operations taken up from a conductor that stopped"
)
GIVEN_UP = prometheus_client.Counter(
    "tacker_k8s_operations_given_up", "Those that were failed instead"
)
REPAIRS = prometheus_client.Counter(
    "tacker_k8s_repairs", "Automatic repairs", ["outcome"]
)


class _OfChecks(Collector):
    """Reads the database, so that every conductor tells of all instances."""

    def describe(self) -> list[GaugeMetricFamily]:
        return []

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with database.reading(contexts.get_admin_context()) as session:
            rows = list(session.execute(sa.select(CHECKS)))
        checked, troubles, unreadable = (
            GaugeMetricFamily(f"tacker_k8s_check_{name}", text, labels=["id", "name"])
            for name, text in (
                ("timestamp_seconds", "When the instance was last checked"),
                ("troubles", "Its unwell objects, failed operation or lost record"),
                ("unreadable", "1 if its cluster or package cannot be read"),
            )
        )
        for row in (row for row in rows if row.checked):
            labels = [row.vnf_instance_id, row.name]
            states = [one.state for one in CheckHistory.of(row.watch).troubles]
            checked.add_metric(labels, row.checked)
            troubles.add_metric(labels, len(states) - states.count(UNREADABLE))
            unreadable.add_metric(labels, UNREADABLE in states)
        yield from (checked, troubles, unreadable)
        yield GaugeMetricFamily(
            "tacker_k8s_check_interval_seconds",
            "The option check_interval",
            conf.load().check_interval,
        )
        yield GaugeMetricFamily(
            "tacker_k8s_check_backlog_seconds",
            "How long the most overdue check has waited for a conductor",
            max([0, *(time.time() - row.due for row in rows)]),
        )


def serve() -> None:
    settings = conf.load()
    if not settings.metrics_port:
        return
    for outcome in ("completed", "failed"):  # or the first would show as no increase
        REPAIRS.labels(outcome)
    prometheus_client.REGISTRY.register(_OfChecks())
    try:
        prometheus_client.start_http_server(
            settings.metrics_port, settings.metrics_host
        )
    except OSError as error:
        LOG.error("No metrics are served at metrics_host and metrics_port: %s", error)
