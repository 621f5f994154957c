"""An update writes each field as a fresh install would, among other writers."""

import pytest

from sandbox.webhook import MutatingWebhook
from tests import objects as o
from tests import shared
from tests.functional.lab import assert_says, defined_in, uid, uids
from tests.functional.versions import assert_calm, images, uses

pytestmark = pytest.mark.usefixtures("sandbox_only")


def case(name):
    return [defined_in(file) for file in shared.case(name)]


def write_as(lab, manager, method, obj, body):
    path = lab.api.path_of(obj, lab.namespace, named=method != "POST")
    return lab.api.call(method, path, body, fieldManager=manager)


def test_a_change_that_the_server_ignores_is_refused(lab, terminal):
    old, new = case("headless-no-more")
    cnf, second = lab.cnf(old).up(), lab.package(new)
    detail = cnf.update(vnfdId=second).fails_for_good()
    assert_says(detail, "nothing was changed", "/nrf: spec.clusterIP", "replace")
    cnf.update(vnfdId=second, replace=True).completes()
    assert lab.find(new[0])["spec"]["clusterIP"] != "None"
    assert_calm(cnf, terminal)
    cnf.down()


def test_a_service_keeps_the_address_and_port_that_it_no_longer_names(lab):
    first = o.service("a", type="NodePort", ports=[{"port": 80, "nodePort": 30717}])
    cnf = lab.cnf(first).up()
    before = lab.find(first)["spec"]
    cnf.update(vnfdId=lab.package(o.service("a", type="NodePort"))).completes()
    assert lab.find(first)["spec"] == before
    cnf.down()


@pytest.mark.core
def test_lists_are_merged_by_key_in_objects_that_name_no_managers(lab, terminal):
    def version(*ports, **variables):
        named = [{"name": f"p{port}", "port": port} for port in ports]
        env = [{"name": name, "value": value} for name, value in variables.items()]
        limits = {"limits": {"cpu": "1000m"}}
        return [
            o.service("a", type="NodePort", ports=named),
            o.deployment("a", container={"env": env, "resources": limits}),
            o.account("a") | {"secrets": [{"name": "own"}]},
        ]

    cnf = lab.cnf(version(80, a="1", b="2")).up()
    for obj in cnf.defined:
        lab.patch(obj, {"metadata": {"managedFields": [{}]}})
    assert_calm(cnf, terminal)
    [port] = cnf.stored()[0]["spec"]["ports"]
    cnf.update(vnfdId=lab.package(version(53, 80, c="", a="1"))).completes()
    service, workload, _ = cnf.stored()
    assert service["spec"]["ports"][1] == port
    [main] = workload["spec"]["template"]["spec"]["containers"]
    assert main["env"] == [{"name": "c"}, {"name": "a", "value": "1"}]
    assert_calm(cnf, terminal)
    cnf.down()


def test_empty_values_and_what_looks_like_a_quantity_are_written(lab, terminal):
    def policy(**labels):
        source = {"namespaceSelector": {"matchLabels": labels}}
        spec = {"podSelector": {}, "ingress": [{"from": [source]}]}
        return o.obj("networking.k8s.io/v1", "NetworkPolicy", "a", spec=spec)

    old, new = case("empty-value-added")
    old[1]["spec"] |= {"limits": {"release": "1.10"}, "maxValue": "1k"}
    new[1]["spec"] |= {"limits": {"release": "1.1"}, "maxValue": "1000"}
    cnf = lab.cnf([*old, policy(site="a")]).up()
    cnf.update(vnfdId=lab.package([*new, policy(core="")])).completes()
    assert lab.find(new[1])["spec"] == new[1]["spec"]
    assert lab.find(policy())["spec"]["ingress"] == policy(core="")["spec"]["ingress"]
    assert_calm(cnf, terminal)
    cnf.down()


def test_a_list_with_no_key_is_not_blended_with_another_writers(lab, terminal):
    [old], [new] = case("selector-added-by-platform")
    cnf = lab.cnf(old).up()
    [webhook] = lab.find(old)["webhooks"]
    term = {"key": "platform", "operator": "NotIn", "values": ["own"]}
    webhook["namespaceSelector"]["matchExpressions"].append(term)
    write_as(lab, "selector-enforcer", "PATCH", old, {"webhooks": [webhook]})
    assert_calm(cnf, terminal)
    cnf.update(vnfdId=lab.package(new)).completes()
    stored, written = (one["webhooks"][0] for one in (lab.find(new), new))
    assert stored["namespaceSelector"] == written["namespaceSelector"]
    cnf.down()


def test_a_dropped_field_goes_after_a_restore_from_backup(lab):
    old, new = case("restored-from-backup")
    probe = {"readinessProbe": {"tcpSocket": {"port": 80}}}
    old[1]["spec"]["template"]["spec"]["containers"][0] |= probe
    cnf = lab.cnf(old).up()
    for copy in cnf.stored():
        lab.delete(copy)
        for key in ("uid", "resourceVersion", "managedFields"):
            del copy["metadata"][key]
        write_as(lab, "backup-server", "POST", copy, copy)
    new[1]["spec"]["replicas"] = 2
    cnf.update(vnfdId=lab.package(new)).completes()
    settings, workload = cnf.stored()
    assert workload["spec"]["replicas"] == 2
    assert settings["data"] == {"region": "north"}
    [main] = workload["spec"]["template"]["spec"]["containers"]
    assert not main.keys() & {"args", "readinessProbe"}
    cnf.down()


def test_the_count_is_the_packages_again_when_its_autoscaler_goes(lab):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}
    spec = {"scaleTargetRef": target, "maxReplicas": 5}
    autoscaler = o.obj("autoscaling/v1", "HorizontalPodAutoscaler", "a", spec=spec)
    cnf = lab.cnf([o.deployment("a"), autoscaler]).up()
    path = lab.api.path_of(o.deployment("a"), lab.namespace) + "/scale"
    lab.api.call("PATCH", path, {"spec": {"replicas": 2}}, fieldManager="an-autoscaler")
    cnf.update(vnfdId=lab.package(o.deployment("a"))).completes()
    cnf.assert_vnfcs_are_the_pods(1)
    cnf.down()


def test_what_admission_rewrites_is_no_drift(lab, terminal):
    def rewrite(request):
        obj = request["object"]
        if obj["kind"] == "ConfigMap":
            return [{"op": "replace", "path": "/data/key", "value": "resolved"}]
        if request["operation"] != "CREATE":
            return None
        at = "/spec" if obj["kind"] == "Pod" else "/spec/template/spec"
        image = {"path": f"{at}/containers/0/image", "value": "mirror.invalid/busybox"}
        return [{"op": "replace", **image}]

    [written] = case("image-set-at-admission")
    written += [o.config_map("c"), o.deployment("a", container=uses("c"))]
    kinds, verbs = ["pods", "jobs", "configmaps"], ("CREATE", "UPDATE")
    with MutatingWebhook(lab.cluster, lab.namespace, kinds, verbs) as webhook:
        webhook.mutation = rewrite
        cnf = lab.cnf(written).up()
        assert set(images(lab.pods())) == {"mirror.invalid/busybox"}
        assert_calm(cnf, terminal)
        pods = uids(lab.pods())
        cnf.update(vnfdId=lab.package([*written, o.secret("new")])).completes()
        assert uids(lab.pods()) == pods
    cnf.down()


def test_a_claim_that_the_package_shrinks_is_refused(lab):
    def sized(size):
        return o.claim("a", resources={"requests": {"storage": size}})

    cnf = lab.cnf(sized("2Mi")).up()
    detail = cnf.update(vnfdId=lab.package(sized("1Mi"))).fails_for_good()
    assert_says(detail, "nothing was changed", "/a: ", "never replaced")
    cnf.down()


def test_what_a_remaining_pod_mounts_stays_until_that_pod_is_gone(lab, terminal):
    old, new = case("partition-needs-old-config")
    cnf = lab.cnf(old).up()
    cnf.update(vnfdId=lab.package(new)).completes()
    terminal("status", cnf.id).ok()
    cnf.instance.heal(cnf.vnfcs()["udr-0"]).completes()
    assert lab.find(old[0])
    del new[1]["spec"]["updateStrategy"]
    cnf.update(vnfdId=lab.package(new)).completes()
    assert not lab.find(old[0])
    cnf.down()


def test_a_dropped_secret_stays_if_a_workload_still_requires_it(lab):
    def workload(**options):
        sources = [{"secretRef": {"name": "s", **options}}]
        return o.deployment("a", container={"envFrom": sources})

    cnf = lab.cnf([o.secret("s"), workload()]).up()
    secret = uid(lab.find(o.secret("s")))
    cnf.update(vnfdId=lab.package(workload())).completes()
    assert uid(lab.find(o.secret("s"))) == secret
    cnf.update(vnfdId=lab.package(workload(optional=True))).completes()
    assert not lab.find(o.secret("s"))
    cnf.down()


def test_what_holds_something_that_its_successor_needs_goes_first(lab):
    def version(name):
        port = {"ports": [{"containerPort": 2152, "hostPort": 21520}]}
        default = {"value": 0, "globalDefault": True}
        return [
            o.workload("DaemonSet", name, container=port),
            o.obj("v1", "PodTemplate", name, template={"spec": o.pod_spec()}),
            o.obj(
                "scheduling.k8s.io/v1",
                "PriorityClass",
                f"{lab.namespace}-{name}",
                **default,
            ),
        ]

    quota = lab.set_quota(**{"count/podtemplates": "1"})
    cnf = lab.cnf(version("old"), failure_grace=5).up()
    cnf.update(vnfdId=lab.package(version("new"))).completes()
    assert all(map(lab.find, version("new")))
    assert not any(map(lab.find, version("old")))
    lab.delete(quota)
    cnf.down()
