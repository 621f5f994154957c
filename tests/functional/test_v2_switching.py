"""From Tacker's own v2 drivers to tacker-k8s-conductor and back; an external NFVO."""

import pytest

from sandbox.nfvo import Nfvo
from sandbox.processes import wait_for
from sandbox.tacker_host import OUR_CONDUCTOR, STOCK_CONDUCTOR
from tacker_k8s_driver.package.request import FILES
from tests import objects as o
from tests.functional import charts, v2
from tests.functional.lab import Cnf, Lab, as_bytes, names, run, serving, sql, uids
from tests.functional.terminal import Terminal
from tests.functional.versions import images

pytestmark = [pytest.mark.v2, pytest.mark.usefixtures("sandbox_only")]


def of_files(lab, *more, **params):
    objs = [o.config_map("c"), o.deployment("web"), *more]
    artifacts = v2.as_artifacts(objs)
    vnfd_id = lab.onboard(v2.package_files(artifacts, ["web"])[0])
    return Cnf(lab, vnfd_id, **{FILES: list(artifacts)}, **params)


def all_complete(operations):
    """Tacker's drivers look only every ten seconds, so they wait side by side."""
    for operation in list(operations):
        operation.completes()


def test_instances_of_tackers_drivers_carry_on(
    cluster, running_tacker, tmp_path, monkeypatch
):
    with running_tacker(cluster, program=STOCK_CONDUCTOR) as host:
        labs = [Lab(cluster, host, "v2") for _ in range(3)]
        strangers = labs[0].create(o.service("not-listed"))
        files, chart, untouched = cnfs = [
            of_files(labs[0], o.namespace(f"{labs[0].namespace}-own")),
            v2.helm_cnf(labs[1]),
            of_files(labs[2]),
        ]
        all_complete(cnf.instantiate() for cnf in cnfs)
        host.switch_conductor(OUR_CONDUCTOR)
        terminal = Terminal(labs[0], tmp_path, monkeypatch)
        for cnf in (files, chart):
            lab, before = cnf.lab, uids(cnf.lab.pods())
            terminal("status", cnf.id).ok("Deployment")
            config = "--config-file", host.config_file
            assert "Deployment" in run("tacker-k8s", "status", cnf.id, *config).stdout
            cnf.instance.scale("OUT", "web").completes()
            cnf.instance.update().completes()
            terminal("status", cnf.id).ok()
            assert before < uids(lab.pods())
            cnf.instance.heal(cnf.instance.vnfcs()[0]["id"]).completes()
            assert before < uids(lab.pods())
            cnf.assert_vnfcs_are_the_pods(2)
        new = v2.onboard_chart(chart.lab, "v2")
        chart.instance.change_vnfpkg(new).completes()
        assert images(chart.lab.pods()) == ["v2"] * 2
        assert chart.lab.find(o.config_map("c"))["data"] == {"word": "first"}
        files.down(leaving=[f"Service/{strangers['metadata']['name']}"])
        assert not cluster.api.find(o.namespace(f"{labs[0].namespace}-own"))
        chart.down()
        untouched.down()


@pytest.mark.slow
def test_what_tackers_driver_has_lost_track_of_is_terminated(cluster, running_tacker):
    with running_tacker(cluster, program=STOCK_CONDUCTOR) as host:
        changed, modified = cnfs = [of_files(Lab(cluster, host, "v2")) for _ in "ab"]
        all_complete(cnf.instantiate() for cnf in cnfs)
        path = "Files/kubernetes/only-the-workload.yaml"
        artifacts = {path: as_bytes(o.deployment("web", "v2"))}
        new = changed.lab.onboard(v2.package_files(artifacts, ["web"])[0])
        params = {FILES: [path], "vdu_params": [{"vdu_id": "web"}]}
        changed.instance.change_vnfpkg(new, params).completes()
        modified.instance.modify(vnfdId=new).completes()
        host.switch_conductor(OUR_CONDUCTOR)
        before = changed.lab.contents()
        changed.instance.update().completes()
        assert changed.lab.contents() == before
        for cnf in cnfs:
            cnf.down()


@pytest.mark.slow
def test_tackers_drivers_take_our_instances_back(cluster, running_tacker):
    with running_tacker(cluster) as host:
        cnfs = [make(Lab(cluster, host, "v2")).up() for make in (of_files, v2.helm_cnf)]
        host.switch_conductor(STOCK_CONDUCTOR)
        all_complete(cnf.instance.scale("OUT", "web") for cnf in cnfs)
        all_complete(cnf.instance.heal(cnf.instance.vnfcs()[0]["id"]) for cnf in cnfs)
        for cnf in cnfs:
            cnf.assert_vnfcs_are_the_pods(2)
        all_complete(cnf.instance.terminate() for cnf in cnfs)
        for cnf in cnfs:
            wait_for(lambda lab=cnf.lab: not lab.contents(), "the objects to go")
        assert charts.releases(cnfs[1].lab) == {}


@pytest.mark.slow
def test_a_failed_instantiate_of_tackers_driver_is_rolled_back(cluster, running_tacker):
    options = {"v2_vnfm": {"kubernetes_vim_rsc_wait_timeout": 1}}
    with running_tacker(cluster, program=STOCK_CONDUCTOR, options=options) as host:
        cnf = of_files(Lab(cluster, host, "v2"), o.deployment("stuck", "missing"))
        (operation := cnf.instantiate()).fails()
        assert "Deployment/stuck" in cnf.lab.contents()
        host.switch_conductor(OUR_CONDUCTOR)
        operation.rollback().expect("ROLLED_BACK")
        cnf.assert_gone()


def test_an_external_nfvo_with_its_packages_and_encrypted_credentials(
    cluster, running_tacker, tmp_path
):
    nfvo = Nfvo(v2.inline_vim(cluster))

    def offer(version, *objs):
        files, vnfd_id = v2.package_files(v2.as_artifacts(objs), ["web"], version)
        nfvo.packages[vnfd_id] = version, files
        return vnfd_id

    encrypting = {
        "use_credential_encryption": True,
        "keymanager_type": "local",
        "crypt_key_dir": tmp_path,
    }
    with serving(nfvo.respond) as url:
        options = {
            "DEFAULT": encrypting,
            "v2_nfvo": nfvo.options(url, tmp_path / "csars"),
        }
        with running_tacker(cluster, options=options) as host:
            lab = Lab(cluster, host, "v2")
            first, second, damaged = (
                offer(f"{n}.0", o.deployment("web", f"v{n}")) for n in (1, 2, 3)
            )
            [path] = v2.as_artifacts([])
            nfvo.packages[damaged][1][path] += b"# changed on the way"
            cnf = Cnf(lab, first, **{FILES: [path]}).up()
            [stored] = sql(host, "SELECT vimConnectionInfo FROM VnfInstanceV2")
            assert "bearer_token" in str(stored)
            assert cluster.token not in str(stored)
            oldest = names(lab.pods())
            cnf.instance.scale("OUT", "web").completes()
            [newest] = set(names(lab.pods())) - set(oldest)
            cnf.instance.scale("IN", "web").completes()
            [removed] = nfvo.grants[-1]["removeResources"]
            assert removed["resource"]["resourceId"] == newest
            operation = cnf.instance.change_vnfpkg(damaged)
            assert "does not match its SHA-256 hash" in operation.fails()
            operation.rollback().expect("ROLLED_BACK")
            cnf.instance.change_vnfpkg(second).completes()
            assert images(lab.pods()) == ["v2"]
            assert cnf.instance.show()["vnfSoftwareVersion"] == "2.0"
            cnf.instance.modify(vnfdId=first).completes()
            assert images(lab.pods()) == ["v1"]
            cnf.down()
            assert sql(host, "SELECT id FROM vnf_packages") == []
    assert [grant["operation"] for grant in nfvo.grants] == [
        *("INSTANTIATE", "SCALE", "SCALE"),
        *("CHANGE_VNFPKG", "CHANGE_VNFPKG", "TERMINATE"),
    ]
