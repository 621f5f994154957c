"""Updates that could lose data, or end COMPLETED with the old state."""

import base64
import json

import pytest

from sandbox.proxy import Fault
from tests import objects as o
from tests.functional import charts, scenarios
from tests.functional.charts import chart, helm_cnf, hook, kept, local, web
from tests.functional.lab import assert_says, uid, uids
from tests.functional.versions import images, uses

pytestmark = pytest.mark.usefixtures("sandbox_only")
INTEGER = {"type": "integer"}


def crd_with(lab, **properties):
    crd, spec = o.crd(lab.group), {"type": "object", "properties": properties}
    schema = {"type": "object", "properties": {"spec": spec}}
    crd["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
    return crd


def crd_with_v2(lab, *, stored):
    crd = o.crd(lab.group)
    [first] = crd["spec"]["versions"]
    second = first | {"name": "v2", "storage": stored}
    crd["spec"]["versions"] = [first | {"storage": not stored}, second]
    return crd


def resource(lab, **spec):
    return o.custom(lab.group, "x", spec=spec)


def with_values(cnf, *values):
    return cnf.update(params={"using_helm_install_param": [local("a", *values)]})


def test_a_restore_leaves_a_resource_that_cannot_go_back(lab):
    only_grows = {"x-kubernetes-validations": [{"rule": "self >= oldSelf"}]}
    lab.create_crd(crd_with(lab, size=INTEGER | only_grows))
    cnf = lab.cnf(
        [resource(lab, size=1), o.deployment("a", "v1")], failure_grace=1
    ).up()
    before = lab.find(resource(lab))
    second = lab.package([resource(lab, size=2), o.deployment("a", "missing")])
    detail = cnf.update(vnfdId=second).fails_for_good()
    assert (
        f"restored, but for what cannot be changed back: Slice {lab.namespace}/x"
        in detail
    )
    assert uid(lab.find(before)) == uid(before)
    assert images(lab.pods()) == ["v1"]
    cnf.down()


def test_a_misspelt_field_is_named_replaces_nothing_and_shows_no_live_value(lab):
    cnf = lab.cnf([o.deployment("a"), o.secret("s")]).up()
    lab.patch(o.secret("s"), {"stringData": {"added": "by a controller"}})
    pods = uids(lab.pods())
    misspelt = [
        o.deployment("a", container={"imagePulPolicy": "Always"}),
        o.secret("s") | {"imutable": True},
    ]
    detail = cnf.update(vnfdId=lab.package(misspelt), replace=True).fails_for_good()
    assert_says(
        detail, "nothing was changed", '[0].imagePulPolicy"', 'unknown field "imutable"'
    )
    assert base64.b64encode(b"by a controller").decode() not in detail
    assert uids(lab.pods()) == pods
    cnf.down()


def test_an_update_that_shrinks_a_deleting_set_takes_no_claim(lab):
    def version(replicas, image, beside):
        database = o.stateful_set("db", image, replicas=replicas)
        database["spec"]["persistentVolumeClaimRetentionPolicy"] = {
            "whenScaled": "Delete"
        }
        return [database, o.deployment("a", beside)]

    lab.create(o.claim("data-db-2"))
    # The scheduler refuses a Pod until its claim is bound, which may take seconds.
    cnf = lab.cnf(version(3, "v1", "v1"), failure_grace=10).up()
    claims = uids(lab.all("PersistentVolumeClaim"))
    cnf.update(vnfdId=lab.package(version(1, "v1", "missing"))).fails_for_good()
    cnf.update(vnfdId=lab.package(version(1, "v2", "v1"))).completes()
    assert uids(lab.all("PersistentVolumeClaim")) == claims
    policy = lab.find(o.stateful_set("db"))["spec"][
        "persistentVolumeClaimRetentionPolicy"
    ]
    assert policy["whenScaled"] == "Delete"
    cnf.down(leaving=["PersistentVolumeClaim/data-db-2"])


def test_a_crd_gains_a_field_and_a_version_that_a_resource_uses(lab):
    allow = {"type": "array", "items": {"type": "string"}, "default": ["*"]}
    cnf = lab.cnf([crd_with(lab, allow=allow), resource(lab, allow=["a"])]).up()
    wider = [crd_with(lab, allow=allow, size=INTEGER), resource(lab, allow=[], size=2)]
    cnf.update(vnfdId=lab.package(wider)).completes()
    assert lab.find(resource(lab))["spec"] == {"allow": [], "size": 2}
    moved = resource(lab, size=3) | {"apiVersion": f"{lab.group}/v2"}
    cnf.update(vnfdId=lab.package([crd_with_v2(lab, stored=False), moved])).completes()
    assert lab.find(resource(lab))["spec"] == {"size": 3}
    cnf.down()


def test_a_crd_that_has_stored_a_version_does_not_bar_the_way_back(lab):
    cnf = lab.cnf([o.crd(lab.group), o.deployment("a", "v1")], failure_grace=1).up()
    second = lab.package([crd_with_v2(lab, stored=True), o.deployment("a", "missing")])
    assert "was restored, but" in cnf.update(vnfdId=second).fails_for_good()
    assert images(lab.pods()) == ["v1"]
    cnf.update().completes()
    cnf.down()


def test_a_key_that_a_python_operator_added_stays(lab):
    cnf = lab.cnf(o.config_map("c", key="1")).up()
    path = lab.api.path_of(o.config_map("c"), lab.namespace)
    lab.api.call(
        "PATCH", path, {"data": {"state": "x"}}, fieldManager="OpenAPI-Generator"
    )
    cnf.update(vnfdId=lab.package(o.config_map("c", key="2"))).completes()
    assert lab.find(o.config_map("c"))["data"] == {"key": "2", "state": "x"}
    cnf.down()


def test_a_text_keeps_its_generated_word_and_takes_its_new_setting(lab):
    settings = o.config_map("c", conf="id={{ randAlphaNum 8 }} mcc={{ .Values.mcc }}")
    cnf = helm_cnf(lab, chart(settings), local("a", "mcc=001")).up()
    before = lab.find(settings)["data"]["conf"]
    with_values(cnf, "mcc=999").completes()
    assert lab.find(settings)["data"]["conf"] == before.replace("mcc=001", "mcc=999")
    cnf.down()


def test_a_job_that_becomes_a_hook_runs(lab):
    cnf = helm_cnf(lab, chart(o.job("migrate", "v1"))).up()
    second = charts.onboard(lab, chart(hook(o.job("migrate", "v2"), "pre-upgrade")))
    with scenarios.jobs_run(lab) as ran:
        cnf.update(vnfdId=second).completes()
    assert ran == ["migrate"]
    cnf.down()


def test_the_last_digit_of_a_long_integer_counts(lab):
    cnf = helm_cnf(
        lab,
        chart(o.config_map("c", iccid="{{ .Values.iccid }}")),
        local("a", "iccid=8988211000000123456"),
    ).up()
    with_values(cnf, "iccid=8988211000000123457").completes()
    assert lab.find(o.config_map("c"))["data"] == {"iccid": "8988211000000123457"}
    cnf.down()


def test_a_restore_brings_back_the_generated_password_that_an_update_set(lab):
    secret = o.secret("s", password="{{ .Values.pw | default (randAlphaNum 12) }}")
    cnf = helm_cnf(lab, chart(web(), secret), failure_grace=1).up()
    before = lab.find(secret)["data"]
    with_values(cnf, "pw=another", "image=missing").fails_for_good()
    assert lab.find(secret)["data"] == before
    cnf.down()


def test_a_rotated_password_outlasts_a_whole_heal_and_a_kept_one_an_uninstall(lab):
    rotated, lasting = (o.secret(n, password="{{ randAlphaNum 12 }}") for n in "ab")
    cnf = helm_cnf(lab, chart(rotated, kept(lasting))).up()
    lab.by_kubectl("patch", "secret/a", '-p={"stringData":{"password":"rotated"}}')
    before = [lab.find(secret)["data"] for secret in (rotated, lasting)]
    cnf.instance.heal().completes()
    assert lab.find(rotated)["data"] == before[0]
    charts.helm(lab, "uninstall", "a")
    cnf.update().completes()
    assert lab.find(lasting)["data"] == before[1]
    cnf.down(leaving=["Secret/b"])


def test_a_release_that_was_uninstalled_with_its_history_kept_is_installed_anew(lab):
    secret = o.secret("s", password="{{ .Values.pw | default (randAlphaNum 12) }}")
    setup = hook(o.config_map("setup"), "pre-install")
    cnf = helm_cnf(lab, chart(web(), secret, setup)).up()
    with_values(cnf, "pw=second").completes()
    before = lab.find(secret)["data"]
    charts.helm(lab, "uninstall", "a", "--keep-history")
    lab.delete(setup)
    cnf.update().completes()
    assert lab.find(secret)["data"] == before
    assert lab.find(setup)
    assert charts.history(lab) == ["deployed"]
    cnf.down()


def test_an_upgrade_keeps_when_the_release_was_first_deployed(lab):
    def info():
        return json.loads(charts.helm(lab, "status", "a", "-ojson"))["info"]

    cnf = helm_cnf(lab, chart(o.config_map("c", n="r{{ .Release.Revision }}"))).up()
    first = info()
    with_values(cnf, "more=1").completes()
    assert info()["first_deployed"] == first["first_deployed"]
    assert info()["last_deployed"] != first["last_deployed"]
    assert lab.find(o.config_map("c"))["data"] == {"n": "r2"}
    cnf.down()


def test_a_repair_takes_a_repositorys_chart_back_from_an_upgrade_by_hand(lab):
    url = charts.repository(lab, "web", chart())
    cnf = helm_cnf(lab, chart(), charts.external("a", url, "web"), vdus="a").up()
    charts.helm(
        lab, "upgrade", "a", chart(version="2.0.0", values={"image": "by-hand"})
    )
    cnf.update().completes()
    assert images(lab.pods()) == [o.IMAGE]
    cnf.instance.scale("OUT", "a").completes()
    cnf.down()


def test_a_retried_repair_still_rolls_the_users_of_what_it_corrected(lab):
    proxy = lab.proxy()
    cnf = lab.cnf(
        [o.config_map("c"), o.deployment("a", container=uses("c"))], vim=proxy.vim
    ).up()
    lab.by_kubectl("patch", "configmap/c", '-p={"data":{"key":"edited"}}')
    pods = uids(lab.pods())
    proxy.rule = lambda r: (
        Fault.TOKEN_EXPIRED if r.is_write and "deployments" in r.path else None
    )
    operation = cnf.update()
    operation.fails()
    proxy.lift()
    operation.retry().completes()
    assert not pods & uids(lab.pods())
    cnf.down()


def test_configuration_rolls_its_users_when_it_moves_to_a_chart_or_is_a_hook(lab):
    def as_hook(value):
        return hook(o.config_map("h", key=value), "pre-install,pre-upgrade")

    def restarts(**update):
        pods = uids(lab.pods())
        cnf.update(**update).completes()
        return not pods & uids(lab.pods())

    cnf = lab.cnf(
        [o.config_map("c", key="1"), o.deployment("a", container=uses("c"))]
    ).up()
    to_chart = {
        "lcm-kubernetes-def-files": None,
        "use_helm": True,
        "using_helm_install_param": [local("a")],
    }
    moved = chart(o.config_map("c", key="2"), o.deployment("a", container=uses("c")))
    assert restarts(vnfdId=charts.onboard(lab, moved), params=to_chart)
    for value in "12":
        assert restarts(
            vnfdId=charts.onboard(
                lab, chart(as_hook(value), o.deployment("a", container=uses("h")))
            )
        )
    assert not restarts()
    cnf.down()


def test_a_repair_restores_what_goes_with_a_namespace_that_is_being_deleted(lab):
    space = o.namespace(f"{lab.namespace}-own")
    maps = [o.within(space["metadata"]["name"], o.config_map(name)) for name in "ab"]
    cnf = lab.cnf([space, *maps], namespace=None).up()
    lab.api.delete(space)  # its controller waits five seconds before it empties it
    cnf.update().completes()
    cnf.assert_all_there()
    cnf.down()
