"""pack, lint, plan and images with variables, charts and kustomizations."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from sandbox import programs
from tacker_k8s_driver.package import defaults, packer
from tacker_k8s_driver.package.defaults import Defaults
from tacker_k8s_driver.package.request import FILES, RELEASES
from tests import objects as o
from tests.functional.charts import chart, counted, hook, web
from tests.functional.lab import as_bytes, defined_in
from tests.unit.test_offline_commands import cli  # noqa: F401

# ruff: noqa: F811


@pytest.fixture(autouse=True)
def tools(monkeypatch):
    folders = programs.helm().parent, programs.kubectl().parent
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))


def planned(cli, *arguments, **options):
    status, printed, complaint = cli(
        "plan", "--offline", "-oyaml", *arguments, **options
    )
    assert status == 0, complaint
    return defined_in(printed)


def site(**customize):
    return {"flavourId": "simple", "additionalParams": {"customize": customize}}


def vnfd_id(printed):
    return printed.partition("vnfd id: ")[2].split()[0]


def test_only_a_package_that_says_more_gets_another_id(cli):
    file = as_bytes(o.config_map("a", k="${A}"))
    _, without_defaults = packer.package_files(
        "cnf", {f"{packer.FOLDER}/a.yaml": file}, []
    )
    options = [[], ["--version=2"], ["--var=A"], ["--var=A=1"]]
    ids = [
        vnfd_id(cli("pack", "a.yaml", *w, files={"a.yaml": file})[1]) for w in options
    ]
    assert ids[0] == without_defaults
    assert len(set(ids)) == len(options)


def test_variables_come_from_the_package_the_request_a_file_and_the_line(cli):
    files = {
        "a.yaml": o.config_map("a", k="${A} ${B} ${C} ${D}"),
        "r.json": site(variables=dict.fromkeys("BCD", "request")),
        "v.yaml": "C: 001\nD: file",
    }
    cli(
        "pack", "a.yaml", "--var=A=😀=", "--var=B=x", "--describe=C=a code", files=files
    )
    assert (
        "C: has no value, and the package needs one (a code)"
        in cli("lint", "cnf.zip")[1]
    )
    [made] = planned(
        cli, "cnf.zip", "--request=r.json", "--var-file=v.yaml", "--var=D="
    )
    assert made["data"] == {"k": "😀= request 001 "}


def test_lint_only_warns_of_what_the_cluster_may_give(cli):
    needy = o.config_map("b", k='{{ required "no b" .Values.b }}')
    release = {"helmreleasename": "web", "helmvalues_from": [{"config_map": "v"}]}
    request = site(variables_from=[{"secret": "keys"}])
    request["additionalParams"][RELEASES] = [release]
    files = {
        "a.yaml": o.config_map("a", k="${A}"),
        "c.tgz": chart(json.dumps(needy).replace('\\"', '"')),
        "r.json": request,
    }
    assert cli("pack", "a.yaml", "c.tgz", "--var=A", files=files)[0] == 0
    status, printed, _ = cli("lint", "cnf.zip", "--request=r.json")
    assert status == 0
    assert "keys is not read without a cluster" in printed
    assert cli("images", "cnf.zip", "--request=r.json")[0] == 1
    made = planned(cli, "cnf.zip", "--var=A=1", "--values=v", files={"v": "b: x"})
    assert made[1]["data"] == {"k": "x"}


def patch(*operations, **target):
    return {"patches": [{"target": {"kind": "Secret", **target}, "patch": operations}]}


DOUBLING = [
    {"op": "copy", "from": "/stringData", "path": f"/stringData/{n}"} for n in range(40)
]


@pytest.mark.parametrize(
    ("customize", "phrase"),
    [
        ({"variables": []}, "variables: must be a mapping"),
        ({"variables": {"A": None}}, "variables.A: is null"),
        ({"variables": {"a b": 1}}, "must be a name"),
        ({"variables_from": [{"configMap": "a"}]}, "did you mean config_map?"),
        ({"variables_from": [{"secret": "../a"}]}, "secret: must be a name"),
        ({"images": [{"name": "a"}]}, "needs new_name, new_tag or digest"),
        ({"images": [{"name": "a", "new_tag": 1.1}]}, "must be a tag, as text"),
        ({"images": [{"name": "a:v1", "new_name": "b"}]}, "no scheme, tag"),
        ({"image_pull_secrets": "a"}, "must be a list"),
        (patch(), "must list operations"),
        (patch({"op": "merge", "path": "/a"}), "op: must be one of"),
        (patch({"op": "add", "path": "a", "value": 1}), "must be a JSON pointer"),
        (patch({"op": "add", "path": "/a"}), "value: is missing"),
        (patch({"op": "remove", "path": "/stringData/a/b"}), "no such field"),
        (patch({"op": "remove", "path": "/stringData/key/0"}), "no such field"),
        (patch({"op": "move", "from": "/kind/0", "path": "/a"}), "no such field"),
        (patch({"op": "remove", "path": "/kind"}), "kind is missing"),
        (patch({"op": "test", "path": "/stringData/key", "value": 1}), "does not hold"),
        (
            patch({"op": "add", "path": "/metadata/name", "value": "b"}),
            "may not change",
        ),
        (patch({"op": "remove", "path": "/a"}, namespace="x"), "none in namespace x"),
        (patch({"op": "remove", "path": "/a"}, kind="secret"), "there is no secret"),
        (patch(*DOUBLING), "grows to over"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_customizing_is_named_and_quotes_no_object(cli, customize, phrase):
    files = {"a.yaml": o.secret("a", key="hunter2"), "r.json": site(**customize)}
    status, printed, _ = cli("lint", "a.yaml", "--request=r.json", files=files)
    assert status == 1
    assert phrase in printed
    assert "hunter2" not in printed


def test_a_patch_changes_one_side_of_a_yaml_alias(cli):
    written = "{apiVersion: v1, kind: Secret, metadata: {name: a, labels: &x {k: v}},"
    change = patch({"op": "replace", "path": "/stringData/k", "value": "w"})
    files = {"a.yaml": f"{written} stringData: *x}}", "r.json": site(**change)}
    [made] = planned(cli, "a.yaml", "--request=r.json", files=files)
    assert made["stringData"] == {"k": "w"}
    assert made["metadata"]["labels"]["k"] == "v"


def test_a_charts_folder_packs_to_the_same_bytes_and_scales(cli, tmp_path):
    fixed = o.deployment("fixed")
    files = {
        "c/Chart.yaml": "{apiVersion: v2, name: My_Core, version: 1.0.0}",
        "c/values.yaml": {"replicaCount": 1, "other": {"replicas": 5}},
        "c/templates/a.yaml": counted(o.deployment("amf")),
        "c/templates/b.yaml": fixed,
        "c/charts/web-1.0.0.tgz": chart(web("sub")),
        "c/.helmignore": "notes",
        "c/notes": "one",
        "more.yaml": "replicaCount: 2",
    }
    words = "pack", "c", "--scalable", "--values=more.yaml"
    _, printed, complaint = cli(*words, files=files)
    first = (tmp_path / "cnf.zip").read_bytes()
    carried = json.loads(zipfile.ZipFile(tmp_path / "cnf.zip").read(defaults.PATH))
    assert "releases: my-core\n" in printed
    assert "fixed: gets no aspect" in complaint
    assert carried["additionalParams"]["helm_replica_values"] == {
        "amf": "replicaCount",
        "sub": "web.replicaCount",
    }
    counts = {
        m["metadata"]["name"]: m["spec"]["replicas"] for m in planned(cli, "cnf.zip")
    }
    assert counts == {"amf": 2, "fixed": 1, "sub": 1}
    os.utime(tmp_path / "c/values.yaml", (0, 0))
    cli(*words, files={"c/notes": "two"})
    assert (tmp_path / "cnf.zip").read_bytes() == first
    assert cli("lint", "cnf.zip") == (0, "", "")


def test_a_kustomization_is_built(cli, monkeypatch):
    files = {
        "base/a.yaml": o.config_map("a", k="${A}"),
        "base/kustomization.yaml": "resources: [a.yaml]",
        "edge/kustomization.yaml": "{resources: [../base], namePrefix: edge-}",
    }
    assert cli("pack", "edge", "--var=A=001", files=files)[0] == 0
    [made] = planned(cli, "cnf.zip")
    assert made["metadata"]["name"] == "edge-a"
    assert made["data"] == {"k": "001"}
    broken = {"base/kustomization.yaml": "resources: [absent.yaml]"}
    assert "kubectl kustomize failed" in cli("pack", "edge", files=broken)[2]
    monkeypatch.setenv("PATH", "")
    assert "neither kustomize nor kubectl" in cli("pack", "edge")[2]


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("a.yaml --var=A", "--var A: no file has ${A}"),
        ("a.yaml --values=a.yaml", "--values needs a chart"),
        ("c.tgz --values=not.tgz", "not.tgz:1: error: expected a mapping"),
        ("not.tgz", "not.tgz: error: the chart is no .tgz"),
        ("c.tgz c.tgz", "is a second chart named web"),
    ],
)
def test_pack_names_a_mistake(cli, arguments, phrase):
    files = {"a.yaml": o.secret("a"), "c.tgz": chart(), "not.tgz": "text"}
    status, _, complaint = cli("pack", *arguments.split(), files=files)
    assert status == 1
    assert phrase in complaint


def test_images_lists_init_containers_and_hooks_without_the_client(cli, tmp_path):
    first = [{"name": "i", "image": "init:${TAG}"}]
    files = {
        "a.yaml": o.deployment("a", "ghcr.io/a/amf:1", initContainers=first),
        "c.tgz": chart(web(), hook(o.job("j", "last:1"), "post-delete")),
        "r.json": site(images=[{"name": "docker.io/library", "new_name": "m.org"}]),
    }
    cli("pack", "a.yaml", "c.tgz", "--var=TAG", files=files)
    assert "give --var" in cli("images", "cnf.zip")[2]
    script = (
        "import sys; from tacker_k8s_driver.cli.main import main; main(sys.argv[1:])\n"
        "assert not {'tacker', 'kubernetes', 'oslo_config'} & set(sys.modules)"
    )
    words = "images", "cnf.zip", "--request=r.json", "--var=TAG=2"
    printed = subprocess.check_output([sys.executable, "-c", script, *words], text=True)
    assert printed.split() == [
        "ghcr.io/a/amf:1",
        "m.org/busybox:1.36",
        "m.org/init:2",
        "m.org/last:1",
    ]


def test_a_move_keeps_the_sites_own_releases_and_values():
    def carrying(*names):
        entries = [{"helmreleasename": n, "helmchartfile_path": n} for n in names]
        return Defaults({"use_helm": True, RELEASES: entries})

    tuned = {"helmreleasename": "a", "helmvalues": {"x": None}}
    added = {"helmreleasename": "far", "exthelmchart": True}
    listed = [tuned | {"helmchartfile_path": "old"}, {"helmreleasename": "b"}, added]
    params = {FILES: ["old.yaml"], RELEASES: listed, "namespace": "n"}
    assert carrying("a", "c").taking_over(params, carrying("a", "b")) == {
        "namespace": "n",
        "use_helm": True,
        RELEASES: [tuned, {"helmreleasename": "c"}, added],
    }
    assert Defaults().taking_over(params, carrying("a", "b")) == params


def running(script, **container):
    return o.deployment("a", container={"command": ["sh", "-c", script], **container})


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


FROM_SETTINGS = [{"configMapRef": {"name": "settings"}, "prefix": "S_"}]


@pytest.mark.parametrize(
    ("obj", "left"),
    [
        (running("cd ${HOME}; echo ${1} ${DB_SERVICE_HOST} $${MNC} ${MNC:-01}"), None),
        (running("IP=$(hostname -i); echo ${IP}"), None),
        (running("for f in *; do read -r a b <${f}; echo ${b}; done"), None),
        (running("echo ${LEVEL}", env=env(LEVEL="debug")), None),
        (running("echo ${S_plmn}", envFrom=FROM_SETTINGS), None),
        (running("echo ${MNC}"), "MNC"),
        (running("echo ${NRF_SERVICE_HOST}"), "NRF_SERVICE_HOST"),
        (running("echo", env=env(MNC="0${MNC}")), "MNC"),
        (o.config_map("b", properties="MNC=${MNC}"), "MNC"),
        (o.config_map("b", text="we read the code ${code}"), "code"),
        (o.config_map("b", user="${USER}"), "USER"),
        (o.deployment("a", "${USER}/amf"), "USER"),
    ],
)
def test_a_name_with_no_value_is_refused_unless_it_is_a_scripts(cli, obj, left):
    files = {"a.yaml": [o.config_map("settings", plmn="${MCC}"), o.service("db"), obj]}
    status, printed, _ = cli("lint", "a.yaml", "--var=MCC=001", files=files)
    assert (status, printed.count("\n")) == ((1, 1) if left else (0, 0))
    assert not left or f"${{{left}}} has no value" in printed
    assert cli("lint", "a.yaml") == (0, "", "")


@pytest.mark.parametrize("command", ["lint", "plan --offline", "try"])
def test_a_name_with_no_value_is_told_with_its_own_line(cli, command):
    text = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
        "data:\n  # ${MNC}\n  a: $${MNC}\n  plmn: ${MCC}-${MNC}\n"
    )
    words = *command.split(), "a.yaml", "--var=MCC=001"
    status, *printed = cli(*words, files={"a.yaml": text})
    assert status == 1
    assert "a.yaml:7: error: ConfigMap a: ${MNC} has no value" in "".join(printed)
    assert cli("lint", "a.yaml", "--vars-from=secret/keys")[0] == 0


@pytest.mark.parametrize("given", ["c", "c.tgz"])
def test_every_command_takes_a_chart_and_its_values(cli, given):
    template = o.deployment("a", "amf:{{ .Values.tag }}")
    files = {
        "c/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}",
        "c/templates/a.yaml": template,
        "c.tgz": chart(template),
        "base/a.yaml": o.pod("b"),
        "base/kustomization.yaml": "{resources: [a.yaml], namePrefix: edge-}",
    }
    words = given, "base", "--set=tag=v9", "-n", "core", "--create-namespace"
    assert cli("lint", *words, "--package-version=2", files=files) == (0, "", "")
    assert cli("images", *words)[1].split() == ["amf:v9", o.IMAGE]
    names = [made["metadata"]["name"] for made in planned(cli, *words)]
    assert names == ["core", "edge-b", "a"]


@pytest.mark.parametrize(
    "words",
    [
        "lint a.yaml --var hunter2",
        "lint a.yaml --set hunter2",
        "lint a.yaml password=hunter2",
        "lint a.yaml --set a={hunter2",
        "lint a.yaml --vars-from password=hunter2",
        "update a --unset password=hunter2",
    ],
)
def test_a_mistaken_option_echoes_no_value(cli, words):
    status, *printed = cli(*words.split(), files={"a.yaml": o.secret("a")})
    assert status in (1, 2)
    assert "hunter2" not in "".join(printed)


@pytest.mark.parametrize("command", ["lint", "pack", "images"])
def test_a_command_that_sends_nothing_warns_of_a_credential(cli, command):
    files = {"a.yaml": o.secret("a", key="${PW}")}
    status, *printed = cli(command, "a.yaml", "--var=PW=hunter2", files=files)
    assert status == 0
    assert "warning: variable PW: looks like a credential" in "".join(printed)
