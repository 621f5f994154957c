"""Times ``tacker-k8s status --all`` on a fleet, as a whole process."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from benchmark import packages
from benchmark.stage import FAR, Timing
from sandbox.tacker_host import SCRIPTS
from tacker_k8s_driver.package import packer

INSTANCES, OBJECTS = 100, 20
_PACKAGES = 10


def _instantiate_all(stage, driver):
    versions = [
        driver.onboard(packages.generated(f"fleet {n}", packages.mixed(OBJECTS)))
        for n in range(_PACKAGES)
    ]

    def instantiate(number):
        vnfd_id, params = versions[number % _PACKAGES]
        params = params | {"namespace": stage.new_namespace()}
        request = {"flavourId": packer.FLAVOUR, "additionalParams": params}
        instance = driver.host.vnfm.create_instance(vnfd_id)
        instance.instantiate(request, driver.vims[FAR]).completes()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(instantiate, range(INSTANCES)))


def environment(driver, **more):
    return driver.host.processes.environment(
        OS_AUTH_TYPE="admin_token",
        OS_TOKEN=driver.host.vnfm.token,
        OS_ENDPOINT=driver.host.vnfm.url,
        PYTHONPATH=driver.host.environment["PYTHONPATH"],
        **more,
    )


def timed(stage, variables, *arguments):
    with stage.stopwatch() as timing:
        done = subprocess.run(
            [SCRIPTS / "tacker-k8s", *arguments],
            env=variables,
            stdout=subprocess.PIPE,
        )
    return Timing(total=timing.total, requests=timing.requests), done.stdout


def measure(stage, driver, rounds):
    """Yield each round's timings."""
    _instantiate_all(stage, driver)
    time.sleep(5)  # lets the controllers come to rest
    variables = environment(driver, KUBECONFIG=stage.links[FAR].kubeconfig)
    for _ in range(rounds):
        status, shown = timed(stage, variables, "status", "--all", "-ojson")
        ready = sum(line["ready"] == OBJECTS for line in json.loads(shown))
        if ready != INSTANCES:
            raise RuntimeError(f"status found {ready} instances ready")
        yield {
            "status --all": status,
            "--help": timed(stage, variables, "--help")[0],
        }
