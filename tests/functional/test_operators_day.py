"""deploy, diff, update, history, status and delete, through the REST API alone."""

import base64
import json
import shutil
import signal
import time

import pytest

from sandbox.processes import wait_for
from tacker_k8s_driver.model.metadata import PROGRESS
from tacker_k8s_driver.package import packer
from tacker_k8s_driver.package.request import RELEASES
from tests import objects as o
from tests import shared
from tests.functional import charts
from tests.functional.lab import as_bytes, assert_says, names, run, uids
from tests.functional.versions import either_source, uses

pytestmark = pytest.mark.usefixtures("sandbox_only")


def version(terminal, source, name, *objs):
    """Return a folder of manifests, or a chart, in which ${TEXT} is a site's value."""
    if source == "files":
        return terminal.write(name, *objs)
    folder = terminal.folder / name
    (folder / "templates").mkdir(parents=True)
    identity = {"apiVersion": "v2", "name": "web", "version": f"{name[1]}.0.0"}
    (folder / "Chart.yaml").write_bytes(as_bytes(identity))
    for number, obj in enumerate(objs):
        text = json.dumps(obj).replace("${TEXT}", "{{ .Values.TEXT }}")
        (folder / f"templates/{number}.yaml").write_text(text)
    return folder


@either_source
@pytest.mark.both_apis
def test_a_whole_life(terminal, lab, source):
    setting = "--var" if source == "files" else "--set"
    settings, extra = o.config_map("a", text="${TEXT}"), o.service("extra")

    def web(image=o.IMAGE):
        return o.deployment("web", image, container=uses("a"))

    steady = o.deployment("steady")
    # Otherwise the run on one API would find the package that the other onboarded.
    steady["metadata"]["annotations"] = {"api": lab.lcm_api}
    first = version(terminal, source, "v1", settings, web(), steady, extra)
    second = version(terminal, source, "v2", settings, web("busybox:1.37"), steady)
    broken = version(terminal, source, "v3", settings, web("INVALID"), steady)

    terminal.deploy(first, setting, "TEXT=one").ok("Onboarded", "COMPLETED")
    assert terminal.on_it("diff").ok().out == ""
    assert terminal.on_it("diff", first).ok().out == ""
    terminal.on_it("status").ok("Deployment", "ready")

    pods, spared = names(lab.pods("web")), uids(lab.pods("steady"))
    proxy = lab.proxy()
    through = lab.cluster.write_kubeconfig(lab.namespace, proxy.url, lab.cluster.token)
    shown = terminal.on_it("diff", second, "--kubeconfig", through).exits(
        1,
        f"--- live/Deployment/{lab.namespace}/web\n",
        f"\n-        image: {o.IMAGE}\n+        image: busybox:1.37\n",
        f"Would prune: Service {lab.namespace}/extra\n",
        f"Would restart the Pods: {pods[0]}\n",
    )
    assert "steady" not in shown.out
    assert [r.path for r in proxy.requests if r.is_write] == []

    terminal.on_it("update", second, "--yes").ok("at revision 2")
    assert lab.find(settings)["data"] == {"text": "one"}
    assert (lab.find(extra), uids(lab.pods("steady"))) == (None, spared)

    [rolled] = (
        terminal.on_it("diff", setting, "TEXT=two", "-ojson")
        .exits(1)
        .json["objects"][1:]
    )
    assert rolled["restartedPods"] == names(lab.pods("web"))
    updated = terminal.on_it("update", setting, "TEXT=two", "-ojson").ok().json
    assert (updated["state"], updated["revision"]) == ("COMPLETED", 3)

    failed = terminal.on_it("update", broken).exits(
        1, "InvalidImageName", "marked failed" if lab.lcm_api == "v1" else "ROLLED_BACK"
    )
    assert failed.err.startswith("error: the previous revision, 3, was restored\n")
    assert terminal.on_it("diff").ok().out == ""

    terminal.on_it("diff", "--revision", "1").exits(1, "Would create: Service")
    terminal.on_it("update", "--revision", "1").ok("at revision 4")
    value = "variable TEXT" if source == "files" else "value TEXT of web"
    history = terminal.on_it("history", "-ojson").ok().json
    restored = history.pop(3)
    assert (restored["outcome"], restored["revision"]) == ("restored", 3)
    assert [entry["changed"][0] for entry in history] == [
        "instantiated",
        "package",
        value,
        "back to revision 1",
    ]
    assert history[3]["vnfdId"] == history[0]["vnfdId"] != history[1]["vnfdId"]
    assert history[1]["version"] == ("1.0" if source == "files" else "2.0.0")
    assert all(entry["time"].endswith("Z") for entry in history)

    lab.by_kubectl("scale", "deployment/steady", "--replicas=2")
    lab.by_kubectl("label", "configmap/a", "added=yes")
    lab.delete(extra)
    drift = terminal.on_it("status", "-ojson").exits(1).json
    assert {e["name"]: e["changed"] or e["state"] for e in drift} == {
        "a": ["metadata.labels.added"],
        "extra": "missing",
        "steady": ["spec.replicas"],
        "web": "ready",
    }
    terminal.on_it("diff").exits(1, "-  replicas: 2\n+  replicas: 1", "-    added:")
    terminal.on_it("update").ok("Repair: COMPLETED", "at revision 4")
    terminal.on_it("status").ok()

    terminal.on_it("delete", "--yes").ok("is deleted")
    assert (lab.contents(), terminal.instance()) == ([], None)


@pytest.mark.core
@pytest.mark.both_apis
def test_a_failed_deploy_leaves_nothing_unless_told_to_keep_it(terminal, lab):
    folder = terminal.write("bad", o.config_map("a"), o.job("b", "crash"))
    failed = terminal.deploy(folder, "-ojson").exits(1, "all.yaml:2 Job", "exit code 3")
    assert (failed.json["state"], "exit code 3" in failed.json["error"]) == (
        "ROLLED_BACK",
        True,
    )
    assert (lab.contents(), terminal.instance()) == ([], None)

    kept = terminal.deploy(folder, "--keep").exits(1, f"op rollback {terminal.name}")
    assert "Onboarded" not in kept.out
    assert "ConfigMap/a" in lab.contents()
    terminal.on_it("status").exits(1, "INSTANTIATE is FAILED_TEMP", "exit code 3")
    terminal.deploy(folder).fails_in_one_line("is busy", "FAILED_TEMP", "op retry")
    terminal.on_it("op fail").fails_in_one_line("no fail while", "op rollback")
    terminal.on_it("op retry").exits(1, "exit code 3")
    terminal.on_it("delete", "--yes").ok("ROLLED_BACK")
    assert (lab.contents(), terminal.instance()) == ([], None)


def test_an_update_that_is_kept_or_refused(terminal, lab):
    web = o.deployment("web")
    terminal.deploy(terminal.write("v1", web, o.service("s"))).ok()
    broken = terminal.write("v2", o.secret("new"), o.deployment("web", "INVALID"))
    terminal.on_it("update", broken, "--keep", "--yes").exits(1, "op fail")
    terminal.on_it("update").fails_in_one_line("its HEAL is FAILED_TEMP", "op fail")
    terminal.on_it("heal", "--yes").fails_in_one_line("its HEAL is FAILED_TEMP")
    terminal.on_it("diff").exits(1, f"Would prune: Secret {lab.namespace}/new")
    terminal.on_it("op fail").ok("FAILED")
    terminal.on_it("update", "--yes").ok()
    assert lab.find(o.secret("new")) is None

    headless = terminal.write("v3", web, o.service("s", clusterIP="None"))
    terminal.on_it("diff", headless).exits(1, "would be refused", "+  clusterIP: None")
    terminal.on_it("update", headless).exits(1, "nothing was changed", "--replace")
    terminal.on_it("diff", headless, "--replace").exits(1, "Would replace: Service")
    terminal.on_it("update", "--replace", headless, "--yes").ok("revision 2")
    terminal.on_it("update", "--revision", "9").exits(1, "the revisions are 1 to 2")
    terminal.on_it("delete", "--force", "--yes").ok()


@pytest.mark.both_apis(slow=True)
def test_scale_and_heal(terminal, lab):
    folder = terminal.write("v1", o.deployment("a"), o.stateful_set("b"))
    terminal.deploy(folder, "--scalable").ok()
    terminal.on_it("scale", "--out").fails_in_one_line("a (at level 0), b (at level 0)")
    terminal.on_it("scale", "a", "--to", "2").ok("a is at level 2")
    terminal.on_it("scale", "a", "--in").ok("a is at level 1")
    terminal.on_it("scale", "a", "--to", "1").ok("already")
    terminal.on_it("scale", "a", "--out", "50").fails_in_one_line("Tacker answered 4")
    assert len(lab.pods("a")) == 2
    terminal.on_it("status").ok("data-b-0")
    assert terminal.on_it("diff", folder).ok().out == ""

    sick, well = names(lab.pods("a"))
    terminal.on_it("heal", "nobody").fails_in_one_line("no Pod or VNFC nobody", sick)
    terminal.on_it("heal", sick).ok()
    assert {sick, well} & set(names(lab.pods("a"))) == {well}
    terminal.on_it("heal", "--yes").ok()
    assert well not in names(lab.pods("a"))
    terminal.on_it("delete", "--yes", "--delete-data").ok()
    assert lab.contents() == []


@pytest.mark.both_apis(slow=True)
def test_diff_masks_secrets_and_what_is_made_of_them(terminal, lab):
    def site(password):
        return o.secret("site", **{"values.yaml": f"password: {password}"})

    template = o.config_map(
        "a", url="db://{{ .Values.password | upper }}@host", plain="x"
    )
    secret = o.secret("own", same="stays-the-same", key="{{ .Values.key }}")
    (chart := terminal.folder / "web.tgz").write_bytes(charts.chart(template, secret))
    release = {"helmreleasename": "web", "helmvalues_from": [{"secret": "site"}]}
    (request := terminal.folder / "request.json").write_text(
        json.dumps({"additionalParams": {"using_helm_install_param": [release]}})
    )
    lab.create(site("old-password"))
    terminal.deploy(chart, "--request", request, "--set", "key=first-key").ok()
    lab.replace(site("new-password"))

    shown = terminal.on_it("diff", "--set", "key=second-key").exits(
        1,
        "-  url: '*** (before)'\n+  url: '*** (after)'\n",
        "-  key: '*** (before)'\n+  key: '*** (after)'\n",
        "   same: '***'\n",
        "   plain: x\n",
    )
    for value in ("PASSWORD", "password", "first-key", "second-key", "stays-the-same"):
        assert value not in shown.out
        assert base64.b64encode(value.encode()).decode()[:8] not in shown.out
    terminal.on_it("delete", "--yes").ok()


@pytest.mark.both_apis(slow=True)
def test_a_null_among_the_values_is_no_drift_and_stays(terminal, lab):
    template = o.config_map("a", has="{{ hasKey .Values `gone` }}", n="{{ .Values.n }}")
    (chart := terminal.folder / "web.tgz").write_bytes(
        charts.chart(template, values={"gone": 1})
    )
    (values := terminal.folder / "site.yaml").write_text('gone: null\n"n": one\n')
    terminal.deploy(chart, "--values", values).ok()
    assert terminal.on_it("diff").ok().out == ""
    terminal.on_it("update", "--set", "n=two").ok()
    assert lab.find(template)["data"] == {"has": "false", "n": "two"}
    assert terminal.on_it("diff").ok().out == ""

    terminal.on_it("update", "--values", values).ok()
    assert lab.find(template)["data"] == {"has": "false", "n": "one"}

    charts.helm(lab, "upgrade", "web", chart, "--set", "n=by-hand")
    terminal.on_it("status").exits(1, "somebody has upgraded it")
    charts.helm(lab, "uninstall", "web")
    terminal.on_it("status").exits(1, "no revision is deployed")
    terminal.on_it("diff").exits(1, "Would create: ConfigMap")
    terminal.on_it("delete", "--yes").ok()


@pytest.mark.core
@pytest.mark.both_apis(slow=True)
def test_variables_stay_until_they_are_unset(terminal, lab):
    both = terminal.write("v1", o.config_map("a", x="${X}", y="${Y}"))
    one = terminal.write("v2", o.config_map("a", x="${X}"))
    terminal.deploy(both, "--var", "X=001", "--var", "Y=ü, 'y'").ok()
    terminal.on_it("update", "--var", "X=002").ok()
    assert lab.find(o.config_map("a"))["data"] == {"x": "002", "y": "ü, 'y'"}
    terminal.on_it("update", "--set", "x=1").fails_in_one_line("files take --var")
    terminal.on_it("update", "--unset", "Z").fails_in_one_line("are X, Y")
    terminal.on_it("update", one).exits(1, "no file has ${Y}")
    terminal.on_it("update", one, "--unset", "Y", "--yes").ok()
    assert lab.find(o.config_map("a"))["data"] == {"x": "002"}
    terminal.on_it("delete", "--yes").ok()


def test_a_vendors_package_as_a_folder_and_by_its_id(terminal, lab):
    files = shared.package_files(shared.ROOT / "examples/curry")
    folder = terminal.folder / "curry"
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    request = shutil.copy(shared.ROOT / "examples/curry.request.json", terminal.folder)
    vim = lab.vim()
    terminal.deploy(folder, "--vim", "nowhere").fails_in_one_line("no Kubernetes VIM")
    terminal.deploy(folder, "--vim", vim).ok("Onboarded")
    instance = terminal.instance()
    assert instance["vimConnectionInfo"][0]["vimId"] == vim
    terminal.deploy(folder).fails_in_one_line("exists already", "tacker-k8s update")
    terminal("status", instance["id"]).ok()
    terminal.on_it("delete", "--yes").ok()

    terminal.deploy(instance["vnfdId"], "--request", request).ok()
    edited = shared.with_artifacts(
        files, {"Files/kubernetes/a.yaml": as_bytes(o.secret("a"))}
    )
    (other := terminal.folder / "edited.zip").write_bytes(packer.zipped(edited))
    for command, code in (("update", 1), ("diff", 2)):
        terminal.on_it(command, other).exits(code, "a descriptor_id of its own")
    terminal.on_it("delete", "--yes").ok()


@pytest.mark.both_apis(slow=True)
def test_a_sites_values_outlast_a_package_with_no_defaults(terminal, lab):
    settings = o.config_map("a", site="{{ .Values.site }}", own="{{ .Values.own }}")

    def vendors(number):
        path = f"Files/kubernetes/web-{number}.tgz"
        chart = charts.chart(settings, values={"own": f"v{number}"})
        files, _ = packer.package_files(lab.namespace, {path: chart})
        params = {"use_helm": True, RELEASES: [charts.local("web", path=path)]}
        request = {"flavourId": "simple", "additionalParams": params}
        (terminal.folder / f"v{number}.request.json").write_text(json.dumps(request))
        (zipped := terminal.folder / f"v{number}.zip").write_bytes(packer.zipped(files))
        return zipped

    terminal.deploy(vendors(1), "--set", "site=mine").ok()
    terminal.on_it("update", vendors(2)).ok()
    assert lab.find(settings)["data"] == {"site": "mine", "own": "v2"}
    terminal.on_it("delete", "--yes").ok()


def test_diff_tells_the_prunes_of_a_chart_that_brings_a_crd(terminal, lab):
    first, second = terminal.folder / "1.tgz", terminal.folder / "2.tgz"
    first.write_bytes(charts.chart(o.config_map("a"), o.service("dropped")))
    second.write_bytes(charts.chart(o.config_map("a"), crds=[o.crd(lab.group)]))
    terminal.deploy(first).ok()
    terminal.on_it("diff", second).exits(1, "Would prune: Service", "create: CustomRes")
    terminal.on_it("delete", "--yes").ok()


@pytest.mark.both_apis(slow=True)
def test_diff_masks_what_a_failed_update_took_from_a_secret(terminal, lab):
    terminal.deploy(terminal.write("v1", o.config_map("a"))).ok()
    lab.create(o.secret("site", PASSWORD="not-for-show"))
    params = {"customize": {"variables_from": [{"secret": "site"}]}}
    (request := terminal.folder / "site.json").write_text(
        json.dumps({"additionalParams": params})
    )
    broken = terminal.write(
        "v2", o.config_map("a", key="${PASSWORD}"), o.job("b", "crash")
    )
    terminal.on_it("update", broken, "--request", request, "--keep").exits(1)
    assert "not-for-show" not in terminal.on_it("diff").exits(1, "*** (before)").out
    terminal.on_it("delete", "--yes").ok()


def test_objects_of_one_kind_in_two_versions_are_no_drift(terminal):
    def autoscaler(version, name, **spec):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
        spec |= {"maxReplicas": 2, "scaleTargetRef": target}
        return o.obj(
            f"autoscaling/{version}", "HorizontalPodAutoscaler", name, spec=spec
        )

    old = autoscaler("v1", "a", targetCPUUtilizationPercentage=50)
    terminal.deploy(
        terminal.write("v1", old, autoscaler("v2", "b"), autoscaler("v2", "c"))
    ).ok()
    terminal.on_it("status").ok()
    terminal.on_it("delete", "--yes").ok()


@pytest.mark.both_apis
def test_progress_is_in_the_metadata_while_an_operation_runs(lab):
    cnf = lab.cnf([o.config_map("a"), o.deployment("b"), o.deployment("c", "unready")])
    cnf.instance = lab.vnfm.create_instance(cnf.vnfd_id, metadata={"mine": "stays"})
    operation = cnf.instantiate()

    def line():
        return cnf.instance.show()["metadata"].get(PROGRESS, "")

    wait_for(lambda: line().startswith("2 of 3 ready"), "the line")
    assert_says(line(), "; waiting for Deployment c: 0 of 1 replicas ready")
    lab.delete(cnf.defined[2])
    operation.fails()
    # The v2 API stores nothing of an operation that has failed.
    noted = ["namespace", "tenant", "tacker-k8s-driver/version"] * (lab.lcm_api == "v1")
    assert cnf.instance.show()["metadata"].keys() == {"mine", *noted}

    lab.patch(cnf.defined[0], {"metadata": {"finalizers": ["example.org/hold"]}})
    lab.host.vnfm.send("POST", f"{operation.path}/rollback")
    wait_for(lambda: "waiting for ConfigMap a: held by finalizer" in line(), "the line")
    lab.patch(cnf.defined[0], {"metadata": {"finalizers": None}})
    operation.expect("ROLLED_BACK")
    assert line() == ""


def test_progress_is_written_at_most_once_in_two_seconds(lab):
    cnf = lab.cnf([o.deployment(f"d{n}", f"slow-{n / 2}") for n in range(2, 12)])
    began, operation, lines = time.monotonic(), cnf.instantiate(), set()
    while operation.refresh() in ("STARTING", "PROCESSING"):
        lines.add(cnf.instance.show().get("metadata", {}).get(PROGRESS))
        time.sleep(0.1)
    operation.completes()
    assert 1 <= len(lines - {None}) <= (time.monotonic() - began) / 2
    assert PROGRESS not in cnf.instance.show()["metadata"]
    cnf.down()


def test_at_a_terminal(terminal, lab):
    gate = o.deployment("gate")
    first = terminal.write("v1", o.deployment("web", "after-gate"), o.service("s"))
    words = "deploy", terminal.name, first, "-n", lab.namespace
    with terminal.at_a_screen(*words) as screen:
        screen.until("1 of 2 ready; waiting for Deployment web")
        screen.process.send_signal(signal.SIGINT)
        screen.until(f"`tacker-k8s op cancel {terminal.name}`")
        assert screen.process.wait() == 130
        assert_says(screen.shown, "\r\033[K", f"`tacker-k8s op follow {terminal.name}`")
    terminal.on_it("delete").fails_in_one_line("its INSTANTIATE is PROCESSING")
    terminal.on_it("op cancel").ok("FAILED_TEMP", "op retry")
    lab.create(gate)
    terminal.on_it("op retry").ok("COMPLETED")
    terminal.on_it("op follow").ok("Instantiate: COMPLETED")

    second = terminal.write("v2", o.deployment("web", "after-gate"))
    # With no cluster to ask, the two packages tell what would go.
    for flags in ((), ("--kubeconfig", terminal.folder / "absent")):
        with terminal.at_a_screen("update", terminal.name, second, *flags) as screen:
            screen.until("Would prune: Service").until("[y/N]").type("\n")
            assert screen.process.wait() == 1
    assert lab.find(o.service("s"))
    with terminal.at_a_screen("update", terminal.name) as screen:
        assert "[y/N]" not in screen.until("COMPLETED").shown
    with terminal.at_a_screen("delete", terminal.name) as screen:
        screen.until("[y/N]").type("y\n").until("is deleted")
    assert terminal.instance() is None


def test_a_pipe_gets_progress_as_plain_lines(terminal, lab):
    folder = terminal.write("v1", o.deployment("web", "slow-5"))
    done = run("tacker-k8s", "deploy", terminal.name, folder, "-n", lab.namespace)
    assert "\n  0 of 1 ready; waiting for Deployment web: " in done.stdout
    assert (done.returncode, "\033" in done.stdout) == (0, False)
    terminal.on_it("delete", "--yes").ok()
