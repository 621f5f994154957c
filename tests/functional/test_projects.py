"""Every other test runs as a project's member. These add an admin, and a stranger."""

import secrets

import pytest

from sandbox.vnfm import Instance, Operation
from tacker_k8s_driver.package import packer
from tests import objects
from tests.functional.lab import as_bytes, assert_says, paths_of


def onboard(vnfm, *objs):
    artifacts = dict.fromkeys(paths_of([objs]), as_bytes(list(objs)))
    files, _ = packer.package_files(secrets.token_hex(8), artifacts)
    return vnfm.onboard(packer.zipped(files))


@pytest.mark.core
def test_a_member_updates_the_last_instance_of_a_package(lab):
    cnf = lab.cnf(objects.config_map("amf", mcc="001")).up()
    target = lab.package(objects.config_map("amf", mcc="999"))
    cnf.update(vnfdId=target).completes()
    [package], shown = lab.host.vnfm.packages(target), cnf.instance.show()
    assert (shown["vnfdId"], package["usageState"]) == (target, "IN_USE")
    cnf.down()


def test_an_admins_update_leaves_the_instance_to_its_owner(lab):
    cnf, admin = lab.cnf(objects.config_map("amf")).up(), lab.host.vnfm.as_admin()
    target = onboard(admin, objects.config_map("amf", mcc="999"))
    Instance(admin, cnf.id).update(vnfdId=target).completes()
    assert cnf.instance.show()["vnfdId"] == target
    cnf.update(revision=1).completes()
    cnf.update(revision=2).completes()
    cnf.down()
    lab.host.vnfm.send("DELETE", cnf.instance.path)


def test_the_owner_settles_an_admins_failed_operation(lab):
    cnf, admin = lab.cnf(objects.config_map("amf")).up(), lab.host.vnfm.as_admin()
    failed = Instance(admin, cnf.id).update(revision=7)
    failed.fails()
    Operation(lab.host.vnfm, failed.id).mark_failed()
    cnf.down()


def test_an_admin_takes_no_package_from_another_project(lab):
    cnf, vnfm = lab.cnf(objects.config_map("amf")).up(), lab.host.vnfm
    stranger = vnfm.as_member_of(secrets.token_hex(16))
    theirs = onboard(stranger, objects.config_map("amf", mcc="999"))
    detail = Instance(vnfm.as_admin(), cnf.id).update(vnfdId=theirs).fails_for_good()
    assert_says(detail, "nothing was changed", "could not use it")
    assert lab.find(objects.config_map("amf"))["data"] == {"key": "value"}
    assert stranger.packages(theirs)[0]["usageState"] == "NOT_IN_USE"
    cnf.down()
