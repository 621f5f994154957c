"""pack, lint and plan --offline, run as a user runs them."""

import hashlib
import json
import random
import resource
import shutil
import subprocess
import sys
import time
import zipfile

import pytest

from tacker_k8s_driver.cli.main import main
from tacker_k8s_driver.package import packer
from tacker_k8s_driver.package.request import FILES
from tests import objects as o
from tests import shared
from tests.commands import tacker_k8s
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
        ("a:\n\tb: 1", "b.yaml:2: error: invalid YAML: a tab is used as indentation"),
        ("a:\n  b: 1\n\tc: 2", "b.yaml:3: error: invalid YAML: a tab is used as"),
        ("a:\n  - é: 1\n  \t- c", "b.yaml:3: error: invalid YAML: a tab is used as"),
        (o.obj("v1", "configmap", "c"), "write kind: ConfigMap"),
        (o.obj("v1", "Secrets", "c"), "write kind: Secret"),
        (o.obj("v1", "Deployment", "c"), "Deployment is in the API group apps"),
        ([o.crd("a.org"), o.custom("a.org", "c", kind="slice")], "write kind: Slice"),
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
        (FLAVOUR, "  inputs:", "\tinputs:", "a tab is used as indentation"),
        (FLAVOUR, "imports:", "imports:\n  - a: types.yaml", "only plain paths"),
        ("Files/a.yaml", "", "a: !!bool maybe", "Files/a.yaml:1: error: invalid YAML"),
        (packer.META, "SHA-256", "SHA256", "meta:6: error: Tacker knows no Algorithm"),
        (packer.META, "be66e283", "BE66E283", "meta:6: error: the Hash has capitals"),
        (packer.META, "\n", "\r\n", "meta:1: error: with CRLF line ends"),
        (packer.META, "\n\n", "\n \n", "meta:5: error: as this line is not empty"),
        (packer.META, "Name: ", "Name: ./", "write Files/kubernetes/namespace.yaml"),
        (packer.META, "Content-Type", "Type", "Tacker takes no Type"),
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


@pytest.mark.parametrize("name", ["../x", "/x"])
def test_a_zip_that_escapes_is_refused(cli, tmp_path, name):
    (tmp_path / "a.zip").write_bytes(packer.zipped({packer.META: b"", name: b"#"}))
    status, printed, _ = cli("lint", "a.zip")
    assert status == 1
    assert "leads out" in printed


MANIFEST = f"{packer.FOLDER}/a.yaml"


def package_of(artifacts):
    return packer.package_files("a", artifacts)[0]


def request_for(*paths, **params):
    return {"flavourId": "simple", "additionalParams": {FILES: paths, **params}}


def test_only_a_file_that_the_request_reads_is_limited(cli):
    large = f"{packer.FOLDER}/large.yaml"
    files = package_of({MANIFEST: as_bytes(o.secret("a")), large: b"#" * (33 << 20)})
    given = {"a.zip": packer.zipped(files), "a.request.json": request_for(MANIFEST)}
    assert cli("lint", "a.zip", files=given) == (0, "", "")
    status, printed, _ = cli(
        "lint", "a.zip", files={"a.request.json": request_for(large)}
    )
    assert status == 1
    assert "max_file_size" in printed


@pytest.mark.parametrize(
    ("mebibytes", "compression"),
    [(33, zipfile.ZIP_DEFLATED), (300, zipfile.ZIP_STORED)],
)
def test_an_image_is_hashed_in_little_memory(tmp_path, mebibytes, compression):
    files, digest = package_of({MANIFEST: as_bytes(o.secret("a"))}), hashlib.sha256()
    with zipfile.ZipFile(tmp_path / "a.zip", "w", compression) as archive:
        with archive.open("Files/images/a.tar", "w") as image:
            for _ in range(mebibytes):
                image.write(chunk := bytes(1 << 20))
                digest.update(chunk)
        block = (
            f"Name: Files/images/a.tar\nAlgorithm: SHA-256\nHash: {digest.hexdigest()}"
        )
        files[packer.META] += f"\n{block}\n".encode()
        for name, data in files.items():
            archive.writestr(name, data)
    done = tacker_k8s(
        "lint",
        tmp_path / "a.zip",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (250 << 20,) * 2),
    )
    (tmp_path / "a.zip").unlink()
    assert done.stdout + done.stderr == ""
    assert done.returncode == 0


def test_many_wrong_paths_take_linear_time(cli):
    """Comparing each with every artifact takes over half a minute."""
    paths = [f"{packer.FOLDER}/workload-{number}.yaml" for number in range(600)]
    wrong = [path.replace("kubernetes", "k8s") for path in paths]
    files = {
        "a.zip": packer.zipped(package_of(dict.fromkeys(paths, b"#"))),
        "a.request.json": request_for(*wrong),
    }
    began = time.process_time()
    _, printed, _ = cli("lint", "a.zip", files=files)
    assert time.process_time() - began < 5
    assert printed.count("not an artifact") == 600
    assert printed.endswith(f"the nearest are {paths[-1]}\n")


@pytest.mark.parametrize("command", ["lint", "plan --offline"])
@pytest.mark.parametrize(
    ("value", "phrase"),
    [
        ("[" * 100_000, "max_nesting"),
        ("[" * 500 + "]" * 500, "max_nesting"),
        ("9" * 5000, "a number is too long"),
    ],
    ids=["endless", "deep", "long"],
)
def test_an_outsize_request_gets_a_message(cli, command, value, phrase):
    files = {"a.yaml": o.secret("a"), "r.json": f'{{"additionalParams": {value}}}'}
    status, *printed = cli(*command.split(), "a.yaml", "--request=r.json", files=files)
    assert status == 1
    assert phrase in "".join(printed)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("\n", "the file is empty"),
        ('// a title\n{"flavourId": "a"}', "no comments"),
        ('{"flavourId": "a",\n}', "trailing comma"),
    ],
)
def test_a_request_that_is_nearly_json_is_told_why(cli, text, phrase):
    files = {"a.yaml": o.secret("a"), "r.json": text}
    status, *printed = cli("lint", "a.yaml", "--request=r.json", files=files)
    assert status == 1
    assert phrase in "".join(printed)


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA])
def test_a_damaged_zip_gets_a_message(cli, tmp_path, method):
    files = package_of({MANIFEST: as_bytes(o.secret("a"))}) | {"notes": b"unlisted" * 9}
    with zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    whole, chance, refused = (tmp_path / "a.zip").read_bytes(), random.Random(1), 0
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] ^= 0xFF
        status, printed, _ = cli("lint", "b.zip", files={"b.zip": bytes(damaged)})
        # Some bytes, such as those of a date, mean nothing to Tacker either.
        assert status == ("error: " in printed)
        refused += status
    assert refused > 40
    assert "damaged" in cli("lint", "b.zip", files={"b.zip": whole[:-30]})[1]


ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.mark.parametrize("locale", [{"LC_ALL": "C"}, ASCII_LOCALE])
@pytest.mark.parametrize("path", ["é.yaml", "é\ud800.yaml"], ids=["text", "surrogate"])
def test_a_message_that_is_not_ascii_is_printed_in_any_locale(tmp_path, locale, path):
    request = {"flavourId": "pre_installed", "additionalParams": {FILES: [path]}}
    (tmp_path / "r.json").write_bytes(as_bytes(request))
    done = tacker_k8s("lint", EXAMPLE, "--request", tmp_path / "r.json", **locale)
    assert done.stderr == ""
    assert done.stdout.startswith("é")
    assert done.returncode == 1


def test_text_and_names_survive_an_ascii_locale(tmp_path):
    files = package_of({f"{packer.FOLDER}/é.yaml": as_bytes(o.config_map("a", k="é€"))})
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    planned = tacker_k8s("plan", tmp_path, "--offline", "-oyaml", **ASCII_LOCALE)
    assert defined_in(planned.stdout)[0]["data"] == {"k": "é€"}
    output = tmp_path / "é.zip"
    packed = tacker_k8s("pack", tmp_path / "Files", "-o", output, **ASCII_LOCALE)
    assert packed.stderr == ""


def test_lint_warns_of_a_likely_key_and_leaves_other_keys_alone(cli):
    params = {"namepsace": "a", "k8s_cluster_param": {}, "vdu_mapping": {}}
    files = {"a.yaml": o.secret("a"), "r.json": {"additionalParams": params}}
    status, printed, _ = cli("lint", "a.yaml", "--request=r.json", files=files)
    assert status == 0
    assert printed == (
        "warning: additionalParams.namepsace: is not read by the driver; "
        "did you mean namespace?\n"
    )


def test_a_kind_that_may_be_newer_is_only_a_warning(cli):
    files = {"a.yaml": o.obj("apps/v1", "Deploymnet", "a")}
    status, printed, _ = cli("lint", "a.yaml", files=files)
    assert status == 0
    assert "did you mean Deployment?" in printed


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
