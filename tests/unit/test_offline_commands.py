"""pack, lint and plan --offline, run as a user runs them."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from tacker_k8s_driver.cli.main import main
from tacker_k8s_driver.package import packer
from tacker_k8s_driver.package.request import FILES
from tests import objects as o
from tests import shared
from tests.functional.lab import as_bytes, defined_in

EXAMPLE = shared.ROOT / "examples/curry"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, files=None):
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(as_bytes(content))
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as usage:
            status = usage.code
        return status, *capsys.readouterr()

    return run


def test_pack_takes_a_folder_in_name_order_and_repeats_its_bytes(cli, tmp_path):
    files = {
        "m/b.yml": o.secret("b"),
        "m/a/z: #1.json": o.secret("a"),
        "m/.git/x.yaml": "[",
        "m/notes.txt": "[",
        "b.yml": o.secret("c"),
    }
    assert (
        cli("pack", "m", "b.yml", "-n", "core", "-o", "m/cnf.zip", files=files)[0] == 0
    )
    first = (tmp_path / "m/cnf.zip").read_bytes()
    listed = [
        f"Files/kubernetes/{name}" for name in ("a/z___1.json", "b.yml", "2/b.yml")
    ]
    request = json.loads((tmp_path / "m/cnf.request.json").read_text())
    assert request == {
        "flavourId": "simple",
        "additionalParams": {FILES: listed, "namespace": "core"},
    }
    assert cli("pack", "m", "b.yml", "-o", "m/cnf.zip", files=files)[0] == 0
    assert (tmp_path / "m/cnf.zip").read_bytes() == first
    assert cli("lint", "m/cnf.zip") == (0, "", "")


def test_a_scalable_package_keeps_the_manifests_counts(cli):
    workloads = [
        o.deployment("a", replicas=3),
        o.deployment("b", replicas=0),
        o.pod("c"),
    ]
    _, printed, _ = cli("pack", "a.yaml", "--scalable", files={"a.yaml": workloads})
    assert "aspects: a b\n" in printed
    sent = defined_in(cli("plan", "cnf.zip", "--offline", "-o", "yaml")[1])
    assert [obj["spec"].get("replicas") for obj in sent] == [3, 0, None]


def test_pack_writes_nothing_if_there_is_a_mistake(cli, tmp_path):
    status, _, complaint = cli("pack", "a.yaml", files={"a.yaml": "a: ["})
    assert (status, complaint[:30], list(tmp_path.glob("cnf*"))) == (
        1,
        "a.yaml:2: error: invalid YAML:",
        [],
    )


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        ("a: 1\n b: 2", "b.yaml:2: error: invalid YAML"),
        ("x: {{ .Values.a }}", "Helm template"),
        ("apiVersion: kustomize.config.k8s.io/v1\nkind: K", "kustomization"),
        ("a: " + "[" * 5000, "max_nesting"),
        (o.obj("v1", "Container", "c"), "no endpoint"),
        (o.obj("v1", "ComponentStatus", "c"), "read-only"),
        (o.obj("v1", "Secret"), "metadata.name is missing"),
        (
            o.within("x", o.config_map("a", other="data")),
            "defined differently at a.yaml:1",
        ),
        (o.within("y", o.secret("b")), "core is ambiguous"),
        (
            o.obj(o.RBAC, "RoleBinding", "b", subjects=[{"namespace": "x"}]),
            "refers to namespace x",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_lint_finds_what_the_driver_refuses(cli, content, phrase):
    files = {"a.yaml": o.within("x", o.config_map("a")), "b.yaml": content}
    status, printed, _ = cli("lint", "a.yaml", "b.yaml", "-n", "core", files=files)
    assert (status, phrase in printed, printed.count("\n")) == (1, True, 1)


def test_lint_warns_of_what_is_used_and_not_defined(cli):
    volumes = [
        {"persistentVolumeClaim": {"claimName": "c"}},
        {"secret": {"secretName": "s", "optional": True}},
    ]
    env = {
        "envFrom": [{"configMapRef": {"name": "there"}}, {"secretRef": {"name": "s"}}]
    }
    file = [
        o.config_map("there"),
        o.deployment("a", container=env, volumes=volumes, serviceAccountName="sa"),
    ]
    status, printed, _ = cli("lint", "a.yaml", "-o", "json", files={"a.yaml": file})
    found = [
        (f["line"], f["severity"], f["message"].partition(",")[0])
        for f in json.loads(printed)
    ]
    used = ["ServiceAccount sa", "PersistentVolumeClaim c", "Secret s"]
    assert (status, found) == (0, [(2, "warning", f"uses {what}") for what in used])


FLAVOUR = "Definitions/pre_installed.yaml"


@pytest.mark.parametrize(
    ("path", "old", "new", "phrase"),
    [
        (
            FLAVOUR,
            "    requirements:",
            "    other:",
            f"{FLAVOUR}:20: error: substitution_mappings needs a requirements",
        ),
        (FLAVOUR, "  inputs:", "  other:", "needs inputs"),
        (FLAVOUR, "    VNF:", "    Other:", "needs a node named VNF"),
        (
            FLAVOUR,
            "      flavour_id: pre_installed",
            "      other: x",
            "needs properties.flavour_id",
        ),
        ("Files/a.yaml", "", "a: 1\n---\nb: 2", "two folders deep"),
        (
            "Files/kubernetes/namespace.yaml",
            "curryns",
            "other",
            "does not match its SHA-256 hash",
        ),
        (packer.META, "vnfd.yaml", "absent.yaml", "Entry-Definitions names no file"),
        (
            "../curry.request.json",
            "namespace.yaml",
            "namespaces.yaml",
            "the nearest are",
        ),
        (
            "../curry.request.json",
            "pre_installed",
            "simple",
            "there are: pre_installed",
        ),
        ("../curry.request.json", FILES, "files", "is missing"),
        (
            "../curry.request.json",
            '"flavourId"',
            "flavourId",
            "curry.request.json:2: error: invalid JSON",
        ),
    ],
    ids=lambda value: value[-16:],
)
def test_lint_finds_the_traps_of_a_package(cli, tmp_path, path, old, new, phrase):
    shutil.copytree(EXAMPLE.parent, tmp_path, dirs_exist_ok=True)
    assert cli("lint", "curry") == (0, "", "")
    file = tmp_path / "curry" / path
    file.write_text(file.read_text().replace(old, new) if old else new)
    status, printed, _ = cli("lint", "curry")
    assert (status, phrase in printed) == (1, True), printed


@pytest.mark.parametrize(
    ("name", "size", "phrase"),
    [
        ("../x", 1, "leads out"),
        ("/x", 1, "leads out"),
        ("Files/k/a.yaml", 33 << 20, "max_file_size"),
        ("x", 99 << 20, "expands"),
    ],
)
def test_a_zip_that_escapes_or_explodes_is_refused(cli, tmp_path, name, size, phrase):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(packer.META, "")
        archive.writestr(name, b"#" * size)
    status, printed, _ = cli("lint", "a.zip")
    assert (status, phrase in printed) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("", 2),
        ("lint absent", 2),
        ("lint a.yaml -n Bad", 2),
        ("plan a.yaml -o xml", 2),
        ("lint not.zip", 1),
        ("lint empty", 1),
        ("pack a.yaml -o no/such/cnf.zip", 1),
        ("pack a.yaml -o a.yaml", 1),
        ("plan a.yaml --kubeconfig absent", 1),
        ("try a.yaml --kubeconfig a.yaml", 1),
        ("try a.yaml --kubeconfig not.zip", 1),
    ],
)
def test_an_ordinary_mistake_gets_a_message(cli, arguments, status):
    files = {"a.yaml": o.secret("a"), "not.zip": "a: [", "empty/notes.txt": ""}
    got, printed, complaint = cli(*arguments.split(), files=files)
    assert (got, "error" in printed + complaint) == (status, True)


def test_the_offline_commands_load_neither_tacker_nor_the_client(tmp_path):
    script = (
        "import sys; from tacker_k8s_driver.cli.main import main; p = sys.argv[1]\n"
        "for c in (['pack', p + '/Files'], ['lint', p], ['plan', '--offline', p]):\n"
        " assert not main(c)\n"
        "assert not {'tacker', 'kubernetes', 'oslo_config'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, EXAMPLE], cwd=tmp_path, check=True)


@shared.needs_shared
def test_lint_finds_no_error_in_the_corpus(cli):
    samples = [
        [path] for path in (shared.SHARED / "corpus/tacker").iterdir() if path.is_dir()
    ]
    for paths in [*map(shared.corpus_set, shared.SETS), *samples]:
        status, printed, _ = cli("lint", *paths)
        assert status == 0, printed
