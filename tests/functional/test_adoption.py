"""Adopting a Helm release, or what kubectl applied."""

import json
import threading

import pytest

from tacker_k8s_driver.rules.ownership import LABEL
from tests import objects as o
from tests import shared
from tests.functional import charts
from tests.functional.fleets import Fleet
from tests.functional.lab import defined_in, uids

pytestmark = pytest.mark.usefixtures("sandbox_only")
LOGIN = o.secret("login", drawn="{{ randAlphaNum 16 }}", given="{{ .Values.password }}")
GIVEN = "only-helm-knows-it"


def database(terminal, *more, version="1.0.0"):
    check = charts.hook(o.job("check"), "pre-install,pre-upgrade")
    settings = o.config_map("settings", text="{{ .Values.text }}")
    db = o.stateful_set("db")
    # As with a checksum of a password that an upgrade looks up, and an install draws.
    checksum = {"checksum": "{{ if .Release.IsInstall }}drawn{{ else }}found{{ end }}"}
    db["spec"]["template"]["metadata"]["annotations"] = checksum
    templates = LOGIN, settings, charts.web(), db, check, *more
    path = terminal.folder / f"web-{version}.tgz"
    path.write_bytes(charts.chart(*templates, version=version))
    return path


def install(lab, chart):
    values = f"password={GIVEN},text=by hand,replicaCount=2"
    charts.helm(lab, "install", "old", chart, "--set", values, "--wait")


def running(lab):
    return lab.find(LOGIN)["data"], uids(lab.pods("old")), uids(lab.pods("db"))


def labelled(lab):
    kinds = "all,secrets,configmaps,persistentvolumeclaims"
    return lab.by_kubectl("get", kinds, "-l", LABEL, "-oname").split()


def adopt_and_live(terminal, lab):
    install(lab, chart := database(terminal))
    before = running(lab)
    terminal.deploy(chart, "--adopt", "--release", "old").exits(
        1, f"Would adopt: Release {lab.namespace}/old", "no terminal to ask"
    )
    assert labelled(lab) == []

    adopted = terminal.deploy(chart, "--adopt", "--release", "old", "--yes").ok()
    assert "Would update" not in adopted.out
    assert (running(lab), charts.history(lab, "old")) == (
        before,
        ["superseded", "deployed"],
    )
    terminal.on_it("status").ok()
    assert terminal.on_it("diff").ok().out == ""

    terminal.on_it(
        "update", database(terminal, version="2.0.0"), "--set", "text=new"
    ).ok()
    assert lab.find(o.config_map("settings"))["data"] == {"text": "new"}
    assert running(lab)[:2] == before[:2]
    assert GIVEN not in json.dumps(terminal.instance()) + lab.host.log() + adopted.out
    terminal.on_it("delete", "--yes", "--delete-data").ok()
    assert lab.contents() == []


@pytest.mark.both_apis(slow=True)
def test_a_release_is_adopted_as_it_runs(terminal, lab):
    adopt_and_live(terminal, lab)


@pytest.mark.slow
def test_a_release_of_either_helm(either_helm, terminal, lab):
    adopt_and_live(terminal, lab)


@pytest.mark.both_apis(slow=True)
def test_a_failed_adoption_restores_and_deletes_nothing(terminal, lab):
    install(lab, chart := database(terminal))
    before, contents = running(lab), set(lab.contents())
    worse = database(terminal, o.config_map("added"), version="2.0.0")
    adopt = "--adopt", "--release", "old", "--yes"
    terminal.deploy(worse, *adopt, "--set", "image=INVALID").exits(
        1, "Would create: ConfigMap", "what ran before was restored", "InvalidImageName"
    )
    assert running(lab)[:2] == before[:2]
    assert (labelled(lab), terminal.instance()) == ([], None)
    assert {name for name in contents if "Pod/check" not in name} <= set(lab.contents())
    assert not lab.find(o.config_map("added"))
    assert charts.releases(lab) == {"old": "deployed"}

    before = running(lab)
    terminal.deploy(chart, *adopt).ok()
    owner = terminal.instance()["id"]
    terminal("deploy", f"{terminal.name}-2", chart, "-n", lab.namespace, *adopt).exits(
        1, f"belongs to VNF instance {owner}"
    )
    terminal.on_it("status").ok()
    assert running(lab) == before


@pytest.mark.parametrize(
    "how",
    [
        "apply",
        pytest.param("apply --server-side", marks=pytest.mark.slow),
        pytest.param("create", marks=pytest.mark.slow),
    ],
)
def test_what_kubectl_made_is_adopted_by_a_fleet(terminal, lab, how):
    fleet = Fleet(terminal, "a")
    site, web = fleet.labs["a"], o.deployment("web")
    same = web, o.service("web", type="NodePort"), o.stateful_set("db"), o.job("once")
    old = terminal.write("old", *same, o.config_map("web", text="1", gone="x"))
    site.by_kubectl(*how.split(), "-f", old)
    for awaited in ("deployment/web", "statefulset/db"):
        site.by_kubectl("rollout", "status", awaited)
    before = uids(site.pods()), site.find(same[1])["spec"]

    new = terminal.write("new", *same, o.config_map("web", text="2"), o.secret("added"))
    fleet.cnfs["web"] = {"package": new.name, "adopt": True}
    terminal.export(
        KUBECONFIG=lab.cluster.write_kubeconfig(
            lab.namespace, fleet.proxies["a"].url, lab.cluster.token
        )
    )
    fleet("diff").exits(1, f"Would update: ConfigMap {site.namespace}/web\n", "adopts")
    fleet.apply()
    assert (uids(site.pods()), site.find(same[1])["spec"]) == before
    assert site.find(o.config_map("web"))["data"] == {"text": "2"}
    del fleet.cnfs["web"]["adopt"]
    fleet("status").ok()
    fleet.cnfs.clear()
    fleet.apply("--prune", "--delete-data")
    assert site.contents() == []


@pytest.mark.slow
def test_files_are_restored_and_only_nobodys_objects_are_adopted(terminal, lab):
    web, settings = o.deployment("web"), o.config_map("settings", text="1")
    lab.by_kubectl("apply", "-f", terminal.write("old", web, settings))
    lab.by_kubectl("rollout", "status", "deployment/web")
    pods = uids(lab.pods())
    worse = terminal.write(
        "new", o.deployment("web", "INVALID"), o.config_map("settings", text="2")
    )
    terminal.deploy(worse, "--adopt", "--yes").exits(1, "was restored")
    assert (lab.find(settings)["data"], labelled(lab)) == ({"text": "1"}, [])
    assert pods <= uids(lab.pods())

    other = lab.cnf(o.config_map("taken")).up()
    charts.helm(lab, "install", "theirs", charts.chart(o.config_map("helms")))
    greedy = terminal.write("greedy", web, o.config_map("taken"), o.config_map("helms"))
    terminal.deploy(greedy, "--adopt", "--yes").exits(
        1, f"belongs to VNF instance {other.id}", "belongs to Helm release"
    )
    other.assert_all_there()
    assert pods <= uids(lab.pods())

    terminal.deploy(terminal.write("fresh", o.secret("a")), "--adopt", "--yes").ok(
        "Nothing of it is there"
    )


@shared.needs_shared
@pytest.mark.slow
def test_free5gc_as_kubectl_applied_it(terminal, lab):
    lab.create_crd(defined_in(shared.corpus_set("multus")[0])[0])
    objects = defined_in(*shared.corpus_set("free5gc"))
    folder = terminal.write("core", *objects)
    lab.by_kubectl("apply", "-f", folder)
    lab.by_kubectl("wait", "--for=condition=Available", "deployment", "--all")
    lab.by_kubectl("rollout", "status", "statefulset/mongodb")
    pods = uids(lab.pods())
    adopted = terminal.deploy(folder, "--adopt", "--yes").ok("Would adopt")
    assert ("Would update" in adopted.out, uids(lab.pods())) == (False, pods)
    terminal.on_it("status").ok()
    terminal.on_it("delete", "--yes", "--delete-data").ok()
    assert lab.contents() == []


@pytest.mark.slow
@pytest.mark.both_apis
@pytest.mark.parametrize("made_by", ["helm", "kubectl"])
def test_of_two_adoptions_at_once_one_is_refused(terminal, made_by):
    fleet = Fleet(terminal, "a")
    site, sites = fleet.labs["a"], fleet.file["sites"]
    if made_by == "helm":
        install(site, package := database(terminal))
        fleet.cnfs["db"] = {"release": "old"}
    else:
        package = terminal.write("db", o.config_map("settings"), o.stateful_set("db"))
        site.by_kubectl("apply", "-f", package)
        site.by_kubectl("rollout", "status", "statefulset/db")
        fleet.cnfs["db"] = {}
    fleet.cnfs["db"] |= {"package": package.name, "adopt": True}
    sites["b"], pods = sites["a"], uids(site.pods("db"))
    # Each has planned before either writes.
    both = threading.Barrier(2, timeout=60)
    turns = iter(range(2))

    def hold(request):
        if request.is_write and next(turns, None) is not None:
            both.wait()

    fleet.proxies["a"].rule = hold
    outcomes = fleet.apply(code=1)
    assert sorted(outcomes.values()) == ["changed", "restored"]
    assert "belongs to VNF instance" in fleet.last.err
    del sites[max(outcomes, key=outcomes.get)]
    fleet.apply("--prune", "--delete-data")
    assert uids(site.pods("db")) == pods
    url, token = fleet.proxies["a"].url, site.cluster.token
    terminal.export(KUBECONFIG=site.cluster.write_kubeconfig(fleet.name, url, token))
    fleet("status").ok()


@pytest.mark.slow
@pytest.mark.both_apis
def test_the_adopted_values_last_as_long_as_the_data(terminal):
    fleet = Fleet(terminal, "a")
    site = fleet.labs["a"]
    install(site, chart := database(terminal))
    db = {"package": chart.name, "adopt": True, "release": "old"}
    bad = {"package": fleet.app("bad", "INVALID"), "vars": {"TEXT": "1"}}
    fleet.cnfs.update(db=db, bad=bad | {"needs": ["db"]})
    assert fleet.apply(code=1) == {"a": "failed"}
    del fleet.cnfs["bad"]
    fleet.cnfs["db"] = db | {"adopt": False}
    fleet("apply", "--yes").exits(1, "give it `adopt: true`")

    fleet.cnfs.clear()
    fleet.apply("--prune")
    assert "what it adopted goes too" in fleet.last.err
    fleet.cnfs["db"] = db
    fleet.apply()
    assert site.find(o.config_map("settings"))["data"] == {"text": "by hand"}
    fleet.cnfs.clear()
    fleet.apply("--prune", "--delete-data")
    assert (site.contents(), site.all("Secret")) == ([], [])
