"""A node, a webhook or the database fails at a request of each operation.

--full-sweep runs every pair.
"""

import collections
import contextlib
import copy
import math
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox import services
from sandbox.processes import wait_for
from sandbox.spare_node import PREFERS_SPARE, SpareNode
from sandbox.webhook import AdmissionWebhook
from tests import objects as o
from tests.functional.lab import sql
from tests.functional.test_fault_sweep import NO_FAULT, PACKAGE, WHILE_STANDING, Life

pytestmark = pytest.mark.usefixtures("sandbox_only")
PHASES = ("instantiate", *WHILE_STANDING, "terminate")
# A fault ends with the operation, or after this long.
LONGEST_FAULT_SECONDS = 2
# The faults that CI injects, each at one write that a seed picks.
SAMPLE = {
    "instantiate": ["database_restarting"],
    "scale": ["node_tainted"],
    "heal": ["node_dead"],
    "whole heal": ["webhook_refusing"],
    "terminate": ["database_restarting"],
}
GUARDED = [
    *("configmaps", "secrets", "serviceaccounts", "persistentvolumeclaims"),
    *("services", "pods", "deployments", "statefulsets", "jobs"),
]


@pytest.fixture(scope="module")
def host(cluster, running_tacker):
    with running_tacker(cluster, mysql=True) as running:
        yield running


def database_down(lab):
    return services.mysql_down(lab.host.processes, lab.host.database)


def has_ended(operation):
    with contextlib.suppress(RuntimeError):  # the API needs the database too
        return operation.refresh() not in ("STARTING", "PROCESSING")
    return False


def on_the_spare_node(obj):
    obj = copy.deepcopy(obj)
    if obj["kind"] in ("Pod", "Deployment", "StatefulSet", "Job"):
        obj["spec"].get("template", obj)["spec"] |= PREFERS_SPARE
    return obj


class UnhealthyLife(Life):
    """A fault is the name of one of the context managers here."""

    FAULTS = ("node_dead", "node_tainted", "webhook_refusing", "database_restarting")

    @staticmethod
    def template(lab):
        files = [list(map(on_the_spare_node, file)) for file in PACKAGE]
        return lab.cnf(*files, vdus={"web": 1})

    def __init__(self, lab):
        super().__init__(lab, self.template(lab))
        self.node = lab.enter_context(SpareNode(lab.cluster))
        writes = ("CREATE", "UPDATE", "DELETE")
        self.webhook = lab.enter_context(
            AdmissionWebhook(lab.cluster, lab.namespace, GUARDED, writes)
        )
        self._pool = lab.enter_context(ThreadPoolExecutor(1))

    @contextlib.contextmanager
    def node_dead(self):
        self.node.kill()
        yield
        self.node.revive()

    @contextlib.contextmanager
    def node_tainted(self):
        self.node.taint("maintenance")
        yield
        self.node.revive()

    @contextlib.contextmanager
    def webhook_refusing(self):
        self.webhook.rule = lambda _: "changes are frozen"
        yield
        self.webhook.lift()

    def database_restarting(self):
        return database_down(self.lab)

    def inject(self, target, fault):
        self._operation_ended, self._suffering = threading.Event(), None
        begun = threading.Event()

        def suffer():
            with getattr(self, fault)():
                begun.set()
                self._operation_ended.wait(LONGEST_FAULT_SECONDS)

        def begin():
            self._suffering = self._pool.submit(suffer)
            begun.wait(30)

        return super().inject(target, begin)

    def start(self, phase):
        """Return once the operation and the fault are both over."""
        operation, level = super().start(phase)
        wait_for(lambda: has_ended(operation), "the operation", 200)
        self._operation_ended.set()
        if self._suffering:
            self._suffering.result()
        return operation, level

    def check(self):
        def is_calm(pod):
            return "deletionTimestamp" not in pod["metadata"]

        wait_for(lambda: all(map(is_calm, self.lab.pods())), "stranded Pods to go")
        super().check()


def cases_for(phase, requests, chance, *, every):
    # The proxy has no moment between a watch's start and its reply.
    targets = sorted(request for request in requests if "watch" not in request[0])
    if every:
        pairs = [(t, fault) for t in targets for fault in UnhealthyLife.FAULTS]
    else:
        writes = [t for t in targets if "GET" not in t[0] and "dryRun" not in t[0]]
        pairs = [(chance.choice(writes), fault) for fault in SAMPLE[phase]]
    chance.shuffle(pairs)
    return [(target, fault, chance.random() < 0.5) for target, fault in pairs]


@pytest.mark.timeout(14400)
def test_an_unhealthy_cluster_or_host_does_no_harm(request, lab):
    life, chance = UnhealthyLife(lab), random.Random(0)
    every = request.config.getoption("--full-sweep").split(",")
    to_do = {
        phase: cases_for(
            phase, life.run(phase, *NO_FAULT)[1], chance, every=phase in every
        )
        for phase in PHASES
    }
    share = request.config.getoption("--sweep-share")
    for phase, cases in to_do.items():
        if share < 1:
            to_do[phase] = chance.sample(cases, math.ceil(len(cases) * share))
    outcomes = collections.Counter()
    while any(to_do.values()):
        standing = [phase for phase in WHILE_STANDING if to_do[phase]]
        phase = "instantiate" if life.level is None else [*standing, "terminate"][0]
        case = to_do[phase].pop() if to_do[phase] else NO_FAULT
        print(phase, case)
        outcome, _ = life.run(phase, *case)
        if case[1] in ("node_tainted", "database_restarting"):
            assert outcome in ("COMPLETED", "not reached")
        if case is not NO_FAULT:
            outcomes[outcome] += 1
    print(dict(outcomes))
    assert outcomes["not reached"] <= outcomes.total() // 2


def test_a_wait_outlasts_a_restart_of_the_database_and_still_hears_a_cancel(lab):
    cnf = lab.cnf(o.deployment("a", "unready"))
    start = len(lab.host.log())
    operation = cnf.instantiate()
    wait_for(lab.pods, "the Pod")
    with database_down(lab):
        wait_for(lambda: "is not available" in lab.host.log()[start:], "a warning")
    assert operation.refresh() == "PROCESSING"
    operation.cancel()
    wait_for(lambda: "was cancelled" in lab.host.log()[start:], "the driver to stop")
    assert "SELECT" not in lab.host.log()[start:]
    operation.rollback().expect("ROLLED_BACK")
    cnf.assert_gone()


def test_a_refused_statement_is_not_quoted(lab):
    name = f"refused-{lab.namespace}"
    rule = f"CONSTRAINT refusing CHECK (resource_name <> '{name}')"
    sql(lab.host, f"ALTER TABLE vnf_resources ADD {rule}")
    lab.callback(sql, lab.host, "ALTER TABLE vnf_resources DROP CHECK refusing")
    detail = lab.cnf(o.config_map(name)).assert_refused("database refused", "3819")
    assert "INSERT" not in detail
