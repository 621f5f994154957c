"""Instances that earlier releases themselves made, in every state, go on working."""

import contextlib
import os

import pytest

from sandbox import history
from sandbox.proxy import Fault
from sandbox.tacker_host import OUR_DRIVER, STOCK_CONDUCTOR
from tacker_k8s_driver.package.request import FILES
from tests import objects as o
from tests.functional import charts, versions
from tests.functional.charts import chart, helm_cnf, hook, kept, local, web
from tests.functional.lab import Lab, paths_of, uid, uids
from tests.functional.terminal import Terminal

# The first test also runs the beginnings of all stories.
pytestmark = [pytest.mark.usefixtures("sandbox_only"), pytest.mark.timeout(900)]
COMMITS = {"0.1.0": "fa7c11a", "0.2.0": "5fda520"}
LATE = {"envFrom": [{"configMapRef": {"name": "late"}}]}
PASSWORD = o.secret("db", password="{{ randAlphaNum 20 }}")


def files_that_run(lab):
    files = [o.config_map("a"), o.deployment("b"), o.stateful_set("db"), o.pod("bare")]
    cnf = lab.cnf(files, vdus={"b": 1}).up()
    cnf.instance.scale("OUT", "b").completes()
    claim = lab.find(o.claim("data-db-0"))
    yield
    cnf.instance.scale("OUT", "b").completes()
    cnf.instance.heal(*cnf.vnfcs().values()).completes()
    cnf.instance.heal().completes()
    cnf.assert_vnfcs_are_the_pods(5)
    assert uid(lab.find(claim)) == uid(claim)
    cnf.down()


def a_release_that_runs(lab):
    by_revision = hook(o.job("r{{ .Release.Revision }}"), "pre-install,pre-upgrade")
    peers = charts.for_each_replica(o.service("peer-{{ $i }}"))
    data = chart(
        web(),
        PASSWORD,
        by_revision,
        peers,
        kept(o.claim("kept")),
        hook(o.job("drain"), "pre-delete"),
    )
    cnf = helm_cnf(
        lab,
        data,
        local("a", "imsi=999700000000001"),
        vdus="a",
        files=[o.secret("ignored")],
    ).up()
    cnf.instance.scale("OUT", "a", 2).completes()
    secret = lab.find(PASSWORD)
    assert "helm" in [entry["manager"] for entry in secret["metadata"]["managedFields"]]
    yield
    pods = uids(lab.pods("a"))
    cnf.instance.scale("IN", "a").completes()
    assert uids(lab.pods("a")) < pods
    assert not lab.find(o.service("peer-2"))
    cnf.instance.heal().completes()
    assert lab.find(secret)["data"] == secret["data"]
    assert not lab.find(o.secret("ignored"))
    cnf.assert_vnfcs_are_the_pods(2)
    cnf.down(leaving=["PersistentVolumeClaim/kept"], terminationType="GRACEFUL")


def updated(lab, source):
    def version(image, **more):
        twice = {"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]}
        # Helm 4 refuses a repeated name.
        container = (twice if source == "files" else {}) | more
        return [o.deployment("a", image, container=container), o.deployment("b")]

    cnf = versions.cnf(lab, source, version("v1", workingDir="/")).up()
    yield
    pods = uids(lab.pods())
    cnf.update().completes()
    assert uids(lab.pods()) == pods
    cnf.update(vnfdId=versions.package(lab, source, version("v2"))).completes()
    assert "workingDir" not in lab.pods("a")[0]["spec"]["containers"][0]
    cnf.update(revision=1).completes()
    assert versions.images(lab.pods("a")) == ["v1"]
    assert uids(lab.pods("b")) < pods
    cnf.down()


def a_release_that_gains_files(lab):
    cnf = helm_cnf(lab, chart()).up()
    yield
    files = [o.deployment("upf")]
    second = charts.onboard(lab, chart(version="2.0.0"), files=files)
    cnf.update(vnfdId=second, params={FILES: paths_of(files)}).completes()
    cnf.update().completes()
    assert lab.find(files[0])
    cnf.down()


def failed_instantiate(lab, make, then):
    cnf = make(lab)
    operation = cnf.instantiate()
    operation.fails()
    secret = lab.find(PASSWORD)
    yield
    if then == "rollback":
        operation.rollback().expect("ROLLED_BACK")
        cnf.assert_gone()
        return
    lab.create(o.config_map("late"))
    operation.retry().completes()
    assert lab.find(secret)["data"] == secret["data"]
    cnf.assert_vnfcs_are_the_pods(1)
    cnf.down(leaving=["ConfigMap/late"])


def needy_files(lab):
    return lab.cnf([o.secret("db"), o.deployment("a", container=LATE)], failure_grace=2)


def needy_chart(lab):
    return helm_cnf(
        lab, chart(PASSWORD, o.deployment("a", container=LATE)), failure_grace=2
    )


def needy_hook(lab):
    needy = hook(o.job("seed", container=LATE), "post-install")
    return helm_cnf(lab, chart(PASSWORD, web(), needy), failure_grace=2)


def failed_scale(lab):
    lab.set_quota(pods="1")
    cnf = helm_cnf(lab, chart(), vdus="a", failure_grace=1).up()
    operation = cnf.instance.scale("OUT", "a")
    operation.fails()
    yield
    operation.rollback().expect("ROLLED_BACK")
    assert lab.find(o.deployment("a"))["spec"]["replicas"] == 1
    cnf.down()


def half_healed(lab, source, failing):
    proxy, objs = lab.proxy(), [o.config_map("a"), o.stateful_set("db")]
    cnf = (
        lab.cnf(objs, vim=proxy.vim)
        if source == "files"
        else helm_cnf(lab, chart(*objs), vim=proxy.vim)
    )
    cnf.up()
    claim, pods = lab.find(o.claim("data-db-0")), uids(lab.pods())
    proxy.rule = lambda r: (
        Fault.TOKEN_EXPIRED
        if r.is_write
        and (r.method == "DELETE") == (failing == "deleting")
        and "configmaps" in r.path
        else None
    )
    operation = cnf.instance.heal()
    operation.fails()
    proxy.lift()
    yield
    operation.retry().completes()
    assert uid(lab.find(claim)) == uid(claim)
    assert not pods & uids(lab.pods())
    cnf.assert_vnfcs_are_the_pods(1)
    cnf.down()


def with_revisions(lab, source):
    password = PASSWORD if source == "chart" else o.secret("db")

    def version(image):
        return [password, o.deployment("a", image), o.stateful_set("db")]

    cnf = versions.cnf(lab, source, version("v1"), "a").up()
    cnf.twin()  # 0.2.0 cannot commit a member's update of a package's last instance
    cnf.update(vnfdId=versions.package(lab, source, version("v2"), "a")).completes()
    cnf.instance.scale("OUT", "a").completes()
    secret, pods = lab.find(password), uids(lab.pods())
    terminal = yield
    terminal("status", cnf.id).ok()
    terminal("history", cnf.id).ok("1 ", "2 ")
    failing = versions.package(lab, source, version("INVALID"), "a")
    failure = cnf.update(vnfdId=failing).fails_for_good()
    assert "was restored" in failure
    assert uids(lab.pods()) == pods
    cnf.update(revision=1).completes()
    assert versions.images(lab.pods("a")) == ["v1", "v1"]
    assert lab.find(secret)["data"] == secret["data"]
    terminal("status", cnf.id).ok()
    cnf.down()


def never_committed(lab, source):
    cnf = versions.cnf(lab, source, [o.deployment("a", "v1")]).up()
    second = versions.package(lab, source, [o.deployment("a", "v2")])
    operation = cnf.update(vnfdId=second)
    assert "InvalidRequestError" in operation.fails()
    pods = uids(lab.pods())
    yield
    operation.retry().completes()
    assert (cnf.instance.show()["vnfdId"], uids(lab.pods())) == (second, pods)
    cnf.down()


def half_updated(lab, source, then):
    first = [o.deployment("a", "v1"), o.config_map("of-v1")]
    needy = o.deployment("a", "v2", container=LATE | {"workingDir": "/"})
    second = versions.package(lab, source, [needy, o.config_map("of-v2")])
    cnf = versions.cnf(lab, source, first, failure_grace=1).up()
    operation = cnf.update(vnfdId=second, on_failure="keep")
    operation.fails()
    terminal = yield
    terminal("status", cnf.id).exits(1)
    lab.create(o.config_map("late"))
    if then == "retry":
        operation.retry().completes()
    else:
        operation.mark_failed()
        cnf.update().completes()
    [pod], at = lab.pods(), "v2" if then == "retry" else "v1"
    assert versions.images([pod]) == [at]
    assert ("workingDir" in pod["spec"]["containers"][0]) == (at == "v2")
    assert [c for c in lab.contents() if "/of-" in c] == [f"ConfigMap/of-{at}"]
    terminal("status", cnf.id).ok()
    cnf.down(leaving=["ConfigMap/late"])


def story(function, *arguments):
    words = [function.__name__, *(getattr(a, "__name__", a) for a in arguments)]
    return " ".join(words), lambda lab: function(lab, *arguments)


# Each runs under its release up to its ``yield``, and under today's driver from there.
OF_0_1_0 = dict(
    [
        *map(
            story,
            (
                files_that_run,
                a_release_that_runs,
                a_release_that_gains_files,
                failed_scale,
            ),
        ),
        *(story(updated, source) for source in ("files", "chart")),
        *(
            story(failed_instantiate, make, then)
            for make in (needy_files, needy_chart, needy_hook)
            for then in ("retry", "rollback")
        ),
        *(
            story(half_healed, source, failing)
            for source in ("files", "chart")
            for failing in ("deleting", "creating")
        ),
    ]
)
OF_0_2_0 = dict(
    [
        story(files_that_run),
        story(failed_scale),
        story(failed_instantiate, needy_hook, "retry"),
        story(failed_instantiate, needy_files, "rollback"),
        *(story(half_healed, source, "creating") for source in ("files", "chart")),
        *(story(with_revisions, source) for source in ("files", "chart")),
        *(story(never_committed, source) for source in ("files", "chart")),
        *(
            story(half_updated, source, then)
            for source in ("files", "chart")
            for then in ("retry", "repair")
        ),
    ]
)
STORIES = {"0.1.0": OF_0_1_0, "0.2.0": OF_0_2_0}


@pytest.fixture(scope="module")
def begun(request, cluster, running_tacker, tmp_path_factory):
    tests = (item for item in request.session.items if item.module is request.module)
    chosen = [test.callspec.params for test in tests]
    try:
        exported = {
            release: history.export(commit, tmp_path_factory.mktemp("released"))
            for release, commit in COMMITS.items()
        }
    except history.NoSuchCommit as error:
        pytest.skip(str(error))
    with running_tacker(cluster) as host, contextlib.ExitStack() as labs:
        program, host.program = host.program, STOCK_CONDUCTOR
        path, stories = host.environment["PYTHONPATH"], {}
        for release, folder in exported.items():
            host.environment["PYTHONPATH"] = f"{folder}{os.pathsep}{path}"
            host.switch_driver(OUR_DRIVER)
            for name in (one["name"] for one in chosen if one["release"] == release):
                lab = labs.enter_context(Lab(cluster, host))
                next(running := STORIES[release][name](lab))
                stories[release, name] = lab, running
        host.environment["PYTHONPATH"] = path
        host.switch_conductor(program)
        yield stories


def case(release, name):
    """CI takes a story that both releases have from the older one alone."""
    is_repeated = release == "0.2.0" and name in OF_0_1_0
    return pytest.param(release, name, marks=[pytest.mark.slow] * is_repeated)


@pytest.mark.parametrize(
    ("release", "name"), [case(r, name) for r in STORIES for name in STORIES[r]]
)
def test_it_goes_on_under_the_present_driver(
    begun, release, name, tmp_path, monkeypatch
):
    lab, running = begun[release, name]
    with pytest.raises(StopIteration):
        running.send(Terminal(lab, tmp_path, monkeypatch))
