"""A package cannot raise the number of the conductor's connections and threads."""

import psutil
import pytest

from tests import objects as o

pytestmark = pytest.mark.usefixtures("sandbox_only")


# Unbounded, each namespace would take four watches, and each watch two files.
@pytest.mark.parametrize(
    ("count", "open_files"),
    [(40, 256), pytest.param(130, 1024, marks=pytest.mark.slow)],
)
def test_many_namespaces_need_few_files(lab, count, open_files):
    spaces = [f"{lab.namespace}-{number}" for number in range(count)]
    for space in spaces:
        lab.api.create(o.namespace(space))
    package = [o.within(space, o.deployment("a")) for space in spaces]
    cnf = lab.cnf(package, namespace=None)
    conductor = psutil.Process(lab.host.processes.running[lab.host.conductor].pid)
    for process in (conductor, *conductor.children()):
        limits = process.rlimit(psutil.RLIMIT_NOFILE)
        lab.callback(process.rlimit, psutil.RLIMIT_NOFILE, limits)
        process.rlimit(psutil.RLIMIT_NOFILE, (open_files, limits[1]))
    cnf.up()
    assert len(cnf.vnfcs()) == count
    cnf.down()
    pods = lab.api.list("v1", "Pod")
    assert [pod for pod in pods if pod["metadata"]["namespace"] in spaces] == []
