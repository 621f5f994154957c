"""lint and Tacker must agree on which packages can be onboarded."""

import base64
import hashlib
import random
import secrets

import pytest
import yaml

from tacker_k8s_driver.cli.main import main
from tacker_k8s_driver.package import packer
from tacker_k8s_driver.package.request import FILES
from tests import objects as o
from tests.commands import tacker_k8s
from tests.functional.lab import Cnf, as_bytes, defined_in

pytestmark = pytest.mark.usefixtures("sandbox_only")

MANIFEST, OTHER = f"{packer.FOLDER}/a.yaml", "Files/notes/b.txt"
ARTIFACTS = {MANIFEST: as_bytes(o.config_map("a")), OTHER: b"notes"}
ENTRY, FLAVOUR = "Definitions/vnfd.yaml", "Definitions/flavour.yaml"
LAYOUTS = ["TOSCA.meta", "ETSI-Entry-Manifest", "one YAML file"]


def package(layout):
    """Return a good package's files, and the name of the one that lists artifacts."""
    workloads = [packer.Workload("w", 1)]
    files, _ = packer.package_files(secrets.token_hex(8), ARTIFACTS, workloads)
    if layout == "TOSCA.meta":
        return files, packer.META
    header, _, blocks = files.pop(packer.META).partition(b"\n\n")
    files["cnf.mf"] = b"metadata:\n  vnf_product_name: cnf\n\n" + blocks
    if layout == "ETSI-Entry-Manifest":
        files[packer.META] = header + b"\nETSI-Entry-Manifest: cnf.mf\n"
    else:
        vnfd = yaml.safe_load(files.pop(ENTRY))
        vnfd["imports"] = [f"Definitions/{name}" for name in vnfd["imports"]]
        files["cnf.yaml"] = yaml.safe_dump(vnfd).encode()
    return files, "cnf.mf"


def in_listing(old, new):
    def change(files, listing):
        files[listing] = files[listing].replace(old.encode(), new.encode())

    return change


def in_file(path, old, new):
    def change(files, _):
        if path in files:
            files[path] = files[path].replace(old.encode(), new.encode())

    return change


def with_block(text):
    def change(files, listing):
        files[listing] += f"\n{text}\n".encode()

    return change


SHA256 = hashlib.sha256(ARTIFACTS[OTHER]).hexdigest()
SHA512 = hashlib.sha512(ARTIFACTS[OTHER]).hexdigest()
CHANGES = {
    "SHA256": in_listing("SHA-256", "SHA256"),
    "sha-256": in_listing("SHA-256", "sha-256"),
    "MD5": in_listing("SHA-256", "MD5"),
    "capitals": in_listing(SHA256, SHA256.upper()),
    "quoted hash": in_listing(SHA256, f'"{SHA256}"'),
    "comment": in_listing(SHA256, f"{SHA256}  # checked"),
    "wrong hash": in_listing(SHA256, SHA256[::-1]),
    "no hash": in_listing(f"Hash: {SHA256}\n", ""),
    "no algorithm": in_listing("Algorithm: SHA-256\n", ""),
    "CRLF": in_listing("\n", "\r\n"),
    "CRLF in TOSCA.meta": in_file(packer.META, "\n", "\r\n"),
    "a space between blocks": in_listing("\n\n", "\n \n"),
    "more empty lines": in_listing("\n\n", "\n\n\n"),
    "a tab": in_listing("Hash: ", "Hash:\t"),
    "no space": in_listing("Hash: ", "Hash:"),
    "Source": in_listing("Name:", "Source:"),
    "./": in_listing("Name: ", "Name: ./"),
    "no type": in_listing("Content-Type: application/yaml\n", ""),
    "another key": in_listing("Content-Type", "Signature"),
    "listed twice": with_block(f"Name: {OTHER}\nAlgorithm: SHA-512\nHash: {SHA512}"),
    "twice, once wrongly": with_block(f"Name: {OTHER}\nAlgorithm: SHA-512\nHash: ab"),
    "absent": with_block(f"Name: Files/c\nAlgorithm: SHA-256\nHash: {SHA256}"),
    "absent, with no hash": with_block("Name: Files/c\nContent-Type: text/plain"),
    "a disk image": with_block("Name: Files/c.qcow2\nAlgorithm: MD5\nHash: AB"),
    "no entry": in_file(packer.META, "Entry-Definitions", "Entry"),
    "quoted entry": in_file(packer.META, ENTRY, f"'{ENTRY}'"),
    "absent .mf": in_file(packer.META, "cnf.mf", "other.mf"),
    "no import of the flavour": in_file(ENTRY, "- flavour.yaml\n", ""),
    "absent import": in_file(ENTRY, "- flavour.yaml", "- flavour.yaml\n- c.yaml"),
    "no version": in_file(ENTRY, "tosca_definitions_version", "# version"),
    "unknown level": in_file(FLAVOUR, "default_level: as_written", "default_level: b"),
    "another .mf": lambda files, _: files.update({"other.mf": b"a: b\n"}),
    "another root file": lambda files, _: files.update({"other.yaml": b"a: b\n"}),
}


def variants():
    """Each change alone, and then some pairs."""
    chance = random.Random(1)
    for name in CHANGES:
        yield chance.choice(LAYOUTS), [name]
    for _ in range(12):
        yield chance.choice(LAYOUTS), chance.sample(list(CHANGES), 2)


def is_onboarded(host, data):
    try:
        host.vnfm.onboard(data)
    except RuntimeError:
        return False
    return True


@pytest.mark.parametrize(("layout", "changes"), list(variants()), ids=str)
def test_lint_passes_what_tacker_onboards(host, tmp_path, layout, changes):
    files, listing = package(layout)
    for name in changes:
        CHANGES[name](files, listing)
    (tmp_path / "a.zip").write_bytes(data := packer.zipped(files))
    passes = main(["lint", str(tmp_path / "a.zip")]) == 0
    assert passes == is_onboarded(host, data)


def all_in_one(files):
    """Fold the whole VNFD into the root file."""
    vnfd = {}
    for name in ("cnf_types.yaml", "vnf_type.yaml", "flavour.yaml"):
        for key, value in yaml.safe_load(files.pop(f"Definitions/{name}")).items():
            vnfd[key] = vnfd.get(key, {}) | value if isinstance(value, dict) else value
    del vnfd["imports"]
    files["cnf.yaml"] = yaml.safe_dump(vnfd).encode()


def test_a_flavour_at_the_root_cannot_import(lab, tmp_path, capsys):
    files, _ = package("one YAML file")
    vnfd = yaml.safe_load(files.pop(FLAVOUR))
    vnfd["imports"] = [f"Definitions/{name}" for name in vnfd["imports"]]
    files["cnf.yaml"] = yaml.safe_dump(vnfd).encode()
    (tmp_path / "a.zip").write_bytes(packer.zipped(files))
    assert main(["lint", str(tmp_path / "a.zip")]) == 1
    assert "move it into Definitions" in capsys.readouterr().out
    cnf = Cnf(lab, lab.onboard(files), **{FILES: [MANIFEST]})
    assert cnf.instantiate().wait().state == "ROLLED_BACK"


@pytest.mark.parametrize("has_imports", [True, False])
def test_one_yaml_file_and_its_mf_pass_and_run(lab, tmp_path, capsys, has_imports):
    files, _ = package("one YAML file")
    if not has_imports:
        all_in_one(files)
    (tmp_path / "a.zip").write_bytes(packer.zipped(files))
    for name, data in files.items():
        (tmp_path / "a" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "a" / name).write_bytes(data)
    assert main(["lint", str(tmp_path / "a.zip")]) == 0
    assert main(["lint", str(tmp_path / "a")]) == 0
    assert capsys.readouterr().out == ""
    defined = defined_in(ARTIFACTS[MANIFEST])
    cnf = Cnf(lab, lab.onboard(files), defined, **{FILES: [MANIFEST]}).up()
    cnf.assert_all_there()
    cnf.down()


def test_a_url_is_fetched_through_a_proxy_with_a_password(lab, tmp_path):
    data, asked = ARTIFACTS[MANIFEST], []
    origin = lab.serve(lambda _: data)

    def proxy(handler):
        asked.append(handler.path)
        wanted = f"Basic {base64.b64encode(b'me:p@ss').decode()}"
        if handler.headers["Proxy-Authorization"] != wanted:
            handler.status = 407
        return data

    address = lab.serve(proxy).removeprefix("http://")
    files, _ = packer.package_files("a", {f"{origin}/a.yaml": data})
    del files[f"{origin}/a.yaml"]
    (tmp_path / "a.zip").write_bytes(packer.zipped(files))

    def plan(**variables):
        return tacker_k8s("plan", tmp_path / "a.zip", "--offline", **variables)

    assert plan(http_proxy=f"http://me:p%40ss@{address}").returncode == 0
    assert plan(http_proxy=f"me:p@ss@{address}").returncode == 0
    assert "HTTP 407" in plan(http_proxy=f"http://me:wrong@{address}").stdout
    exempt = origin.removeprefix("http://")
    assert plan(http_proxy=f"http://{address}", no_proxy=exempt).returncode == 0
    assert asked == [f"{origin}/a.yaml"] * 3


def test_many_refused_secrets_are_all_reported_and_none_is_shown(lab, tmp_path):
    refused = [o.secret(f"s{n}", **{"bad key": f"hidden-{n}"}) for n in range(400)]
    (tmp_path / "a.yaml").write_bytes(as_bytes(refused))
    done = tacker_k8s(
        "plan",
        tmp_path / "a.yaml",
        "-n",
        lab.namespace,
        KUBECONFIG=lab.cluster.kubeconfig,
    )
    assert done.stdout.count("error: Secret") == 400
    assert "hidden" not in done.stdout
