"""Takes a package through real Tacker on a real Kubernetes control plane."""

import argparse
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from sandbox import programs, real_node
from sandbox.clusters import SandboxCluster
from sandbox.processes import TOOLS, Processes, wait_for
from sandbox.tacker_host import (
    BUILT_IN_DRIVER,
    OUR_CONDUCTOR,
    OUR_DRIVER,
    SCRIPTS,
    STOCK_CONDUCTOR,
    TackerHost,
)
from tacker_k8s_driver.cli import local_package, output
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import packer

_BEGAN = time.monotonic()
_EXAMPLES = TOOLS.parent / "examples"
_SERVICE = {
    "apiVersion": "v1",
    "kind": "Service",
    "metadata": {"name": "greeter"},
    "spec": {"ports": [{"port": 80}]},
}


def say(text):
    print(f"[{time.monotonic() - _BEGAN:5.1f}s] {text}", flush=True)


def _arguments():
    parser = argparse.ArgumentParser(prog="tools/demo", description=__doc__)
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        type=Path,
        metavar="PACKAGE",
        help="a zip, a package's folder, or plain manifests (default: the examples)",
    )
    add("--request", type=Path, metavar="FILE", help="the instantiate request")
    add("-n", "--namespace", help="the request's namespace, made if need be")
    add("--keep", action="store_true", help="leave it all running until Ctrl-C")
    add("--mysql", action="store_true", help="run Tacker on MySQL and RabbitMQ")
    add("--real-node", action="store_true", help="run containers (needs root)")
    add("--built-in", action="store_true", help="use Tacker's own driver instead")
    add("--kubernetes", default=programs.NEWEST_KUBERNETES, metavar="VERSION")
    args = parser.parse_args()
    args.with_chart = not (args.inputs or args.built_in)
    args.inputs = args.inputs or [_EXAMPLES / "curry"]
    if args.real_node and (reason := real_node.unavailable_because()):
        parser.error(reason)
    return args


def _package(args, scratch):
    """Return the zip and its request."""
    given = local_package.opened(args.inputs, args.request, args.namespace)
    if given.package.is_plain:
        pack = [SCRIPTS / "tacker-k8s", "pack", *args.inputs, "-o", scratch / "cnf.zip"]
        if subprocess.run(pack, stdout=subprocess.DEVNULL).returncode:
            sys.exit(1)
        given = local_package.opened(
            [scratch / "cnf.zip"], args.request, args.namespace
        )
    package = given.package
    if not given.flavours:
        raise DriverError("the package has no flavour; try `tacker-k8s lint` on it")
    request = given.body or {"flavourId": given.flavours[0].id}
    files = {path: package.read(path, -1) for path in package.paths}
    return packer.zipped(files), {**request, "additionalParams": given.params}


def _ensure_namespace(cluster, name):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    if name and not cluster.api.find(namespace):
        cluster.api.create(namespace)


def _report(operation, what):
    if operation.wait(timeout=3600).state == "COMPLETED":
        say(f"{what}: COMPLETED")
        return True
    say(f"{what}: {operation.state}\n{operation.error or 'Tacker gave no reason.'}")
    return False


def _keep(cluster, host, instance):
    print(
        f"""
It all runs until Ctrl-C. In another terminal:

    export PATH={SCRIPTS}:{programs.kubectl().parent}:{host.helm.parent}:$PATH
    export OS_AUTH_TYPE=none OS_ENDPOINT={host.vnfm.url}
    export KUBECONFIG={cluster.kubeconfig}

    tacker-k8s status --all
    tacker-k8s deploy greeter {_EXAMPLES / "greeter"}
    tacker-k8s diff greeter --set greeting=welcome
    tacker-k8s update greeter --set greeting=welcome
    kubectl get pods -A
    openstack vnflcm show {instance.id}

The logs are in {cluster.directory}.""",
        flush=True,
    )
    signal.pause()


def _tacker_k8s(cluster, host, *words):
    """Run a command as an operator would, and return its exit code."""
    print(f"\n$ tacker-k8s {shlex.join(map(str, words))}", flush=True)
    environment = host.processes.environment(
        PATH=f"{host.helm.parent}{os.pathsep}{os.environ['PATH']}",
        KUBECONFIG=cluster.kubeconfig,
    )
    # The user's own cloud must not be reached.
    environment = {k: v for k, v in environment.items() if not k.startswith("OS_")}
    environment |= {"OS_AUTH_TYPE": "none", "OS_ENDPOINT": host.vnfm.url}
    command = [SCRIPTS / "tacker-k8s", *words]
    return subprocess.run(command, env=environment, stdin=subprocess.DEVNULL).returncode


def _version_of(chart, scratch, number, old, new):
    copy = shutil.copytree(chart, scratch / f"{chart.name}-{number}")
    for name, before, after in (
        ("Chart.yaml", "version: 1.0.0", f"version: {number}.0.0"),
        ("values.yaml", old, new),
    ):
        (copy / name).write_text((copy / name).read_text().replace(before, after))
    return copy


def _lose_a_service(cluster, host, chart, scratch):
    request = scratch / "request.json"
    request.write_text(json.dumps({"additionalParams": {"on_drift": "repair"}}))
    if _tacker_k8s(cluster, host, "deploy", chart.name, chart, "--request", request):
        return False
    cluster.api.delete(_SERVICE, "default")
    print(flush=True)
    say("Somebody has deleted its Service")
    wait_for(lambda: cluster.api.find(_SERVICE, "default"), "the Service to come back")
    say("It is back: with on_drift, the conductor has repaired it by itself")
    return True


def _life_of_a_chart(cluster, host, scratch):
    """Take the example chart through upgrades and back, on v1 and then on v2."""
    chart = shutil.copytree(_EXAMPLES / "greeter", scratch / "greeter")
    (chart / "templates/service.yaml").write_text(json.dumps(_SERVICE))
    second = _version_of(chart, scratch, 2, "greeting: hello", "greeting: welcome")
    mistyped = _version_of(chart, scratch, 3, "busybox", "Busybox")
    if not _lose_a_service(cluster, host, chart, scratch):
        return False
    for expected, command, *words in (
        (1, "diff", second),
        (0, "update", second),
        (0, "update", "--revision", "1"),
        (0, "history"),
        (0, "delete", "--yes"),
        (0, "deploy", chart, "--api", "v2"),
        (0, "update", second),
        (1, "update", mistyped),
        (0, "delete", "--yes"),
    ):
        if _tacker_k8s(cluster, host, command, chart.name, *words) != expected:
            return False
    print(flush=True)
    listed = host.vnfm.call("GET", "/vnflcm/v2/vnf_lcm_op_occs")
    for one in sorted(listed, key=lambda one: one["startTime"]):
        say(f"On the v2 API, an NFVO saw {one['operation']}: {one['operationState']}")
    return True


def _life_of_a_fleet(cluster, host, scratch):
    """Roll the example fleet out, and prune it with a file that has no sites."""
    fleet, emptied = _EXAMPLES / "fleet/fleet.yaml", scratch / "emptied.yaml"
    emptied.write_text("{fleet: greeters, cnfs: {}, sites: {}}")
    return not any(
        _tacker_k8s(cluster, host, "fleet", *words)
        for words in (
            ("apply", fleet, "--yes"),
            ("status", fleet),
            ("apply", emptied, "--yes", "--prune"),
        )
    )


def _run(args, processes):
    data, request = _package(args, processes.directory)
    cluster = SandboxCluster(processes, args.kubernetes, real_node=args.real_node)
    say(f"Kubernetes {cluster.version} is up, with {cluster.description}")
    driver = BUILT_IN_DRIVER if args.built_in else OUR_DRIVER
    program = STOCK_CONDUCTOR if args.built_in else OUR_CONDUCTOR
    options = {"kubernetes_cnf": {"check_interval": 3}}
    host = TackerHost(
        processes, driver=driver, program=program, mysql=args.mysql, options=options
    )
    host.use_helm().start()
    say(f"Tacker is up, {host.description}, with {program} and the driver {driver}")
    manage = [SCRIPTS / "tacker-k8s-db-manage", "--config-file", host.config_file]
    migrated = subprocess.run([*manage, "upgrade"], capture_output=True, text=True)
    say(f"Our migration is at {migrated.stdout.strip() or migrated.stderr}")
    credentials = {"bearer_token": cluster.token, "ssl_ca_cert": cluster.api.ca}
    vim = host.vnfm.register_vim(cluster.url, default=True, **credentials)
    say(f"Registered the cluster as the default VIM {vim}")
    vnfd_id = host.vnfm.onboard(data, host.log)
    say(f"Onboarded the package, with VNFD {vnfd_id}")
    _ensure_namespace(cluster, args.namespace)
    instance = host.vnfm.create_instance(vnfd_id, vnfInstanceName="demo")
    say(f"POST {instance.path}/instantiate\n{json.dumps(request, indent=2)}")
    operation = instance.instantiate(request)
    succeeded = _report(operation, "Instantiate")
    if succeeded:
        _tacker_k8s(cluster, host, "status", "demo")
    print(flush=True)
    for vnfc in instance.vnfcs() if succeeded else ():
        say(f"VNFC of {vnfc['vduId']}: Pod {vnfc['computeResource']['resourceId']}")
    if args.keep:
        _keep(cluster, host, instance)
    if succeeded:
        succeeded = _report(instance.terminate(), "Terminate")
    elif operation.state == "FAILED_TEMP":
        say(f"Rollback: {operation.rollback().wait().state}")
    if succeeded and args.with_chart:
        lives = _life_of_a_chart, _life_of_a_fleet
        succeeded = all(life(cluster, host, processes.directory) for life in lives)
    say(f"Pods left in the cluster: {len(cluster.api.list('v1', 'Pod'))}")
    return succeeded


def main():
    args = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with Processes() as processes:
            return 0 if _run(args, processes) else 1
    except DriverError as error:
        output.complain(error)
    except (OSError, RuntimeError) as error:
        output.remark(str(error))
    except KeyboardInterrupt:
        return 130
    return 1


if __name__ == "__main__":
    sys.exit(main())
