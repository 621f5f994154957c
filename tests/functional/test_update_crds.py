"""A CRD only moves forward, and a shared one is never passed over in silence."""

import pytest

from sandbox.api import unless_status
from sandbox.processes import wait_for
from tests import objects as o
from tests.functional import charts
from tests.functional.charts import chart, helm_cnf, local
from tests.functional.lab import assert_says
from tests.functional.versions import assert_calm

pytestmark = pytest.mark.usefixtures("sandbox_only")


def crd(lab, *fields):
    made, properties = o.crd(lab.group), {name: {"type": "string"} for name in fields}
    spec = {"type": "object", "properties": properties}
    schema = {"type": "object", "properties": {"spec": spec}}
    made["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
    return made


def fields(lab):
    [version] = lab.find(crd(lab))["spec"]["versions"]
    schema = version["schema"]["openAPIV3Schema"]
    return "".join(sorted(schema["properties"]["spec"]["properties"]))


def create_theirs(lab, **spec):
    theirs = o.custom(lab.group, "theirs", spec=spec)
    path = lab.api.path_of(theirs, lab.namespace, named=False)

    def is_taken_whole():
        with unless_status(400), unless_status(422):
            return lab.api.call("POST", path, theirs, fieldValidation="Strict")

    wait_for(is_taken_whole, "the new schema to hold")
    return theirs


def test_the_crds_of_a_chart_are_never_taken_back(lab, terminal):
    def version(number, *names):
        return chart(
            o.config_map("c"), version=f"{number}.0.0", crds=[crd(lab, *names)]
        )

    cnf = helm_cnf(lab, version(1, "a")).up()
    cnf.update(vnfdId=charts.onboard(lab, version(2, "a", "b"))).completes()
    theirs = create_theirs(lab, b="kept")
    lab.patch(crd(lab), {"spec": crd(lab, "a", "b", "c")["spec"]})
    cnf.update(params={"using_helm_install_param": [local("a", "x=1")]}).completes()
    cnf.update(revision=1).completes()
    assert (fields(lab), lab.find(theirs)["spec"]) == ("abc", {"b": "kept"})
    assert_calm(cnf, terminal)
    lab.delete(theirs)
    cnf.down()


def test_a_crd_loses_only_the_fields_that_no_resource_has(lab, terminal):
    cnf = lab.cnf(crd(lab, "a", "b", "c")).up()
    theirs = create_theirs(lab, b="kept")
    cnf.update(vnfdId=lab.package(crd(lab, "a", "d"))).completes()
    assert (fields(lab), lab.find(theirs)["spec"]) == ("abd", {"b": "kept"})
    terminal("diff", cnf.id).ok("it keeps v1.spec.b")
    assert_calm(cnf, terminal)
    lab.delete(theirs)
    cnf.down()


def test_a_newer_chart_changes_its_crd_unless_a_resource_would_lose_by_it(lab):
    def version(number, **schemas):
        made = crd(lab)
        [stored] = made["spec"]["versions"]
        stored["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"] = (
            schemas
        )
        return chart(o.config_map("c"), version=f"{number}.0.0", crds=[made])

    text = {"type": "string"}
    peer = {"type": "object", "properties": {"host": text}}
    cnf = helm_cnf(
        lab, version(1, peer=peer, old=text, mode=text | {"enum": ["4g"]})
    ).up()
    cnf.update(vnfdId=charts.onboard(lab, version(2, peer=peer, mode=text))).completes()
    theirs = create_theirs(lab, mode="5g", old="kept", peer={"host": "a"})
    third = charts.onboard(lab, version(3, peer=text, mode=text))
    detail = cnf.update(vnfdId=third).fails_for_good()
    assert_says(detail, "nothing was changed", "would lose v1.spec.peer")
    lab.delete(theirs)
    cnf.down()


def test_a_crd_that_was_there_first_is_shown_and_moved_forward(lab, terminal):
    lab.create_crd(crd(lab, "a", "z"))
    cnf = lab.cnf([crd(lab, "a", "b"), o.config_map("c")]).up()
    terminal("status", cnf.id).exits(1, f"slices.{lab.group}")
    terminal("diff", cnf.id).exits(1, "Would update: CustomResourceDefinition slices")
    resource = o.custom(lab.group, "x", spec={"c": "new"})
    cnf.update(vnfdId=lab.package([crd(lab, "a", "c"), resource])).completes()
    assert (fields(lab), lab.find(resource)["spec"]) == ("acz", {"c": "new"})
    terminal("status", cnf.id).ok("it is shared, and differs")
    assert_calm(cnf, terminal)
    cnf.down(leaving=[f"CustomResourceDefinition/slices.{lab.group}"])


def test_a_crd_that_another_instance_uses_is_changed_by_neither(lab, terminal):
    maker = lab.cnf(crd(lab, "a")).up()
    user, newer = maker.twin().up(), lab.package(crd(lab, "a", "b"))
    for cnf, other in ((maker, user), (user, maker)):
        detail = cnf.update(vnfdId=newer).fails_for_good()
        assert_says(
            detail, "nothing was changed", "lacks v1.spec.b", other.id, "kubectl"
        )
    lab.patch(crd(lab), {"spec": crd(lab, "a", "b")["spec"]})
    user.update(vnfdId=newer).completes()
    assert_calm(maker, terminal)
    assert fields(lab) == "ab"
    user.instance.terminate().completes()
    maker.down()


@pytest.mark.usefixtures("either_helm")
def test_a_chart_that_gains_a_crd_is_forecast_as_an_upgrade(lab, terminal):
    found = "(lookup `v1` `Secret` .Release.Namespace `s`).data"
    looked_up = (
        f"{{{{ if .Release.IsUpgrade }}}}{{{{ {found}.a | b64dec }}}}{{{{ end }}}}"
    )
    drawn = "{{ randAlphaNum 12 }}"
    cnf = helm_cnf(lab, chart(o.secret("s", a=drawn, b=drawn))).up()
    before = lab.find(o.secret("s"))["data"]
    second = chart(
        o.secret("s", a=looked_up, b=drawn),
        o.custom(lab.group, "x"),
        version="2.0.0",
        crds=[o.crd(lab.group)],
    )
    vnfd_id = charts.onboard(lab, second)
    shown = terminal("diff", cnf.id, vnfd_id, "-o", "json").exits(1).json
    assert shown["problems"] == []
    assert {one["kind"] for one in shown["objects"]} == {
        "CustomResourceDefinition",
        "Slice",
    }
    cnf.update(vnfdId=vnfd_id).completes()
    assert lab.find(o.secret("s"))["data"] == before
    cnf.down()


@pytest.mark.usefixtures("either_helm")
def test_a_chart_gets_away_from_an_api_version_that_is_gone(lab, terminal):
    both = o.crd(lab.group)
    [v1] = both["spec"]["versions"]
    beta = v1 | {"name": "v1beta1", "storage": False}
    both["spec"]["versions"].append(beta)
    lab.create_crd(both)
    new = o.custom(lab.group, "x", spec={"size": 2})
    old = new | {"apiVersion": f"{lab.group}/v1beta1", "spec": {"size": 1}}
    cnf = helm_cnf(lab, chart(old)).up()
    before = lab.find(new)["metadata"]["uid"]
    lab.patch(both, {"spec": {"versions": [v1]}})
    wait_for(lambda: not lab.api.answers(f"/apis/{lab.group}/v1beta1"), "it to go")
    assert f"use {lab.group}/v1" in cnf.update().fails_for_good()
    cnf.update(vnfdId=charts.onboard(lab, chart(new))).completes()
    stored = lab.find(new)
    assert (stored["metadata"]["uid"], stored["spec"]) == (before, {"size": 2})
    assert_calm(cnf, terminal)
    cnf.down()
