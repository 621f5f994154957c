"""Steps that several stacks go through alike."""

import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor

from tacker_k8s_driver.package.request import FILES
from tests import shared
from tests.functional.lab import Cnf, defined_in

EXAMPLE = shared.ROOT / "examples/curry"


def example(lab, **options):
    request = json.loads(EXAMPLE.with_suffix(".request.json").read_text())
    files = request["additionalParams"][FILES]
    vnfd_id = lab.onboard(shared.package_files(EXAMPLE))
    defined = defined_in(*(EXAMPLE / file for file in files))
    params = {FILES: files, "namespace": None, **options}
    return Cnf(lab, vnfd_id, defined, flavour=request["flavourId"], **params)


def run_example(lab, while_up=lambda _pods: None, **options):
    cnf = example(lab, **options).up()
    cnf.assert_all_there()
    pods = lab.api.list("v1", "Pod", "curryns")
    assert [pod["status"]["containerStatuses"][0]["ready"] for pod in pods] == [
        True,
        True,
    ]
    assert set(cnf.vnfcs()) == {pod["metadata"]["name"] for pod in pods}
    assert {vnfc["vduId"] for vnfc in cnf.instance.vnfcs()} == {"curry-test001"}
    while_up(pods)
    cnf.down()
    assert cnf.instance.show()["instantiationState"] == "NOT_INSTANTIATED"
    lab.host.vnfm.send("DELETE", cnf.instance.path)


@contextlib.contextmanager
def events_of(lab, api_version, kind, *, everywhere=False):
    """Collect (type, object) for each change to a kind in the lab's namespace."""
    path = lab.api.path(api_version, kind, None if everywhere else lab.namespace)
    seen, ended = [], threading.Event()

    def collect(version):
        last_round = False
        while not last_round:
            last_round = ended.is_set()
            for event, obj in lab.api.changes(path, version, timeoutSeconds=1):
                seen.append((event, obj))
                version = obj["metadata"]["resourceVersion"]

    with ThreadPoolExecutor(1) as pool:
        now = lab.api.call("GET", path)["metadata"]["resourceVersion"]
        collecting = pool.submit(collect, now)
        try:
            yield seen
        finally:
            ended.set()
            collecting.result()


@contextlib.contextmanager
def jobs_run(lab):
    """Yield a list that ends up with the names of the Jobs made, in order."""
    ran = []
    with events_of(lab, "batch/v1", "Job") as seen:
        yield ran
    ran += [job["metadata"]["name"] for event, job in seen if event == "ADDED"]
