"""Tacker as operators run it: separate services, on MySQL and RabbitMQ."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from benchmark import packages
from sandbox.processes import wait_for
from sandbox.proxy import Fault
from sandbox.tacker_host import STOCK_CONDUCTOR
from tests import objects as o
from tests.functional import charts, scenarios, versions
from tests.functional.lab import Lab, assert_says, names, run, sql, uid

pytestmark = pytest.mark.usefixtures("sandbox_only")
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def host(cluster, running_tacker):
    # The conductor adds a thread for each call, and ten cycles make more than these.
    options = {"DEFAULT": {"executor_thread_pool_size": 24}}
    with running_tacker(cluster, mysql=True, options=options) as running:
        yield running


def test_the_example(lab):
    scenarios.run_example(lab)


def test_the_migration_changes_nothing_in_tackers_own_schema(host):
    def columns():
        query = (
            "SELECT table_name, column_name, column_type, is_nullable "
            "FROM information_schema.columns "
            "WHERE table_schema = 'tacker' AND table_name LIKE 'vnf%' ORDER BY 1, 2"
        )
        return sql(host, query)

    before, config = columns(), ("--config-file", host.config_file)
    for action in ("upgrade", "downgrade", "upgrade"):
        assert run("tacker-k8s-db-manage", *config, action).returncode == 0
        assert columns() == before
    assert run("tacker-db-manage", *config, "upgrade", "head").returncode == 0
    current = run("tacker-db-manage", *config, "current")
    assert (current.returncode, "(head)" in current.stdout) == (0, True)


@pytest.mark.parametrize("count", [300, pytest.param(1000, marks=slow)])
def test_a_large_package(lab, count):
    cnf = lab.cnf(*packages.mixed(count), ready_timeout=400, delete_timeout=400).up()
    assert (len(cnf.rows()), len(cnf.vnfcs())) == (count, count // 5)
    assert len(lab.contents()) == count + 2 * count // 5  # with ReplicaSets and Pods
    cnf.down()


@slow
def test_twenty_instances_at_once(cluster, host):
    labs = [Lab(cluster, host) for _ in range(20)]
    first = labs[0].cnf([o.config_map("a"), o.deployment("b"), o.service("c")])
    cnfs = [first] + [first.twin(namespace=lab.namespace) for lab in labs[1:]]
    all_up = threading.Barrier(20)

    def cycle(cnf, lab):
        cnf.lab = lab
        cnf.up().assert_all_there()
        all_up.wait(200)
        cnf.down()

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(cycle, cnfs, labs))


@pytest.fixture
def on_stock_conductor(host):
    """Ours resumes operations, and its probe of the queue fills a second pool."""
    program, host.program = host.program, STOCK_CONDUCTOR
    host.kill()
    host.revive()
    yield
    host.program = program
    host.kill()
    host.revive()


@slow
@pytest.mark.usefixtures("on_stock_conductor")
def test_a_hundred_cycles_hold_no_more_than_ten(lab):
    cnf = lab.cnf([o.config_map("a"), o.deployment("b")])
    parent = psutil.Process(lab.host.processes.running[lab.host.conductor].pid)

    def held():
        processes = [parent, *parent.children()]
        peers = [
            c.raddr.port for p in processes for c in p.net_connections() if c.raddr
        ]
        return {
            "threads": sum(process.num_threads() for process in processes),
            "connections": peers.count(lab.cluster.port),
            "files": len(list((lab.host.directory / "tmp").iterdir())),
        }

    def cycles(count):
        for _ in range(count):
            cnf.instantiate().completes()
            cnf.instance.terminate().completes()

    cycles(10)
    wait_for(lambda: held()["connections"] == 0, "the last connections to close")
    after_ten = held()
    cycles(90)
    wait_for(
        lambda: all(n <= after_ten[k] for k, n in held().items()), str(after_ten), 10
    )
    cnf.assert_gone()


def kill_at(lab, proxy, matches, *, after):
    """Kill the conductor at the first such request, before or after it takes effect."""
    killed = threading.Event()

    def kill():
        lab.host.kill_conductor(lab.host.conductor)
        killed.set()

    def rule(request):
        if not matches(request):
            return None
        proxy.rule = lambda _: Fault.LOST_BEFORE
        return kill if after else kill() or Fault.LOST_BEFORE

    proxy.rule = rule
    return lambda: killed.wait(60) and proxy.lift()


def writing(method, plural):
    return lambda r: r.is_write and r.method == method and f"/{plural}" in r.path


def crash_package():
    unnamed = o.secret(None) | {"metadata": {"generateName": "once-"}}
    return [o.config_map("a"), unnamed], o.stateful_set("db"), o.deployment("web")


@pytest.mark.parametrize(
    ("matches", "after", "then"),
    [
        pytest.param(lambda _: True, False, "retry", marks=slow),
        (writing("POST", "secrets"), True, "retry"),
        pytest.param(writing("POST", "statefulsets"), True, "rollback", marks=slow),
        pytest.param(writing("POST", "deployments"), False, "rollback", marks=slow),
        pytest.param(writing("POST", "deployments"), True, "retry", marks=slow),
    ],
    ids=[
        "first-request",
        "generated-name",
        "set-made",
        "before-the-last",
        "after-the-last",
    ],
)
def test_a_conductor_killed_in_an_instantiate(lab, matches, after, then):
    proxy, theirs = lab.proxy(), lab.create(o.config_map("theirs"))
    cnf = lab.cnf(*crash_package(), vim=proxy.vim)
    until_killed = kill_at(lab, proxy, matches, after=after)
    operation = cnf.instantiate()
    until_killed()
    standing = {uid(obj) for obj in cnf.stored() if obj}
    lab.host.start_conductor(lab.host.conductor)
    operation.cancel()
    if then == "retry":
        operation.retry().completes()
        cnf.assert_all_there()
        assert standing <= {uid(obj) for obj in cnf.stored()}
        assert (len(lab.all("Secret")), len(lab.records())) == (2, 1)
        assert len(cnf.rows()) == 5
        cnf.instance.terminate().completes()
    else:
        operation.rollback().expect("ROLLED_BACK")
    cnf.assert_gone(leaving=["ConfigMap/theirs"])
    assert lab.find(theirs) == theirs


@pytest.mark.parametrize(
    ("matches", "after"),
    [
        pytest.param(lambda _: True, False, marks=slow),
        pytest.param(writing("DELETE", "statefulsets"), True, marks=slow),
        pytest.param(writing("DELETE", "configmaps"), False, marks=slow),
    ],
    ids=["first-request", "set-deleted", "before-the-last"],
)
def test_a_conductor_killed_in_a_terminate(lab, matches, after):
    proxy = lab.proxy()
    cnf = lab.cnf(*crash_package(), vim=proxy.vim).up()
    until_killed = kill_at(lab, proxy, matches, after=after)
    operation = cnf.instance.terminate()
    until_killed()
    lab.host.start_conductor(lab.host.conductor)
    operation.cancel().retry().completes()
    cnf.assert_gone()


def test_a_conductor_killed_during_a_hook_leaves_no_helm_and_no_token(lab):
    slow_hook = charts.hook(o.job("prepare", "slow-60"), "pre-install")
    cnf = charts.helm_cnf(lab, charts.chart(charts.web(), slow_hook))
    operation = cnf.instantiate()
    wait_for(lab.pods, "the hook")
    parent = psutil.Process(lab.host.processes.running[lab.host.conductor].pid)
    assert [p for p in parent.children(recursive=True) if p.name() == "helm"] == []
    lab.host.kill_conductor(lab.host.conductor)
    files = (path for path in (lab.host.directory / "tmp").rglob("*") if path.is_file())
    assert [f for f in files if lab.cluster.token.encode() in f.read_bytes()] == []
    lab.host.start_conductor(lab.host.conductor)
    operation.cancel().rollback().expect("ROLLED_BACK")
    cnf.assert_gone()


@pytest.mark.parametrize(
    ("source", "form", "matches", "then"),
    [
        pytest.param(
            "files", "whole", writing("PATCH", "configmaps"), "retry", marks=slow
        ),
        ("chart", "with a VNFC", writing("PATCH", "deployments"), "repair"),
        pytest.param("files", "whole", lambda _: True, "repair", marks=slow),
        pytest.param(
            "files", "with a VNFC", writing("POST", "services"), "repair", marks=slow
        ),
        pytest.param(
            "files", "whole", writing("DELETE", "services"), "repair", marks=slow
        ),
        pytest.param(
            "files", "with a VNFC", writing("DELETE", "services"), "retry", marks=slow
        ),
        pytest.param("chart", "whole", writing("POST", "secrets"), "retry", marks=slow),
        pytest.param(
            "chart", "whole", writing("PATCH", "secrets"), "repair", marks=slow
        ),
        pytest.param(
            "chart", "with a VNFC", writing("PATCH", "secrets"), "retry", marks=slow
        ),
    ],
)
def test_a_conductor_killed_in_an_update(lab, source, form, matches, then):
    def version(name, **more):
        workload = o.deployment("a", container=versions.uses("c") | more)
        return [o.config_map("c", key=name), o.service(name), workload]

    proxy = lab.proxy()
    cnf = versions.cnf(lab, source, version("old"), "a", vim=proxy.vim).up()
    cnf.instance.scale("OUT", "a").completes()
    template, ids = (
        lab.find(o.deployment("a"))["spec"]["template"],
        set(cnf.vnfcs().values()),
    )
    second = versions.package(lab, source, version("new", workingDir="/"), "a")
    until_killed = kill_at(lab, proxy, matches, after=True)
    operation = (cnf.instance.update if form == "whole" else cnf.update)(vnfdId=second)
    until_killed()
    assert cnf.instance.show()["vnfdId"] == cnf.vnfd_id
    lab.host.start_conductor(lab.host.conductor)
    operation.cancel()
    if then == "retry":
        operation.retry().completes()
        assert len(lab.all("ReplicaSet", "apps/v1")) == 2
    else:
        operation.mark_failed()
        cnf.update().completes()
        assert lab.find(o.deployment("a"))["spec"]["template"] == template
    name, vnfd_id = ("new", second) if then == "retry" else ("old", cnf.vnfd_id)
    assert names(lab.all("Service")) == [name]
    assert lab.find(o.config_map("c"))["data"] == {"key": name}
    assert cnf.instance.show()["vnfdId"] == vnfd_id
    assert cnf.instance.scale_levels() == {"a": 1}
    assert set(cnf.vnfcs().values()) == ids
    cnf.assert_vnfcs_are_the_pods(2)
    cnf.down()


@slow
def test_one_conductor_finishes_what_another_began(lab):
    proxy, host = lab.proxy(), lab.host
    cnf = lab.cnf(o.config_map("a"), o.deployment("b", "slow-2"), vim=proxy.vim)
    held, go_on = threading.Event(), threading.Event()

    def hold_the_deployment(request):
        if writing("POST", "deployments")(request):
            held.set()
            go_on.wait(60)

    proxy.rule = hold_the_deployment
    operation = cnf.instantiate()
    assert held.wait(60)
    host.start_conductor("second")
    host.kill_conductor(host.conductor)
    go_on.set()
    try:
        operation.cancel().retry().completes()
        assert (
            f"{cnf.id}] 2 objects are ready" in host.processes.log("second").read_text()
        )
        cnf.down()
    finally:
        host.start_conductor(host.conductor)
        host.kill_conductor("second")


def recover(cnf, *flags):
    return run(
        "tacker-k8s",
        "recover",
        cnf.id,
        "--config-file",
        cnf.lab.host.config_file,
        *flags,
    )


@slow
@pytest.mark.usefixtures("on_stock_conductor")
def test_recover_frees_a_rollback_whose_conductor_died(lab):
    proxy = lab.proxy()
    cnf = lab.cnf([o.config_map("a"), o.job("b", "crash")], vim=proxy.vim)
    operation = cnf.instantiate()
    operation.fails()
    until_killed = kill_at(lab, proxy, writing("DELETE", "jobs"), after=True)
    operation.rollback()
    until_killed()
    lab.host.start_conductor(lab.host.conductor)
    with pytest.raises(RuntimeError, match="409"):
        operation.cancel()
    told = recover(cnf)
    assert_says(told.stdout, "Would", "from ROLLING_BACK to FAILED_TEMP")
    assert (told.returncode, operation.refresh()) == (1, "ROLLING_BACK")
    assert recover(cnf, "--yes").returncode == 0
    operation.rollback().expect("ROLLED_BACK")
    cnf.assert_gone()


@slow
@pytest.mark.usefixtures("on_stock_conductor")
def test_recover_frees_an_operation_that_never_left_starting(lab):
    cnf = lab.cnf(o.config_map("a"))
    lab.host.kill_conductor(lab.host.conductor)
    operation = cnf.instantiate()
    lab.host.lose_queued_calls()
    lab.host.start_conductor(lab.host.conductor)
    assert operation.refresh() == "STARTING"
    assert recover(cnf, "--yes").returncode == 0
    assert operation.refresh() == "ROLLED_BACK"
    cnf.up().down()
