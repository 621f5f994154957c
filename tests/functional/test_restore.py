"""A restore returns to what ran, and a half-done update is on record."""

import base64

import pytest

from sandbox.processes import wait_for
from tacker_k8s_driver.model.metadata import PROGRESS
from tests import objects as o
from tests import shared
from tests.functional import charts, scenarios, versions
from tests.functional.charts import chart, helm_cnf, local
from tests.functional.lab import assert_says, defined_in, uid, uids
from tests.functional.versions import either_source, images, uses

pytestmark = [pytest.mark.usefixtures("sandbox_only"), pytest.mark.both_apis(slow=True)]
GENERATED = o.secret("db", password="{{ randAlphaNum 20 }}")


def password(lab):
    return base64.b64decode(lab.find(o.secret("db"))["data"]["password"]).decode()


def rotate(lab, name="db", **data):
    lab.patch(o.secret(name), {"stringData": data})


@either_source
@pytest.mark.parametrize("fate", ["overwritten", "pruned"])
def test_a_rotated_password_is_restored(lab, source, fate):
    first = GENERATED if source == "chart" else o.secret("db", password="first")
    cnf = versions.cnf(lab, source, [first, o.deployment("a")]).up()
    rotate(lab, password="rotated-by-hand")
    if fate == "overwritten":
        second = [o.secret("db", password="of-v2"), o.deployment("a", "INVALID")]
        failing = cnf.update(vnfdId=versions.package(lab, source, second))
    else:  # pruning comes last, so only the commit can fail after it
        gated = o.deployment("a", container=versions.uses("gate"))
        target = versions.package(lab, source, [gated])
        failing = cnf.update(vnfdId=target)
        lose_package(lab, target)
        lab.create(o.config_map("gate"))
    assert "the previous revision, 1, was restored" in failing.fails_for_good()
    if fate == "pruned":
        lab.delete(o.config_map("gate"))
    assert password(lab) == "rotated-by-hand"
    assert cnf.instance.show()["vnfdId"] == cnf.vnfd_id
    assert images(lab.pods()) == [o.IMAGE]
    if source == "chart":
        cnf.update().completes()
        assert password(lab) == "rotated-by-hand"
    cnf.down()


def lose_package(lab, vnfd_id):
    """Delete it under a running update, as Tacker's own count of its users allows."""
    vnfm = lab.host.vnfm

    def state():
        return vnfm.packages(vnfd_id)[0]["usageState"]

    wait_for(lambda: state() == "IN_USE", "the update to hold its package")
    vnfm.send("DELETE", vnfm.create_instance(vnfd_id).path)
    vnfm.remove_package(*vnfm.packages(vnfd_id))


def test_the_progress_line_says_that_a_restore_is_under_way(lab):
    cnf = versions.cnf(lab, "files", [o.deployment("a")]).up()
    held = o.config_map("held", {"finalizers": ["example.org/hold"]})
    target = versions.package(lab, "files", [held, o.deployment("a", "INVALID")])
    failing = cnf.update(vnfdId=target)

    def line():
        return cnf.instance.show()["metadata"].get(PROGRESS, "")

    wait_for(lambda: "waiting for ConfigMap held" in line(), "the line")
    assert line().startswith("restoring: ")
    lab.patch(held, {"metadata": {"finalizers": None}})
    failing.fails_for_good()
    cnf.down()


def test_a_repair_of_a_half_done_update_brings_the_rotated_password_back(lab):
    cnf = helm_cnf(lab, chart(GENERATED, o.deployment("a"))).up()
    rotate(lab, password="rotated-by-hand")
    second = [o.secret("db", password="of-v2"), o.deployment("a", "INVALID")]
    target = versions.package(lab, "chart", second)
    cnf.update(vnfdId=target, on_failure="keep").fails_for_good()
    assert password(lab) == "of-v2"
    cnf.update().completes()
    assert password(lab) == "rotated-by-hand"
    cnf.down()


def with_site_tag(lab, source, *more):
    """Return a CNF whose image comes from the Secret ``site``, and its next package."""
    if source == "files":
        objs = [o.deployment("a", "${TAG}"), *more]
        cnf = lab.cnf(objs, customize={"variables_from": [{"secret": "site"}]})
        return cnf, lab.package([*objs, o.config_map("new")])
    release = local("a") | {"helmvalues_from": [{"secret": "site"}]}
    cnf = helm_cnf(lab, chart(charts.web(), *more), release)
    return cnf, charts.onboard(lab, chart(charts.web(), *more, o.config_map("new")))


def site(tag):
    return {"TAG": tag, "values.yaml": f"image: {tag}"}


@either_source
@pytest.mark.parametrize("how", ["with a new package", "by a repair"])
def test_a_wrong_site_value_is_not_restored_with(lab, source, how):
    lab.create(o.secret("site", **site("good-tag")))
    cnf, second = with_site_tag(lab, source)
    cnf.up()
    pods = uids(lab.pods())
    rotate(lab, "site", **site("INVALID-TAG"))
    update = {"vnfdId": second} if how == "with a new package" else {}
    assert "was restored" in cnf.update(**update).fails_for_good()
    assert (images(lab.pods()), uids(lab.pods())) == (["good-tag"], pods)
    assert not lab.find(o.config_map("new"))
    cnf.down(leaving=["Secret/site"])


@either_source
def test_a_restore_runs_no_job_again(lab, terminal, source):
    def version(image, tag):
        expiring = o.job("seed", tag, ttlSecondsAfterFinished=0)
        return [o.job("migrate", tag), expiring, o.deployment("a", image)]

    dropped = o.job("once", ttlSecondsAfterFinished=0)
    cnf = versions.cnf(lab, source, [*version("v1", "v1"), dropped]).up()
    for expired in (o.job("seed"), dropped):
        lab.until_gone(expired)
    second = versions.package(lab, source, version("INVALID", "v2"))
    with scenarios.events_of(lab, "batch/v1", "Job") as seen:
        assert "was restored" in cnf.update(vnfdId=second).fails_for_good()
        terminal("status", cnf.id).ok()
        cnf.update().completes()
    made = [job["spec"]["template"] for event, job in seen if event == "ADDED"]
    assert images(made) == ["v2", "v2"]
    cnf.down()


@shared.needs_shared
@either_source
@pytest.mark.parametrize("on_failure", ["restore", "keep"])
def test_the_failed_versions_webhook_blocks_no_way_back(lab, source, on_failure):
    old, new = (defined_in(file) for file in shared.case("webhook-blocks-restore"))
    new[-1]["metadata"]["name"] = lab.group
    only_here = {"kubernetes.io/metadata.name": lab.namespace}
    new[-1]["webhooks"][0]["namespaceSelector"] = {"matchLabels": only_here}
    cnf = versions.cnf(lab, source, old, failure_grace=1, ready_timeout=30).up()
    second = versions.package(lab, source, new)
    detail = cnf.update(vnfdId=second, on_failure=on_failure).fails_for_good()
    assert_says(detail, "guard", "ImagePullBackOff")
    if on_failure == "keep":
        cnf.update().completes()
    else:
        assert "was restored" in detail
    assert lab.find(old[0])["data"] == {"sst": "1"}
    assert not (lab.find(new[1]) or lab.find(new[-1]))
    cnf.down()


@pytest.mark.parametrize("way_back", ["revision", "package"])
def test_the_way_back_to_a_dropped_database_has_its_password(lab, way_back):
    database = o.stateful_set("db", container=uses("db", kind="secretRef"))
    cnf = helm_cnf(lab, chart(GENERATED, database, o.config_map("a"))).up()
    rotate(lab, password="rotated-by-hand")
    claim = lab.find(o.claim("data-db-0"))
    for value in "12":  # it must outlast more than one revision
        without = charts.onboard(lab, chart(o.config_map("a", key=value)))
        cnf.update(vnfdId=without).completes()
    assert not lab.find(GENERATED)
    back = {"revision": 1} if way_back == "revision" else {"vnfdId": cnf.vnfd_id}
    cnf.update(**back).completes()
    assert (password(lab), uid(lab.find(claim))) == ("rotated-by-hand", uid(claim))
    cnf.down()


@either_source
def test_a_hotfix_that_a_failed_update_undid_is_restored_and_is_drift_still(
    lab, terminal, source
):
    cnf = versions.cnf(lab, source, [o.deployment("a"), o.deployment("b")]).up()
    lab.by_kubectl("set", "env", "deployment/a", "HOTFIX=1")
    lab.by_kubectl("rollout", "status", "deployment/a")
    hotfix = lab.find(o.deployment("a"))["spec"]
    second = [o.deployment("a", "v2"), o.deployment("b", "INVALID")]
    detail = cnf.update(vnfdId=versions.package(lab, source, second)).fails_for_good()
    assert "was restored" in detail
    assert lab.find(o.deployment("a"))["spec"] == hotfix
    terminal("status", cnf.id).exits(1, "env")
    cnf.update().completes()
    assert "env" not in lab.pods("a")[0]["spec"]["containers"][0]
    cnf.down()


@either_source
def test_a_refused_retry_does_not_deny_what_the_first_try_changed(
    lab, terminal, source
):
    cnf = versions.cnf(lab, source, [o.config_map("c"), o.deployment("a")]).up()
    second = [o.config_map("c", key="2"), o.deployment("a", "INVALID")]
    target = versions.package(lab, source, second)
    operation = cnf.update(vnfdId=target, on_failure="keep")
    operation.fails()
    lab.host.vnfm.disable_package(*lab.host.vnfm.packages(target))
    detail = operation.retry().fails_for_good()
    assert_says(detail, "DISABLED", "what an earlier one changed stays")
    assert "nothing was changed" not in detail + cnf.update(revision=9).fails_for_good()
    terminal("status", cnf.id).exits(1, "an update is half done")
    cnf.update().completes()
    terminal("status", cnf.id).ok()
    cnf.down()


def test_a_whole_heal_gives_files_and_a_chart_the_same_password(lab, terminal):
    def given(word):
        return {"PW": word, "values.yaml": f"pw: {word}"}

    def held():
        found = (lab.find(o.secret(name)) for name in ("of-files", "of-chart"))
        return {base64.b64decode(one["data"]["pw"]).decode() for one in found}

    lab.create(o.secret("site", **given("first-word")))
    cnf = helm_cnf(
        lab,
        chart(o.secret("of-chart", pw="{{ .Values.pw }}")),
        local("a") | {"helmvalues_from": [{"secret": "site"}]},
        files=[o.secret("of-files", pw="${PW}")],
        customize={"variables_from": [{"secret": "site"}]},
    ).up()
    rotate(lab, "site", **given("second-word"))
    cnf.instance.heal().completes()
    assert held() == {"first-word"}
    terminal("status", cnf.id).exits(1, "PW has changed", "values.yaml has changed")
    lab.delete(*lab.records())  # as for an instance of an earlier release
    cnf.instance.heal().completes()
    assert held() == {"second-word"}
    cnf.down(leaving=["Secret/site"])


def test_a_job_that_has_run_stays_so_in_a_chart_that_is_rendered_late(lab):
    def version(image, tag):
        late = o.config_map("a", key="{{ len (lookup `v1` `Pod` `none` `none`) }}")
        return chart(late, o.job("seed", tag), o.deployment("a", image))

    files = [o.config_map("first")]
    cnf = helm_cnf(lab, version("v1", "v1"), files=files).up()
    failing = charts.onboard(lab, version("INVALID", "v2"), files=files)
    assert "was restored" in cnf.update(vnfdId=failing).fails_for_good()
    third = charts.onboard(lab, version("v3", "v1"), files=files)
    cnf.update(vnfdId=third).completes()
    assert not lab.find(o.job("seed"))
    cnf.down()


@pytest.mark.parametrize("then", ["update", "terminate"])
def test_the_password_of_a_database_that_a_failed_update_began_stays(lab, then):
    def version(image):
        return chart(GENERATED, o.stateful_set("db"), o.deployment("a", image))

    cnf = helm_cnf(lab, chart(o.deployment("a")), failure_grace=2).up()
    operation = cnf.update(vnfdId=charts.onboard(lab, version("missing")))
    lab.until_there(GENERATED)
    drawn = password(lab)
    assert "was restored" in operation.fails_for_good()
    if then == "update":
        cnf.update(vnfdId=charts.onboard(lab, version("v2"))).completes()
    else:
        kept = ["PersistentVolumeClaim/data-db-0", "Secret/db"]
        cnf.down(leaving=kept, additionalParams={"keep_data": True})
        cnf = helm_cnf(lab, version("v2")).up()
    assert password(lab) == drawn
    cnf.down()


def test_a_repair_brings_back_the_password_that_was_last_seen(lab):
    cnf = helm_cnf(lab, chart(o.config_map("a"))).up()
    second = charts.onboard(lab, chart(GENERATED, o.config_map("a")))
    cnf.update(vnfdId=second).completes()
    rotate(lab, password="rotated-by-hand")
    cnf.update().completes()
    for lose in (
        lambda: lab.delete(GENERATED),
        lambda: charts.helm(lab, "rollback", "a", "1"),
        lambda: charts.helm(lab, "uninstall", "a"),
    ):
        lose()
        assert not lab.find(GENERATED)
        cnf.update().completes()
        assert password(lab) == "rotated-by-hand"
    cnf.down()


def test_the_way_back_finds_a_password_in_helms_history(lab):
    cnf = helm_cnf(lab, chart(GENERATED)).up()
    drawn = password(lab)
    cnf.update(vnfdId=charts.onboard(lab, chart(o.config_map("a")))).completes()
    lab.delete(*lab.records())
    cnf.update(revision=1).completes()
    assert password(lab) == drawn
    cnf.down()


def test_with_no_record_a_restore_records_no_value_that_never_ran(lab, terminal):
    site = lab.create(o.secret("site", TAG="v1"))
    customize = {"variables_from": [{"secret": "site"}]}
    cnf = lab.cnf(o.deployment("a", "${TAG}"), customize=customize).up()
    lab.delete(*lab.records())
    rotate(lab, "site", TAG="INVALID")
    assert "was restored" in cnf.update().fails_for_good()
    lab.patch(site, {"stringData": {"TAG": "v1"}})
    terminal("status", cnf.id).ok()
    cnf.instance.heal().completes()
    assert images(lab.pods()) == ["v1"]
    cnf.down(leaving=["Secret/site"])
