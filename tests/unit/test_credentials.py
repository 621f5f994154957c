"""Which of a site's values count as credentials, and that none is printed."""

import json

import pytest

from tacker_k8s_driver.package.edits import Edits
from tacker_k8s_driver.package.request import RELEASES
from tacker_k8s_driver.sources import exposure

K = "8baf473f2f8fd09487cccbd7097c6862"


def problems(setting):
    return list(exposure.problems(Edits(helmparameter=[setting]).as_params()))


@pytest.mark.parametrize(
    "setting",
    [
        *(
            f"{key}=hunter2"
            for key in (
                "password",
                "auth.rootPassword",
                "DB_PASS",
                "PW",
                "PGPASSWORD",
                "externalDatabase.password",
                "auth.passwords[0]",
                "extra.passwords.admin",
                "admin.token",
                "oidc.clientSecret",
                "jwt.secret",
                "apiKey",
                "AWS_SECRET_ACCESS_KEY",
                "minio.secretKey",
                "auth.replicaSetKey",
                "password.value",
                "ue.opc",
            )
        ),
        "password=1234",
        "passwords={a,hunter2}",
        f"subscribers[0].key={K}",
        f"ue.OPc={K.upper()}",
        "db.uri=mongodb://root:hunter2@db/free5gc",
        "cache=redis://:hunter2@cache",
        "config=user: root\npassword: hunter2",
        "dsn=host=db password=hunter2",
        "tls.key=-----BEGIN RSA PRIVATE KEY-----",
        "env[0].name=DB_PASSWORD,env[0].value=hunter2",
    ],
)
def test_a_credential_is_named_and_not_shown(setting):
    told = " ".join(map(str, problems(setting)))
    assert "--values-from secret/NAME" in told
    assert "hunter2" not in told
    assert K not in told.lower()


@pytest.mark.parametrize(
    "setting",
    [
        "auth.existingSecret=db",
        "auth.existingSecretPasswordKey=password",
        "existingSecret.password=key-of-it",
        "auth.secretKeys.adminPasswordKey=admin",
        "tls.secretName=web",
        "ingress.tls.secret=web",
        "imagePullSecret=mirror",
        "imagePullSecrets[0]=mirror",
        "extraEnvVarsSecret=more",
        "affinity.topologyKey=kubernetes.io/hostname",
        "tolerations[0].key=edge",
        "env[0].valueFrom.secretKeyRef.key=password",
        "usePassword=true",
        "automountServiceAccountToken=false",
        "password=",
        "password=null",
        "password=$(PASSWORD)",
        "passwordFile=/run/password",
        "bypass=all",
        "ue.opType=OPC",
        "db.uri=mongodb://root:$(PASSWORD)@db:27017/a",
        "db.uri=mongodb://db:27017/a@b",
        "env[0].name=LEVEL,env[0].value=debug",
    ],
)
def test_what_only_names_a_credential_passes(setting):
    assert problems(setting) == []


def test_stored_credentials_are_masked_and_the_rest_stays():
    def params(hidden):
        release = {
            "helmreleasename": "db",
            "helmrepo_secret": "login",
            "exthelmrepo_url": hidden if "*" in hidden else f"https://a:{hidden}@b",
            "helmvalues_from": [{"secret": "site"}],
            "helmvalues": {"auth": {"password": hidden, "user": "root"}},
            "helmparameter": ["a=1,", f"token={hidden}"],
        }
        operation = {"op": "add", "path": "/stringData/a", "value": hidden}
        site = {
            "variables": {"MCC": "001", "DB_PASSWORD": hidden},
            "variables_from": [{"secret": "keys"}],
            "image_pull_secrets": ["mirror"],
            "patches": [{"target": {"kind": "Secret"}, "patch": [operation]}],
        }
        return {RELEASES: [release], "customize": site}

    stored = params("hunter2")
    assert exposure.masked(stored) == params("***")
    assert "hunter2" in json.dumps(stored)
    assert exposure.texts(stored) == ["hunter2"] * 3
