"""A site's variables and mirrors lose nothing that the package or the cluster has."""

import base64

import pytest

from tests import objects as o
from tests import shared
from tests.functional import versions
from tests.functional.lab import assert_says
from tests.functional.versions import either_source

pytestmark = pytest.mark.usefixtures("sandbox_only")


@pytest.mark.parametrize("has_record", [True, False])
def test_a_name_that_was_filled_in_stays_required(lab, has_record):
    site = lab.create(o.secret("site", PW="live-password", OTHER="x"))
    script = o.config_map("run", sh="cd ${HOME}; echo $${PW} ${MCC}")
    customize = {"variables_from": [{"secret": "site"}], "variables": {"MCC": "001"}}
    cnf = lab.cnf([o.secret("db", pw="${PW}"), script], customize=customize).up()
    if not has_record:  # as for an instance of an earlier release
        lab.delete(*lab.records())
    unset = {"customize": {"variables": {"MCC": None}}}
    assert "the variable MCC has no value" in cnf.update(params=unset).fails_for_good()
    lab.patch(site, {"data": {"PW": None}})
    detail = cnf.update().fails_for_good()
    assert_says(detail, "nothing was changed", "1.yaml:1", "the variable PW has no")
    heal = cnf.instance.heal()
    heal.completes() if has_record else heal.fails_for_good()
    assert base64.b64decode(lab.find(o.secret("db"))["data"]["pw"]) == b"live-password"
    assert lab.find(script)["data"] == {"sh": "cd ${HOME}; echo ${PW} 001"}
    cnf.down(leaving=["Secret/site"])


@either_source
def test_a_pod_keeps_its_accounts_pull_secrets(lab, source):
    def account(name):
        return o.account(name) | {"imagePullSecrets": [{"name": f"of-{name}"}]}

    lab.create(account("site"))
    objs = [
        account("package"),
        o.deployment("a", serviceAccountName="package"),
        o.deployment("b", serviceAccountName="site"),
        o.deployment(
            "c", serviceAccountName="site", imagePullSecrets=[{"name": "own"}]
        ),
    ]
    site = {"image_pull_secrets": ["mirror"]}
    cnf = versions.cnf(lab, source, objs, customize=site).up()
    named = [lab.pods(app)[0]["spec"]["imagePullSecrets"] for app in "abc"]
    assert [[secret["name"] for secret in one] for one in named] == [
        ["of-package", "mirror"],
        ["of-site", "mirror"],
        ["own", "mirror"],
    ]
    cnf.down(leaving=["ServiceAccount/site"])


@shared.needs_shared
def test_a_volumes_image_moves_to_the_mirror(terminal):
    request = terminal.folder / "site.json"
    request.write_text(
        '{"additionalParams": {"customize": {"images":'
        ' [{"name": "vendor.invalid", "new_name": "mirror.invalid"}]}}}'
    )
    words = *shared.case("image-volume"), "--request", request
    listed = terminal("images", *words).ok().out.split()
    assert listed == ["mirror.invalid/chf/loader:3", "mirror.invalid/chf/tables:3"]
    planned = terminal("plan", *words, "--offline", "-o", "yaml").ok().out
    assert "reference: mirror.invalid/chf/tables:3" in planned
