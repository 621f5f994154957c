"""One package at many sites: variables, patches, mirrors and the cluster's values."""

import base64
import json
import os
import re
import secrets
import shutil
import subprocess

import pytest

from sandbox import programs
from sandbox.tacker_host import SCRIPTS
from tacker_k8s_driver.package.request import FILES, RELEASES
from tests import objects as o
from tests import shared
from tests.commands import environment, tacker_k8s
from tests.functional import charts, repositories, scenarios, versions
from tests.functional.charts import chart, helm_cnf, hook, local, web
from tests.functional.lab import Cnf, Lab, as_bytes, assert_says, defined_in, uids
from tests.functional.test_guide import commands_of, read
from tests.functional.versions import either_source, images, uses

pytestmark = pytest.mark.usefixtures("sandbox_only")
AWKWARD = "a \"b\" 'c': #d\n---\n\\1 \\g<0> ${MCC} é\n"
IMSI = 208930000007001
MIRROR = [{"name": "docker.io", "new_name": "mirror.example.org/hub"}]
MIRRORED = "mirror.example.org/hub/library/busybox:1.36"


def patch(kind, path, value, op="add", **target):
    operation = {"op": op, "path": path, "value": value}
    return {"target": {"kind": kind, **target}, "patch": [operation]}


def data(lab, name):
    return lab.find(o.config_map(name))["data"]


def decoded(lab, name, key):
    return base64.b64decode(lab.find(o.secret(name))["data"][key]).decode()


def packed(lab, folder, *arguments):
    """Pack as a user does, and return the VNFD id."""
    zipped, name = folder / "cnf.zip", secrets.token_hex(4)
    path = f"{programs.helm().parent}{os.pathsep}{os.environ['PATH']}"
    done = tacker_k8s("pack", *arguments, "-o", zipped, "--name", name, PATH=path)
    assert done.returncode == 0, done.stderr
    return lab.host.vnfm.onboard(zipped.read_bytes(), lab.host.log)


def all_that_tacker_knows(cnf):
    host = cnf.lab.host
    operations = host.vnfm.call("GET", "/vnflcm/v1/vnf_lcm_op_occs")
    own = [one for one in operations if one["vnfInstanceId"] == cnf.id]
    whole = [
        host.vnfm.call("GET", f"/vnflcm/v1/vnf_lcm_op_occs/{i['id']}") for i in own
    ]
    return f"{cnf.instance.show()} {whole} {cnf.rows()} {host.log()}"


def test_text_stays_text_through_a_retry_and_an_update(lab):
    env = [{"name": "PORT", "value": "${n2_port}"}]
    objs = [
        o.config_map("a", whole="${camelCase}", part="<${MCC}>", sh="${HOME} $MCC"),
        o.service("a", ports=[{"port": "${n2_port}"}, {"port": "${WEB}"}]),
        o.deployment("a", container={"env": env, **uses("a")}),
    ]
    for number, port in enumerate(objs[1]["spec"]["ports"]):
        port["name"] = f"p{number}"
    site = {
        "variables": {"MCC": "001", "camelCase": AWKWARD, "n2_port": 38412},
        "variables_from": [{"config_map": "first"}, {"config_map": "second"}],
        "patches": [patch("Service", "/spec/externalName", None)],
    }
    lab.create(o.config_map("first", WEB="1", MCC="999"))
    cnf = lab.cnf(objs, customize=site)
    operation = cnf.instantiate()
    assert_says(operation.fails(), "variables_from[1]", "second does not exist")
    lab.create(o.config_map("second", WEB="8080"))
    operation.retry().completes()
    assert data(lab, "a") == {"whole": AWKWARD, "part": "<001>", "sh": "${HOME} $MCC"}
    assert [p["port"] for p in lab.find(objs[1])["spec"]["ports"]] == [38412, 8080]
    assert lab.pods()[0]["spec"]["containers"][0]["env"][0]["value"] == "38412"
    shown = cnf.instance.show()["instantiatedVnfInfo"]["additionalParams"]["customize"]
    assert shown["variables"] == site["variables"]

    pods = uids(lab.pods())
    cnf.update(params={"customize": {"variables": {"MCC": None}}}).completes()
    assert data(lab, "a")["part"] == "<999>"
    assert data(lab, "a")["whole"] == AWKWARD
    assert not uids(lab.pods()) & pods


def test_all_bad_input_is_refused_in_one_error(lab):
    lab.create(o.secret("keys", other="x"))
    site = {
        "varaibles": {},
        "variables": {"SPARE": 1},
        "variables_from": [{"secret": "absent"}],
        "patches": [patch("ConfigMap", "/data/no/such", "x")],
        "images": [{"name": "https://a", "new_tag": "b"}],
    }
    release = local("a") | {"helmvalues_from": [{"secret": "keys"}], "helmvalue": {}}
    cnf = helm_cnf(lab, chart(), release, files=[o.config_map("c")], customize=site)
    cnf.assert_refused(
        "varaibles: is not known; did you mean variables?",
        "variables.SPARE: no file has ${SPARE}",
        "absent does not exist",
        "patches[0].patch[0] (add /data/no/such) fails",
        "images[0].name: must be a registry or repository",
        "keys has no key values.yaml",
        "did you mean helmvalues?",
    )


@either_source
def test_patches_images_and_pull_secrets_last_and_can_be_changed(lab, source):
    first = [{"name": "init", "image": "quay.io/a/init@sha256:" + "0" * 64}]
    objs = [o.deployment("a", initContainers=first), o.deployment("b", "other.org/b:1")]
    argument = patch(
        "Deployment", "/spec/template/spec/containers/0/command/-", "x", name="a"
    )
    site = {
        "patches": [argument],
        "images": [*MIRROR, {"name": "quay.io/a", "new_tag": "v2"}],
        "image_pull_secrets": ["mirror"],
    }
    cnf = versions.cnf(lab, source, objs, "a", customize=site).up()
    cnf.instance.scale("OUT", "a").completes()
    cnf.instance.heal().completes()
    pods = uids(lab.pods())
    cnf.update().completes()
    assert uids(lab.pods()) == pods
    spec = lab.pods("a")[0]["spec"]
    assert images(lab.pods("a")) == [MIRRORED, MIRRORED]
    assert spec["initContainers"][0]["image"] == "quay.io/a/init:v2"
    assert spec["containers"][0]["command"][3:] == ["x"]
    assert spec["imagePullSecrets"] == [{"name": "mirror"}]

    nothing = {"customize": {"patches": [patch("Deployment", "/a", 1, name="c")]}}
    detail = cnf.update(params=nothing).fails_for_good()
    assert_says(detail, "patches[0].target: matches no object", "there are a, b")
    bystanders = uids(lab.pods("b"))
    cnf.update(params={"customize": {"patches": None}}).completes()
    assert lab.pods("a")[0]["spec"]["containers"][0]["command"][3:] == []
    assert uids(lab.pods("b")) == bystanders


def test_hooks_and_the_record_are_customized(lab):
    hooks = [hook(o.job("in"), "pre-install"), hook(o.job("out"), "pre-delete")]
    label = patch("Job", "/metadata/labels", {"site": "x"}, name="out")
    site = {"images": MIRROR, "patches": [label, patch("ConfigMap", "/data/k", "v")]}
    cnf = helm_cnf(lab, chart(web(), *hooks), files=[o.config_map("c")], customize=site)
    with scenarios.events_of(lab, "batch/v1", "Job") as seen:
        cnf.up()
        [recorded] = defined_in(charts.helm(lab, "get", "manifest", "a"))
        # Only the file changes, so the release gets no new revision.
        other = [label, patch("ConfigMap", "/data/k", "w")]
        cnf.update(params={"customize": {"patches": other}}).completes()
        assert charts.history(lab) == ["deployed"]
        cnf.down(terminationType="GRACEFUL")
    jobs = [job for event, job in seen if event == "ADDED"]
    assert images([recorded["spec"]["template"]]) == [MIRRORED]
    assert images(job["spec"]["template"] for job in jobs) == [MIRRORED, MIRRORED]
    assert [job["metadata"]["labels"].get("site") for job in jobs] == [None, "x"]


def secret_cnf(lab, source):
    """Return a CNF whose Secret ``db`` holds a password, and how to set that."""
    user = o.deployment("a", container=uses("db", kind="secretRef"))
    if source == "files":
        objs = [o.secret("db", pw="${PW}"), user, o.deployment("b")]
        site = {"variables_from": [{"secret": "keys"}]}
        cnf = lab.cnf(objs, vdus={"a": 1}, customize=site)
        return cnf, lambda password: {"PW": password}
    own = o.obj("v1", "Secret", "db", data={"pw": "{{ .Values.pw | b64enc }}"})
    release = local("r") | {"helmvalues_from": [{"secret": "keys"}]}
    made = chart(own, charts.counted(user), o.deployment("b"))
    cnf = helm_cnf(lab, made, release, vdus="a")
    return cnf, lambda password: {"values.yaml": f"pw: {password}"}


@either_source
def test_a_changed_secret_comes_in_with_a_repair_and_not_with_a_scale(lab, source):
    old, new, last = (secrets.token_hex(6) + "z" for _ in range(3))
    cnf, holding = secret_cnf(lab, source)
    keys = lab.create(o.secret("keys", **holding(old)))
    cnf.up()
    users, others = uids(lab.pods("a")), uids(lab.pods("b"))
    lab.patch(keys, {"stringData": holding(new)})
    cnf.instance.scale("OUT", "a").completes()
    assert decoded(lab, "db", "pw") == old
    assert uids(lab.pods("a")) > users

    users = uids(lab.pods("a"))
    cnf.update().completes()
    assert decoded(lab, "db", "pw") == new
    assert not uids(lab.pods("a")) & users

    users = uids(lab.pods("a"))
    lab.delete(keys)
    operation = cnf.update()
    assert_says(operation.fails(), "keys does not exist")
    lab.create(o.secret("keys", **holding(last)))
    operation.retry().completes()
    assert decoded(lab, "db", "pw") == last
    assert not uids(lab.pods("a")) & users

    users = uids(lab.pods("a"))
    cnf.update().completes()
    assert uids(lab.pods("a")) == users
    assert uids(lab.pods("b")) == others
    assert not re.search(f"{old}|{new}|{last}", all_that_tacker_knows(cnf))


@either_source
def test_a_refusal_quotes_no_secret(lab, source):
    password, pin = f"{secrets.token_hex(6)} !", "9zq!"
    lab.create(o.secret("keys", PW=password, PIN=pin))
    lab.create(o.secret("values", v=json.dumps({"PW": password, "PIN": pin})))
    form = "${%s}" if source == "files" else "{{ .Values.%s }}"
    labels = {name: form % name for name in ("PW", "PIN")}
    params = {"customize": {"variables_from": [{"secret": "keys"}]}}
    if source == "chart":
        sources = [{"secret": "values", "key": "v"}]
        params = {RELEASES: [local("a") | {"helmvalues_from": sources}]}
    cnf = versions.cnf(lab, source, [o.config_map("a", {"labels": labels})], **params)
    cnf.assert_refused('Invalid value: "***"')
    assert password not in all_that_tacker_knows(cnf)
    assert pin not in all_that_tacker_knows(cnf)


def test_values_apply_in_order_and_keep_their_digits(lab):
    ways = ["file", "map", "secret", "object", "parameter"]
    shown = {name: f"{{{{ .Values.{name} }}}}" for name in [*ways, "zeros", "code"]}
    shown |= {f"o{n}": f"{{{{ .Values.o{n} }}}}" for n in range(5)}

    def layer(number):
        later = {f"o{n}": ways[number] for n in range(number, 5)}
        return {ways[number]: IMSI + number, **later}

    lab.create(o.config_map("site", **{"values.yaml": json.dumps(layer(1))}))
    hidden = json.dumps(layer(2)) + "\n---\nzeros: 001010000000001\ncode: 735911"
    lab.create(o.secret("keys", **{"values.yaml": hidden}))
    release = local("a", *(f"{k}={v}" for k, v in layer(4).items())) | {
        "helmvalues_files": ["Files/values/v.yaml"],
        "helmvalues_from": [{"config_map": "site"}, {"secret": "keys"}],
        "helmvalues": layer(3),
    }
    artifacts = {
        charts.PATH: chart(web(), o.config_map("c", **shown)),
        "Files/values/v.yaml": b"\xef\xbb\xbf" + as_bytes(layer(0)),
    }
    cnf = helm_cnf(lab, artifacts, release, vdus="a").up()
    cnf.instance.scale("OUT", "a").completes()
    cnf.update().completes()
    expected = {way: str(IMSI + n) for n, way in enumerate(ways)}
    expected |= {f"o{n}": way for n, way in enumerate(ways)}
    assert data(lab, "c") == expected | {"zeros": "001010000000001", "code": "735911"}
    assert charts.history(lab) == ["superseded", "deployed"]
    commands = lab.host.helm_script.with_suffix(".calls").read_text()
    assert f"file={IMSI}" in commands
    assert not re.search(f"{IMSI + 2}|735911|001010000000001", commands)


@pytest.mark.parametrize("server", [repositories.Repository, repositories.Registry])
def test_a_private_chart_stays_at_its_version(lab, server, either_helm):
    def publish(version):
        note = o.config_map("c", version="{{ .Chart.Version }}")
        far.push(version, chart(web(), note, version=version))

    def release(**more):
        return charts.external("a", far.url, "web") | {"helmrepo_secret": "in", **more}

    far = lab.enter_context(server())
    publish("1.0.0")
    login = lab.create(far.secret("in", "a wrong password"))
    cnf = helm_cnf(lab, {}, release(helmchartversion="^1"), vdus="a")
    operation = cnf.instantiate()
    assert "unauthorized" in operation.fails().lower()
    lab.patch(login, {"stringData": {"password": f"{repositories.PASSWORD}\n"}})
    operation.retry().completes()
    publish("1.1.0")
    cnf.instance.scale("OUT", "a").completes()
    cnf.update(params={"customize": {"images": MIRROR}}).completes()
    assert data(lab, "c") == {"version": "1.0.0"}
    lab.by_kubectl("delete", "secrets", "-l", "owner=helm")
    cnf.instance.heal().completes()
    assert data(lab, "c") == {"version": "1.0.0"}

    absent = {RELEASES: [release(helmchartversion="3.0.0")]}
    assert_says(cnf.update(params=absent).fails_for_good(), "nothing was", "3.0.0")
    cnf.update(params={RELEASES: [release(helmchartversion="1.1.0")]}).completes()
    assert data(lab, "c") == {"version": "1.1.0"}
    assert not re.search("p@ss|a wrong password", all_that_tacker_knows(cnf))


def test_a_request_needs_only_a_flavour_and_a_move_takes_the_new_files(lab, tmp_path):
    def version(number):
        (file := tmp_path / f"v{number}.yaml").write_bytes(
            as_bytes(o.within(lab.namespace, o.config_map(f"v{number}", mcc="${MCC}")))
        )
        return packed(lab, tmp_path, file, "--var=MCC=001", f"--version={number}.0")

    cnf = Cnf(lab, version(1))
    cnf.request = {"flavourId": "simple"}
    cnf.up()
    assert data(lab, "v1") == {"mcc": "001"}
    site = {
        FILES: ["Files/kubernetes/v1.yaml"],
        "customize": {"variables": {"MCC": 208}},
    }
    cnf.update(params=site).completes()
    cnf.update(vnfdId=version(2)).completes()
    assert lab.contents() == ["ConfigMap/v2"]
    assert data(lab, "v2") == {"mcc": "208"}
    assert cnf.instance.show()["vnfSoftwareVersion"] == "2.0"


def test_a_packed_chart_scales_and_keeps_the_sites_values_on_a_move(lab, tmp_path):
    def version(number):
        note = o.config_map("c", site="{{ .Values.site }}", v="{{ .Chart.Version }}")
        (file := tmp_path / "web.tgz").write_bytes(chart(web(), note, version=number))
        return packed(lab, tmp_path, file, "--scalable")

    site = {RELEASES: [{"helmreleasename": "web", "helmvalues": {"site": "oslo"}}]}
    cnf = Cnf(lab, version("1.0.0"), **site).up()
    cnf.instance.scale("OUT", "web").completes()
    cnf.update(vnfdId=version("2.0.0")).completes()
    assert data(lab, "c") == {"site": "oslo", "v": "2.0.0"}
    cnf.assert_vnfcs_are_the_pods(2)


def test_plan_shows_no_secret_and_try_takes_variables(lab, tmp_path):
    password = secrets.token_hex(8) + "z"
    lab.create(o.secret("keys", PW=password, **{"values.yaml": f"pw: {password}"}))
    lab.create(o.config_map("site", MNC="93"))
    encoded = o.config_map("b", pw="{{ .Values.pw | upper | b64enc }}")
    (tmp_path / "web.tgz").write_bytes(chart(encoded))
    (tmp_path / "a.yaml").write_bytes(
        as_bytes(o.config_map("a", k="${PW}${MCC}${MNC}"))
    )
    packed(lab, tmp_path, tmp_path / "a.yaml", tmp_path / "web.tgz", "--var=MCC")
    params = {
        "customize": {"variables_from": [{"secret": "keys"}, {"config_map": "site"}]},
        RELEASES: [{"helmreleasename": "web", "helmvalues_from": [{"secret": "keys"}]}],
    }
    request = {"flavourId": "simple", "additionalParams": params}
    (tmp_path / "cnf.request.json").write_bytes(as_bytes(request))

    def run(*words):
        where = tmp_path / "cnf.zip", "-n", lab.namespace
        path = programs.helm().parent
        return tacker_k8s(*words, *where, KUBECONFIG=lab.cluster.kubeconfig, PATH=path)

    planned = defined_in(run("plan", "-oyaml", "--var=MCC=208").stdout)
    assert [obj["data"] for obj in planned] == [{"k": "***20893"}, {"pw": "Kioq"}]
    assert "MCC: has no value" in run("try").stdout
    assert run("try", "--var=MCC=208").returncode == 0


@shared.needs_shared
def test_one_free5gc_package_runs_as_three_sites(lab, tmp_path):
    files = []
    for number, file in enumerate(shared.corpus_set("free5gc")):
        text = re.sub(r'mcc: "?001"?', 'mcc: "${MCC}"', file.read_text())
        text = re.sub(r'mnc: "?01"?', 'mnc: "${MNC}"', text)
        text = text.replace(
            "mongodb://mongodb", "mongodb://core:${DB_PASSWORD}@mongodb"
        )
        text = text.replace("nodePort: 30505", "nodePort: ${WEB_PORT}")
        files.append(tmp_path / f"{number}-{file.name}")
        files[-1].write_text(text)
    vnfd_id = packed(
        lab,
        tmp_path,
        *files,
        "--var=MCC",
        "--var=MNC",
        "--var=DB_PASSWORD",
        "--var=WEB_PORT",
    )
    lab.create_crd(defined_in(shared.corpus_set("multus")[0])[0])
    sites, passwords = {}, {}
    for mcc in ("001", "208", "440"):
        place = lab.enter_context(Lab(lab.cluster, lab.host))
        passwords[mcc] = secrets.token_hex(8)
        place.create(o.secret("keys", DB_PASSWORD=passwords[mcc]))
        mirror = f"mirror-{mcc}.example.org"
        site = {
            "variables": {"MCC": mcc, "MNC": "01", "WEB_PORT": 31000 + int(mcc)},
            "variables_from": [{"secret": "keys"}],
            "images": [
                {"name": n, "new_name": mirror} for n in ("docker.io", "ghcr.io")
            ],
        }
        sites[mcc] = Cnf(place, vnfd_id, customize=site)
        assert len(json.dumps(sites[mcc].request, indent=2).splitlines()) < 30
    for operation in [cnf.instantiate() for cnf in sites.values()]:
        operation.completes()
    for mcc, cnf in sites.items():
        lab.callback(cnf.down, leaving=["Secret/keys"])
        configuration = str([c["data"] for c in cnf.lab.all("ConfigMap")])
        specs = [pod["spec"] for pod in cnf.lab.pods()]
        used = [c for s in specs for c in s["containers"] + s.get("initContainers", [])]
        assert f'mcc: "{mcc}"' in configuration
        assert f"core:{passwords[mcc]}@" in configuration
        assert {c["image"].split("/")[0] for c in used} == {f"mirror-{mcc}.example.org"}

    before = {mcc: uids(cnf.lab.pods()) for mcc, cnf in sites.items()}
    sites["208"].update(params={"customize": {"variables": {"MNC": "93"}}}).completes()
    after = {mcc: uids(cnf.lab.pods()) for mcc, cnf in sites.items()}
    assert 'mnc: "93"' in str([c["data"] for c in sites["208"].lab.all("ConfigMap")])
    assert [mcc for mcc in sites if before[mcc] != after[mcc]] == ["208"]
    assert before["208"] & after["208"]
    assert passwords["208"] not in all_that_tacker_knows(sites["208"])


@pytest.mark.skipif(not shutil.which("curl"), reason="the page uses curl")
def test_the_page_of_the_guide(lab, tmp_path):
    helpers = commands_of(read("rest-api")).partition("call POST /v1.0/vims")[0]
    lab.callback(lab.api.delete, o.namespace("mine-7"))
    folders = SCRIPTS, programs.kubectl().parent, os.environ["PATH"]
    variables = environment(
        PATH=os.pathsep.join(map(str, folders)),
        HOME=tmp_path,
        KUBECONFIG=lab.cluster.kubeconfig,
        TACKER=lab.host.vnfm.url,
        TOKEN="unused",
    )
    shell = ["bash", "-euxo", "pipefail", "-c", helpers + commands_of(read("sites"))]
    done = subprocess.run(
        shell,
        cwd=tmp_path,
        env=variables,
        stdout=subprocess.PIPE,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0
    assert re.findall("^(COMPLETED|FAILED.*)$", done.stdout, re.M) == ["COMPLETED"] * 3
    assert "crane copy busybox:1.36 registry.mine-7.example/hub/" in done.stdout
    [pod] = lab.api.list("v1", "Pod", "mine-7")
    assert pod["spec"]["imagePullSecrets"] == [{"name": "mirror"}]
    assert lab.api.find(o.config_map("amf"), "mine-7")["data"]["plmn"] == "999-71"
