"""tacker-k8s status --all: looks into every cluster at once, for a line an instance."""

import queue
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from tacker_k8s_driver.cli import clusters
from tacker_k8s_driver.cli.fleet import report
from tacker_k8s_driver.cli.fleet.members import Member
from tacker_k8s_driver.cli.fleet.report import Line
from tacker_k8s_driver.engine.inspection import KnownLists
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations import status
from tacker_k8s_driver.operations.status import ObjectStatus

# Their requests share the cluster's max_concurrency.
_INSTANCES_AT_ONCE = 8
_CLUSTERS_AT_ONCE = 64
_SECONDS_TO_FIRST_ANSWER = 5


def objects_of(
    member: Member, cluster: Cluster, lists: KnownLists | None = None
) -> tuple[list[ObjectStatus], str]:
    """Also return why they could not be compared with the package, if so."""
    op = member.operation(cluster)
    deployed = member.deployed(op)
    found = status.run(op, deployed.revision, deployed.repair, deployed.live, lists)
    return found, deployed.why_not_compared


def _unread(member: Member, error: DriverError) -> Line:
    if member.summary.last_check and not member.knows_its_cluster:
        return Line.of_last_check(member.summary)
    return Line(member.summary, error=str(error.problems[0]))


def _lines_of_cluster(members: Sequence[Member]) -> list[Line]:
    settings, lists = members[0].settings, KnownLists()

    def line(member: Member) -> Line:
        try:
            found, why_not_compared = objects_of(member, cluster, lists)
        except DriverError as error:
            return _unread(member, error)
        cluster.connection.deadline.leave_at_least(settings.request_timeout)
        return Line.of_objects(
            member.summary, found, why_not_compared.partition("\n")[0]
        )

    try:
        with (
            ThreadPoolExecutor(_INSTANCES_AT_ONCE) as pool,
            clusters.reached(
                members[0].access(),
                settings,
                settings.request_timeout,
                _SECONDS_TO_FIRST_ANSWER,
            ) as cluster,
        ):
            return list(pool.map(line, members))
    except DriverError as error:
        return [_unread(member, error) for member in members]


def live_lines(members: Sequence[Member]) -> list[Line]:
    """Return them in the order in which the clusters answer."""
    by_vim = defaultdict(list)
    for member in (m for m in members if m.summary.revision):
        by_vim[member.summary.vim_id].append(member)
    done: queue.Queue[list[Line] | Exception] = queue.Queue()
    room = threading.Semaphore(_CLUSTERS_AT_ONCE)

    def work(of_cluster: list[Member]) -> None:
        with room:
            try:
                done.put(_lines_of_cluster(of_cluster))
            except Exception as error:  # or the command would wait for ever
                done.put(error)

    # Daemons, so that Ctrl-C does not wait for a silent cluster.
    for of_cluster in by_vim.values():
        threading.Thread(target=work, args=[of_cluster], daemon=True).start()
    lines = [Line(m.summary) for m in members if not m.summary.revision]
    for _ in by_vim:
        if isinstance(outcome := done.get(), Exception):
            raise outcome
        lines += outcome
    return lines


def run(members: list[Member], form: str | None, *, asks_clusters: bool) -> bool:
    if asks_clusters:
        lines = live_lines(members)
    else:
        lines = [Line.of_last_check(member.summary) for member in members]
    lines.sort(key=lambda one: (one.summary.name, one.summary.id))
    if form == "json":
        report.print_json(lines)
    elif form == "prometheus":
        report.print_metrics(lines)
    else:
        report.print_table(lines)
    return not any(line.needs_attention for line in lines)
