"""tacker-k8s status --all: looks into every cluster at once, for a line an instance."""

import queue
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from tacker_k8s_driver.cli import clusters
from tacker_k8s_driver.cli.lookup import report
from tacker_k8s_driver.cli.lookup.report import Line
from tacker_k8s_driver.cli.lookup.vnf import Vnf
from tacker_k8s_driver.engine.inspection import KnownLists
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations import status
from tacker_k8s_driver.operations.status import ObjectStatus

# Their requests share the cluster's max_concurrency.
_INSTANCES_AT_ONCE = 16
_CLUSTERS_AT_ONCE = 64
_SECONDS_TO_FIRST_ANSWER = 5


def objects_of(
    vnf: Vnf, cluster: Cluster, lists: KnownLists | None = None
) -> tuple[list[ObjectStatus], str]:
    """Also return why they could not be compared with the package, if so."""
    op = vnf.operation(cluster)
    deployed = vnf.deployed(op)
    found = status.run(op, deployed.revision, deployed.repair, deployed.live, lists)
    return found, deployed.why_not_compared


def _unread(vnf: Vnf, error: DriverError) -> Line:
    if vnf.summary.last_check and not vnf.knows_its_cluster:
        return Line.of_last_check(vnf.summary)
    return Line(vnf.summary, error=str(error.problems[0]))


def _lines_of_cluster(vnfs: Sequence[Vnf]) -> list[Line]:
    settings, lists = vnfs[0].settings, KnownLists()

    def line(vnf: Vnf) -> Line:
        try:
            found, why_not_compared = objects_of(vnf, cluster, lists)
        except DriverError as error:
            return _unread(vnf, error)
        cluster.connection.deadline.leave_at_least(settings.request_timeout)
        return Line.of_objects(vnf.summary, found, why_not_compared.partition("\n")[0])

    try:
        with (
            ThreadPoolExecutor(_INSTANCES_AT_ONCE) as pool,
            clusters.reached(
                vnfs[0].access(),
                settings,
                settings.request_timeout,
                _SECONDS_TO_FIRST_ANSWER,
            ) as cluster,
        ):
            return list(pool.map(line, vnfs))
    except DriverError as error:
        return [_unread(vnf, error) for vnf in vnfs]


def live_lines(vnfs: Sequence[Vnf]) -> list[Line]:
    """Return them in the order in which the clusters answer."""
    by_vim = defaultdict(list)
    for vnf in (m for m in vnfs if m.summary.revision):
        by_vim[vnf.summary.vim_id].append(vnf)
    done: queue.Queue[list[Line] | Exception] = queue.Queue()
    room = threading.Semaphore(_CLUSTERS_AT_ONCE)

    def work(of_cluster: list[Vnf]) -> None:
        with room:
            try:
                done.put(_lines_of_cluster(of_cluster))
            except Exception as error:  # or the command would wait for ever
                done.put(error)

    # Daemons, so that Ctrl-C does not wait for a silent cluster.
    for of_cluster in by_vim.values():
        threading.Thread(target=work, args=[of_cluster], daemon=True).start()
    lines = [Line(m.summary) for m in vnfs if not m.summary.revision]
    for _ in by_vim:
        if isinstance(outcome := done.get(), Exception):
            raise outcome
        lines += outcome
    return lines


def run(vnfs: list[Vnf], form: str | None, *, asks_clusters: bool) -> bool:
    if asks_clusters:
        lines = live_lines(vnfs)
    else:
        lines = [Line.of_last_check(vnf.summary) for vnf in vnfs]
    lines.sort(key=lambda one: (one.summary.name, one.summary.id))
    if form == "json":
        report.print_json(lines)
    elif form == "prometheus":
        report.print_metrics(lines)
    else:
        report.print_table(lines)
    return not any(line.needs_attention for line in lines)
