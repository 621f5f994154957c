"""We and kubectl must choose alike from generated kubeconfigs. Needs no cluster."""

import base64
import json
import os
import random
import subprocess

import pytest
import yaml

from sandbox import programs
from tacker_k8s_driver.kube import kubeconfig
from tacker_k8s_driver.kube.access import Access, as_kubeconfig
from tacker_k8s_driver.model.problems import DriverError
from tests.commands import environment

NAMES = ["a", "b"]


def generated_file(chance, number):
    """Each value tells which file and entry it came from."""

    def some(**fields):
        kept = (item for item in fields.items() if chance.random() < 0.5)
        return {key.replace("_", "-"): value for key, value in kept}

    def cluster(mark):
        return {"server": f"https://127.0.0.1:1/{mark}"} | some(
            proxy_url=f"http://{mark}:x@127.0.0.1:2",
            tls_server_name=mark,
            certificate_authority="ca.crt",
        )

    def user(mark):
        other = {"as": mark} | some(
            as_uid=mark, as_groups=[mark, "g"], as_user_extra={"k": [mark]}
        )
        proof = chance.choice([{"token": mark}, {"username": mark, "password": mark}])
        return proof | chance.choice([{}, other])

    def context(mark):
        chosen = {"cluster": chance.choice(NAMES), "user": chance.choice([*NAMES, ""])}
        return chosen | some(namespace=chance.choice([mark, ""]))

    config = some(
        apiVersion="v1", kind="Config", current_context=chance.choice([*NAMES, ""])
    )
    for sort, make in (("cluster", cluster), ("user", user), ("context", context)):
        names = chance.sample(NAMES, chance.choice([0, 1, 2, 2, 2, 2, 2, 2]))
        if chance.random() < 0.02:
            names *= 2
        entries = [{"name": name, sort: make(f"{name}{number}")} for name in names]
        config[f"{sort}s"] = entries or None
    return chance.choice([json.dumps, yaml.safe_dump])(config)


def generated_files(chance, folder):
    paths = []
    for number in range(chance.choice([1, 2, 2, 3, 3, 4])):
        (home := folder / str(number)).mkdir()
        (home / "ca.crt").write_text(f"authority {number}")
        paths.append(str(home / "config"))
        fate = chance.choices(["written", "empty", "absent"], [8, 1, 1])[0]
        if fate != "absent":
            text = generated_file(chance, number) if fate == "written" else ""
            (home / "config").write_text(text)
    return paths


def choice_in(config, namespace):
    users = config["users"] or [{"user": {}}]
    return config["clusters"][0]["cluster"], users[0]["user"], namespace


def kubectls_choice(path, context, home):
    command = [programs.kubectl(), "config", "view", "--minify", "--flatten", "-ojson"]
    command += [f"--kubeconfig={path or ''}", f"--context={context or ''}"]
    variables = environment(KUBECONFIG=os.environ["KUBECONFIG"], HOME=home)
    done = subprocess.run(command, env=variables, capture_output=True)
    if done.returncode:
        return "refused"
    config = json.loads(done.stdout)
    return choice_in(config, config["contexts"][0]["context"].get("namespace"))


def our_choice(path, context):
    try:
        access, namespace = kubeconfig.load(path, context)
    except DriverError:
        return "refused"
    header = access.token and f"Bearer {access.token}"
    if access.password:
        pair = f"{access.username}:{access.password}".encode()
        header = f"Basic {base64.b64encode(pair).decode()}"
    return choice_in(as_kubeconfig(access, header), namespace)


def test_the_same_cluster_user_and_namespace(tmp_path, monkeypatch):
    accepted = 0
    for seed in range(100):
        chance = random.Random(seed)
        (folder := tmp_path / str(seed)).mkdir()
        paths = generated_files(chance, folder)
        listed = [*paths, *chance.choice([[], [""], paths[:1]])]
        monkeypatch.setenv("KUBECONFIG", os.pathsep.join(listed))
        path = chance.choice([None, None, None, paths[-1]])
        context = chance.choice([None, *NAMES])
        expected = kubectls_choice(path, context, folder)
        assert our_choice(path, context) == expected, f"seed {seed}"
        accepted += expected != "refused"
    assert accepted > 50, "too few variants get as far as a choice"


def loaded(folder, cluster, user=None):
    config = {
        "clusters": [{"name": "a", "cluster": cluster}],
        "users": [{"name": "a", "user": user}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
    }
    (folder / "config").write_text(json.dumps(config))
    return kubeconfig.load(str(folder / "config"), "a")[0]


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_proxied"),
    [
        ("api.edge.test", "", True),
        ("api.edge.test", "other.test, edge.test", False),
        ("api.edge.test", "dge.test", True),
        ("edge.test", ".edge.test", True),
        ("edge.test", "edge.test:6443", False),
        ("edge.test", "edge.test:443", True),
        ("192.0.2.7", "192.0.2.0/24", False),
        ("192.0.2.7", "2.7,2001:db8::/32", True),
        ("[2001:db8::7]", "[2001:db8::7]:6443", False),
        ("192.0.2.7", "*", False),
        ("127.0.0.1", "", False),
        ("localhost", "", False),
    ],
)
def test_the_proxy_variables(tmp_path, monkeypatch, host, no_proxy, is_proxied):
    """Loading dials nothing."""
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:2")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    monkeypatch.delenv("no_proxy", raising=False)
    access = loaded(tmp_path, {"server": f"https://{host}:6443"})
    assert access.proxy_url == ("127.0.0.1:2" if is_proxied else None)


@pytest.mark.parametrize(
    ("cluster", "user", "phrase"),
    [
        ({"insecure-skip-tls-verify": "false"}, {}, "has the wrong type"),
        ({"certificate-authority": "absent"}, {}, "No such file"),
        ({"server": ""}, {}, "has no server"),
        ({}, {"as-groups": ["a"]}, "need a user in as"),
        ({}, {"token": "a", "username": "b"}, "cannot both be given"),
        ({}, {"client-certificate-data": "YQ=="}, "needs a client-key"),
    ],
)
def test_what_kubectl_refuses_when_it_connects(tmp_path, cluster, user, phrase):
    with pytest.raises(DriverError, match=phrase):
        loaded(tmp_path, {"server": "https://127.0.0.1:1"} | cluster, user)


def test_a_file_in_a_code_page_is_refused_as_such(tmp_path):
    (tmp_path / "config").write_bytes("kind: Config\n# é\n".encode("cp1252"))
    with pytest.raises(DriverError, match="config:2: the file is neither UTF-8"):
        kubeconfig.load(str(tmp_path / "config"), "a")


def test_a_client_certificate_is_handed_on(tmp_path):
    (tmp_path / "key").write_text("key")
    given = {"client-certificate-data": "YQ==", "client-key": "key"}
    access = loaded(tmp_path, {"server": "https://127.0.0.1:1"}, given)
    user = as_kubeconfig(access, None)["users"][0]["user"]
    with open(user["client-certificate"]) as certificate:
        assert certificate.read() == "a"
    assert user["client-key"] == str(tmp_path / "key")


def test_an_unverified_vim_is_handed_on_as_such():
    access = Access("https://127.0.0.1:1", verify=False, proxy_url="u:a/b@127.0.0.1:2")
    assert as_kubeconfig(access, None)["clusters"][0]["cluster"] == {
        "server": "https://127.0.0.1:1",
        "insecure-skip-tls-verify": True,
        "proxy-url": "http://u:a%2Fb@127.0.0.1:2",
    }
