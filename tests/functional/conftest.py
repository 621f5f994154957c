import contextlib
import functools

import pytest

pytest.register_assert_rewrite("tests.functional.lab", "tests.functional.terminal")

from sandbox import history, programs  # noqa: E402
from sandbox.clusters import SandboxCluster, UsersCluster  # noqa: E402
from sandbox.processes import Processes  # noqa: E402
from sandbox.tacker_host import OUR_CONDUCTOR, STOCK_CONDUCTOR, TackerHost  # noqa: E402
from tests import objects  # noqa: E402
from tests.functional.lab import Lab  # noqa: E402
from tests.functional.terminal import Terminal  # noqa: E402
from tests.shared import ROOT  # noqa: E402


@pytest.fixture(scope="session")
def cluster(request):
    if kubeconfig := request.config.getoption("--kubeconfig"):
        with UsersCluster(kubeconfig) as users:
            yield users
    else:
        with Processes() as processes:
            yield SandboxCluster(processes, request.config.getoption("--kubernetes"))


@pytest.fixture(scope="session")
def sandbox_only(request):
    if request.config.getoption("--kubeconfig"):
        pytest.skip(
            "needs the sandbox: its simulated node, its audit log or its isolation"
        )


@contextlib.contextmanager
def _running_tacker(cluster, *, helm, driver_options=None, options=None, **choices):
    # Tacker synchronizes a minute after it starts, whatever the interval, and
    # those requests would show in the tests that count or break them.
    ours = {"ready_timeout": 120, "delete_timeout": 120, "sync_timeout": 0}
    ours["check_interval"] = 0
    settings = {
        "DEFAULT": {"db_synchronization_interval": 86400},
        "vnf_lcm": {"operation_timeout": 0},
        "kubernetes_cnf": ours | (driver_options or {}),
    }
    for section, values in (options or {}).items():
        settings[section] = settings.get(section, {}) | values
    with Processes() as processes:
        host = TackerHost(processes, options=settings, **choices).use_helm(helm).start()
        credentials = {"bearer_token": cluster.token, "ssl_ca_cert": cluster.api.ca}
        host.vnfm.register_vim(cluster.url, default=True, **credentials)
        yield host


@pytest.fixture(scope="session")
def running_tacker(request):
    """For modules that need a Tacker with options of their own."""
    is_stock = request.config.getoption("--stock-conductor")
    return functools.partial(
        _running_tacker,
        program=STOCK_CONDUCTOR if is_stock else OUR_CONDUCTOR,
        mysql=request.config.getoption("--mysql"),
        helm=request.config.getoption("--helm"),
    )


@pytest.fixture(scope="session")
def host(cluster, running_tacker):
    with running_tacker(cluster) as running:
        yield running


@pytest.fixture
def api(request):
    """The version of the VNF LCM API. Marks choose it: ``v2`` and ``both_apis``."""
    if request.node.get_closest_marker("v2"):
        return "v2"
    return request.config.getoption("--api")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_apis"):
        metafunc.parametrize("api", ["v1", pytest.param("v2", marks=pytest.mark.v2)])


def _is_slow_on_v2(item):
    """``slow`` is true for all of a test's cases, or is a word in the names of some."""
    mark = item.get_closest_marker("both_apis")
    slow = mark and item.get_closest_marker("v2") and mark.kwargs.get("slow")
    return slow is True or bool(slow and slow in item.name)


@pytest.fixture
def lab(cluster, host, api):
    with Lab(cluster, host, api) as made:
        yield made
    # In the sandbox that would only cost time.
    if isinstance(cluster, UsersCluster):
        cluster.api.delete(objects.namespace(made.namespace))


@pytest.fixture
def terminal(lab, tmp_path, monkeypatch):
    return Terminal(lab, tmp_path, monkeypatch)


@pytest.fixture(params=[programs.OLDEST_HELM, programs.NEWEST_HELM])
def either_helm(request, host):
    host.use_helm(request.param)
    yield
    host.use_helm(request.config.getoption("--helm"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in filter(_is_slow_on_v2, items):
        item.add_marker(pytest.mark.slow)
    if config.getoption("--stock-conductor"):
        of_v2 = {item for item in items if item.get_closest_marker("v2")}
        config.hook.pytest_deselected(items=list(of_v2))
        items[:] = [item for item in items if item not in of_v2]
    # Start with long files that sort last, or one worker ends long after the rest.
    long = ("test_unhealthy", "test_update")
    items.sort(key=lambda item: not item.path.stem.startswith(long))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Show Tacker's errors with a failure, since its log goes with the sandbox."""
    report = yield
    if report.failed and (running := getattr(item, "funcargs", {}).get("host")):
        lines = running.log().splitlines()[-3000:]
        errors = [
            line for line in lines if " INFO " not in line and " DEBUG " not in line
        ]
        report.sections.append(("Tacker's log", "\n".join(errors[-25:])))
    return report


@pytest.fixture(params=["today", pytest.param("5fda520", marks=pytest.mark.slow)])
def manual(request, tmp_path_factory):
    """The folder with the manual and the examples, of today or of the last release."""
    if request.param == "today":
        return ROOT
    try:
        folder = tmp_path_factory.mktemp("manual")
        return history.export(request.param, folder, ("doc", "examples"))
    except history.NoSuchCommit as error:
        pytest.skip(str(error))
