"""tacker-k8s against a cluster and a Tacker, and the way of a new user."""

import json
import os
import pty
import signal
import subprocess

import pytest

from sandbox.processes import wait_for
from sandbox.tacker_host import SCRIPTS
from tacker_k8s_driver.rules.ownership import LABEL
from tests import objects as o
from tests import shared
from tests.functional.lab import as_bytes, assert_says, defined_in, run, sql

pytestmark = pytest.mark.usefixtures("sandbox_only")


@pytest.fixture
def on_cluster(lab, tmp_path):
    """Return the arguments that point a command at these objects and the lab."""

    def arguments(*objs):
        (tmp_path / "a.yaml").write_bytes(as_bytes(list(objs)))
        return [
            tmp_path / "a.yaml",
            "--kubeconfig",
            lab.cluster.kubeconfig,
            "--context",
            "sandbox",
            "-n",
            lab.namespace,
        ]

    return arguments


def test_plan_shows_the_order_and_the_preflight_and_writes_nothing(lab, on_cluster):
    objs = [o.deployment("b"), o.config_map("a"), o.namespace(lab.namespace)]
    done = run("tacker-k8s", "plan", *on_cluster(*objs), "-o", "json")
    steps = [
        (s["step"], s["action"], s["kind"]) for s in json.loads(done.stdout)["objects"]
    ]
    assert (done.returncode, steps) == (
        0,
        [
            (1, "share", "Namespace"),
            (2, "create", "ConfigMap"),
            (3, "create", "Deployment"),
        ],
    )
    done = run("tacker-k8s", "plan", *on_cluster(*objs, o.service("c", typo=1)))
    assert_says(done.stdout, "a.yaml:4: error: Service", 'unknown field "spec.typo"')
    assert (done.returncode, lab.contents()) == (1, [])


def test_what_plan_prints_is_what_kubectl_takes(lab, on_cluster):
    printed = run(
        "tacker-k8s",
        "plan",
        *on_cluster(o.config_map("a", y="n", k="1e3")),
        "-o",
        "yaml",
    ).stdout
    lab.kubectl("create", "-f", "-", input=printed.encode())
    assert lab.find(o.config_map("a"))["data"] == {"y": "n", "k": "1e3"}


def test_try_narrates_and_cleans_up(lab, on_cluster):
    done = run(
        "tacker-k8s", "try", *on_cluster(o.deployment("a", "slow-1"), o.secret("b"))
    )
    name = f"Deployment {lab.namespace}/a"
    assert_says(
        done.stdout,
        f"{name}: 0 of 1 replicas ready",
        f"{name}: ready",
        f"{name}: deleted",
    )
    assert (done.returncode, lab.contents(), "\033" in done.stdout) == (0, [], False)


def test_try_gives_the_drivers_diagnosis(lab, on_cluster):
    done = run("tacker-k8s", "try", *on_cluster(o.job("a", "crash")), "-o", "json")
    [failure] = (
        line for line in map(json.loads, done.stdout.splitlines()) if "severity" in line
    )
    assert (failure["line"], "exit code 3" in failure["message"]) == (1, True)
    assert (done.returncode, lab.contents()) == (1, [])


def test_try_cleans_up_on_ctrl_c(lab, on_cluster):
    with subprocess.Popen(
        [SCRIPTS / "tacker-k8s", "try", *on_cluster(o.stateful_set("a", "unready"))]
    ) as process:
        wait_for(lab.pods, "the Pod")
        process.send_signal(signal.SIGINT)
    assert (process.returncode, lab.contents()) == (1, [])


def test_try_holds_until_a_key_is_pressed_and_colours_a_terminal(lab, on_cluster):
    screen, terminal = pty.openpty()
    command = [SCRIPTS / "tacker-k8s", "try", "--hold", *on_cluster(o.pod("a"))]
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"}
    with subprocess.Popen(
        command, stdin=terminal, stdout=terminal, stderr=terminal, env=environment
    ) as process:
        os.close(terminal)
        shown = b""
        while b"Press a key" not in shown:
            shown += os.read(screen, 4096)
        assert (lab.contents(), b"\033[32mready" in shown) == (["Pod/a"], True)
        os.write(screen, b"x")
    os.close(screen)
    assert (process.returncode, lab.contents()) == (0, [])


def on_tacker(lab, command, instance, *flags):
    return run(
        "tacker-k8s", command, instance, "--config-file", lab.host.config_file, *flags
    )


def test_status_tells_each_way_that_an_object_can_stand(lab):
    files = [
        *(
            o.deployment("scaled", container={"resources": {"limits": {"cpu": 0.5}}}),
            o.pod("sick"),
        ),
        *(
            o.config_map("missing"),
            o.config_map("replaced"),
            o.secret("changed"),
            o.service("fine"),
        ),
    ]
    cnf = lab.cnf(files, vdus={"scaled": 1}).up()
    cnf.instance.scale("OUT", "scaled").completes()
    assert (
        on_tacker(lab, "status", cnf.instance.show()["vnfInstanceName"]).returncode == 0
    )
    lab.delete(files[2])
    lab.delete(files[3])
    lab.create(files[3])
    lab.patch(files[4], {"stringData": {"key": "another value"}})
    unready = {"type": "Ready", "status": "False", "reason": "ProbeFailed"}
    lab.patch(files[1], {"status": {"conditions": [unready]}}, "/status")
    done = on_tacker(lab, "status", cnf.id, "-o", "json")
    found = {entry["name"]: entry for entry in json.loads(done.stdout)}
    states = {name: name for name in ("missing", "replaced", "changed")}
    assert {n: e["state"] for n, e in found.items()} == states | {
        "scaled": "ready",
        "fine": "ready",
        "sick": "not ready",
    }
    assert (found["changed"]["changed"], "ProbeFailed" in found["sick"]["detail"]) == (
        ["data.key"],
        True,
    )
    assert (done.returncode, "value" in done.stdout) == (1, False)
    cnf.down(leaving=["ConfigMap/replaced"])


@pytest.mark.parametrize(
    "command", ["status", pytest.param("recover", marks=pytest.mark.slow)]
)
def test_a_wrong_instance_or_file_gets_a_message(lab, command):
    assert (
        on_tacker(lab, command, "nobody").stderr
        == "error: no VNF instances have the name or id nobody\n"
    )
    done = run("tacker-k8s", command, "a", "--config-file", "absent.conf")
    assert (done.returncode, done.stderr.count("\n"), "absent.conf" in done.stderr) == (
        1,
        1,
        True,
    )


@pytest.mark.slow
def test_recover_cleans_up_after_an_instantiate_that_was_marked_failed(lab):
    cnf = lab.cnf([o.config_map("a"), o.deployment("b", "unready")])
    operation = cnf.instantiate()
    wait_for(lab.pods, "the Pod")
    assert "a conductor is working" in on_tacker(lab, "recover", cnf.id, "--yes").stderr
    lab.delete(cnf.defined[1])
    operation.fails()
    sql(
        lab.host,
        "UPDATE vnf_lcm_op_occs SET error_point = 0 WHERE id = :id",
        id=operation.id,
    )
    assert "from 0 to 4" in on_tacker(lab, "recover", cnf.id, "--yes").stdout
    operation.mark_failed()
    assert f"ConfigMap {lab.namespace}/a" in on_tacker(lab, "recover", cnf.id).stdout
    assert "ConfigMap/a" in lab.contents()
    assert on_tacker(lab, "recover", cnf.id, "--yes").returncode == 0
    cnf.assert_gone()
    assert on_tacker(lab, "recover", cnf.id).stdout == "Nothing to recover.\n"


@shared.needs_shared
@pytest.mark.slow
def test_from_the_free5gc_folder_to_a_scaled_instance_with_the_openstack_client(
    lab, tmp_path
):
    def openstack(*words):
        done = run(
            "openstack",
            "--os-auth-type=none",
            f"--os-endpoint={lab.host.vnfm.url}",
            *words,
            cwd=tmp_path,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def completed(count):
        path = f"/vnflcm/v1/vnf_lcm_op_occs?filter=(eq,vnfInstanceId,{instance})"
        wait_for(
            lambda: (
                [one["operationState"] for one in lab.host.vnfm.call("GET", path)]
                == ["COMPLETED"] * count
            ),
            "the operation",
            120,
            0.5,
        )

    lab.create_crd(defined_in(shared.corpus_set("multus")[0])[0])
    packed = run(
        "tacker-k8s",
        "pack",
        shared.SHARED / "corpus/free5gc",
        "--scalable",
        "-n",
        lab.namespace,
        "-o",
        "cnf.zip",
        cwd=tmp_path,
    )
    assert "objects: 40" in packed.stdout
    package = openstack("vnf", "package", "create", "-fvalue", "-cID")
    openstack("vnf", "package", "upload", "--path", "cnf.zip", package)
    vnfd = wait_for(
        lambda: openstack("vnf", "package", "show", package, "-fjson").partition(
            '"VNFD ID": "'
        )[2][:36],
        "onboarding",
    )
    instance = openstack("vnflcm", "create", vnfd, "-fvalue", "-cID")
    openstack("vnflcm", "instantiate", instance, "cnf.request.json")
    completed(1)
    before = len(lab.pods())
    assert before == len(lab.all("Deployment", "apps/v1", labelSelector=LABEL)) + 1
    openstack(
        "vnflcm", "scale", "--type", "SCALE_OUT", "--aspect-id", "free5gc-amf", instance
    )
    completed(2)
    assert len(lab.pods()) == before + 1
    openstack("vnflcm", "terminate", "--termination-type", "FORCEFUL", instance)
    completed(3)
    assert lab.contents() == []
