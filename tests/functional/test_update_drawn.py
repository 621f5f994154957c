"""What a chart draws hides no change, and an update renders as helm's upgrade does."""

import base64
import json
import re

import bcrypt
import pytest
from cryptography import x509

from tests import objects as o
from tests.functional import charts, scenarios
from tests.functional.charts import chart, helm_cnf, hook, local, web
from tests.functional.lab import assert_says, names
from tests.functional.versions import assert_calm

pytestmark = pytest.mark.usefixtures("sandbox_only")


def with_values(cnf, *values, **params):
    releases = [local("a", *values)]
    return cnf.update(params={"using_helm_install_param": releases, **params})


def data(lab, name):
    stored = lab.find(o.secret(name))["data"]
    return {key: base64.b64decode(value) for key, value in stored.items()}


def test_a_hash_follows_its_password(lab, terminal):
    cnf = helm_cnf(lab, charts.case("hashed-password")).up()
    with_values(cnf, "password=second-word").completes()
    assert data(lab, "portal-client") == {"login": b"noc:second-word"}
    users = data(lab, "portal-server")
    assert bcrypt.checkpw(b"second-word", users["users"].removeprefix(b"noc:"))
    assert_calm(cnf, terminal)
    with_values(cnf, "password=second-word", "other=1").completes()
    assert data(lab, "portal-server") == users
    cnf.down()


def test_a_new_user_of_a_drawn_ca_trusts_the_certificate_in_use(lab, terminal):
    cnf = helm_cnf(lab, charts.case("generated-ca-new-user", "v1")).up()
    before = data(lab, "admission-tls")
    second = charts.onboard(lab, charts.case("generated-ca-new-user", "v2"))
    cnf.update(vnfdId=second).completes()
    assert data(lab, "admission-tls") == before
    kind = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
    webhooks = lab.find(o.obj(*kind, "signed.cases.example.org"))["webhooks"]
    bundles = [base64.b64decode(one["clientConfig"]["caBundle"]) for one in webhooks]
    assert bundles == [before["ca.crt"]] * 2
    assert_calm(cnf, terminal)
    cnf.down()


def test_a_new_host_renews_its_certificate_with_its_ca_and_no_other(lab):
    drawing = """
{{- $ca := genCA "ca" 30 }}
{{- $own := genSignedCert "sbi" nil (list .Values.host) 30 $ca }}
{{- $other := genSelfSignedCert "metrics" nil (list "metrics") 30 }}
"""
    pems = {"ca": "$ca.Cert", "crt": "$own.Cert", "key": "$own.Key"}
    pems |= {"other.crt": "$other.Cert", "other.key": "$other.Key"}
    encoded = {key: f"{{{{ b64enc {pem} }}}}" for key, pem in pems.items()}
    template = drawing + json.dumps(o.obj("v1", "Secret", "tls", data=encoded))
    cnf = helm_cnf(lab, chart(template), local("a", "host=north.example.org")).up()
    before = data(lab, "tls")
    with_values(cnf, "host=south.example.org").completes()
    after = data(lab, "tls")
    assert {key for key in pems if after[key] != before[key]} == {"ca", "crt", "key"}
    own, ca = (x509.load_pem_x509_certificate(after[key]) for key in ("crt", "ca"))
    own.verify_directly_issued_by(ca)
    names = own.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert names.get_values_for_type(x509.DNSName) == ["south.example.org"]
    cnf.down()


def test_a_password_follows_its_secret_to_other_names_and_a_default_does_not(lab):
    def version(name, token):
        secrets = [
            o.secret(name, password="{{ $password }}"),
            o.secret("client-{{ randAlpha 5 | lower }}", password="{{ $password }}"),
        ]
        drawing = "{{ $password := randAlphaNum 16 }}\n"
        template = drawing + "\n---\n".join(map(json.dumps, secrets))
        return chart(template, o.secret("web", token=token))

    cnf = helm_cnf(lab, version("db", "changeme")).up()
    before = data(lab, "db")
    second = charts.onboard(lab, version("db-auth", "{{ randAlphaNum 24 }}"))
    cnf.update(vnfdId=second).completes()
    [client] = [name for name in names(lab.all("Secret")) if name.startswith("client")]
    assert data(lab, "db-auth") == data(lab, client) == before
    assert len(data(lab, "web")["token"]) == 24
    cnf.down()


def test_a_value_in_doubt_is_refused_with_the_way_to_decide(lab):
    secret = o.secret("s", key="{{ print .Values.site (randAlpha 8) | sha256sum }}")
    cnf = helm_cnf(lab, chart(secret), local("a", "site=north")).up()
    before = data(lab, "s")
    detail = with_values(cnf, "site=south").fails_for_good()
    assert_says(detail, "nothing was changed", "/s: stringData.key is drawn at random")
    patch = re.search(r"add (\{.*\}) to customize", detail)[1]
    for choice, is_kept in (("keep", True), ("renew", False)):
        patches = [json.loads(patch.replace("keep", choice))]
        with_values(cnf, f"site={choice}", customize={"patches": patches}).completes()
        assert (data(lab, "s") == before) is is_kept
    cnf.down()


def test_a_chart_that_wants_its_password_back_gets_it(lab, terminal):
    refusal = (
        r"\nPASSWORDS ERROR: give them\n 'auth.root' must not be empty, please add "
        r"'--set auth.root=$ROOT'\n\n export ROOT=$(kubectl get secret --namespace n "
        r"db -o jsonpath=\"{.data.root}\" | base64 -d)"
    )
    check = "and .Release.IsUpgrade (not .Values.auth.root)"
    database = chart(
        f'{{{{ if {check} }}}}{{{{ fail "{refusal}" }}}}{{{{ end }}}}',
        o.secret("db", root="{{ .Values.auth.root | default (randAlphaNum 12) }}"),
        name="db",
        values={"auth": {"root": ""}},
    )
    cnf = helm_cnf(lab, chart(subcharts={"db": database}), vdus="a").up()
    before = data(lab, "db")
    with_values(cnf, "image=v2").completes()
    cnf.instance.scale("OUT", "a").completes()
    assert data(lab, "db") == before
    assert before["root"] not in charts.helm(lab, "get", "values", "a")
    assert_calm(cnf, terminal)
    cnf.down()


def test_numbers_have_the_types_that_helm_gives_and_keep_their_digits(lab):
    lab.create(
        o.secret("site", **{"values.yaml": "{rate: 2000000, imsi: 999700000000001}"})
    )
    facts = o.config_map(
        "facts",
        kinds="{{ range list .Values.port .Values.rate .Values.set }}"
        "{{ kindOf . }} {{ end }}",
        digits="{{ .Values.imsi }} {{ .Values.bytes }}",
    )
    release = local("a", "set=1") | {
        "helmvalues": {"port": 8080, "bytes": 1073741824},
        "helmvalues_from": [{"secret": "site"}],
    }
    expected = {
        "kinds": "float64 float64 int64 ",
        "digits": "999700000000001 1073741824",
    }
    cnf = helm_cnf(lab, chart(web(), facts), release, vdus="a").up()
    cnf.instance.scale("OUT", "a").completes()
    cnf.update().completes()
    assert lab.find(facts)["data"] == expected
    assert charts.history(lab) == ["superseded", "deployed"]
    cnf.down(leaving=["Secret/site"])


def test_a_post_upgrade_hook_waits_for_the_rollout(lab):
    migration = hook(o.job("migrate"), "post-upgrade")
    cnf = helm_cnf(lab, chart(web(), migration), failure_grace=1).up()
    with scenarios.jobs_run(lab) as ran:
        assert "was restored" in with_values(cnf, "image=missing").fails_for_good()
    assert ran == []
    with_values(cnf, "image=slow-2").completes()
    [pod] = [p for p in lab.pods("a") if "deletionTimestamp" not in p["metadata"]]
    ready = next(c for c in pod["status"]["conditions"] if c["type"] == "Ready")
    began = lab.find(migration)["metadata"]["creationTimestamp"]
    assert began > pod["metadata"]["creationTimestamp"]
    assert began >= ready["lastTransitionTime"]
    cnf.down()


def test_a_password_that_is_in_no_secret_is_kept_with_its_data(lab):
    variables = [{"name": "PASSWORD", "value": "{{ randAlphaNum 16 }}"}]
    database = o.stateful_set("db", "{{ .Values.image }}", container={"env": variables})
    settings = o.config_map("c", conf="user=noc token={{ randAlphaNum 16 }}")

    def drawn():
        [main] = lab.find(database)["spec"]["template"]["spec"]["containers"]
        return main["env"], lab.find(settings)["data"]

    first = helm_cnf(lab, chart(database, settings)).up()
    before = drawn()
    first.instance.terminate(additionalParams={"keep_data": True}).completes()
    failing = first.twin(using_helm_install_param=[local("a", "image=INVALID")])
    failing.assert_fails_and_rolls_back(leaving=lab.contents())
    second = first.twin().up()
    assert drawn() == before
    second.instance.terminate(additionalParams={"keep_data": True}).completes()
    third = first.twin().up()
    assert drawn() == before
    third.down()
