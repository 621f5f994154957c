"""No error repeats a password, and no chart uses up the conductor's memory."""

import secrets

import pytest

from tests import objects as o
from tests.functional.charts import PATH, chart, helm_cnf, local
from tests.functional.lab import assert_says

FROM_SECRET = {"variables_from": [{"secret": "keys"}]}


def test_a_refused_repair_quotes_no_rotated_password(lab):
    old, new = secrets.token_hex(8), secrets.token_hex(8)
    keys = lab.create(o.secret("keys", PW=old))
    uses_it = {"env": [{"name": "PW", "value": "${PW}"}]}
    pod, selects = o.pod("a", container=uses_it), o.deployment("b")
    # The server's refusal of another selector repeats the whole of it.
    selects["spec"]["selector"]["matchLabels"]["pw"] = "pw${PW}"
    cnf = lab.cnf([pod, selects], customize=FROM_SECRET).up()
    lab.patch(keys, {"stringData": {"PW": new}})

    detail = cnf.update().fails_for_good()
    assert_says(
        detail, "pod updates may not change", "spec.selector: Invalid value: field is"
    )
    for text in (detail, lab.host.log()):
        assert (old in text, new in text) == (False, False)
    cnf.down(leaving=["Secret/keys"])


def test_a_refusal_quotes_no_short_or_escaped_value(lab):
    lab.create(o.secret("keys", SHORT="~", ODD="zq\x07<\xa0zq"))
    labels = {"short": "pin${SHORT}", "odd": "${ODD}", "plain": "not valid"}
    cnf = lab.cnf(o.config_map("a", {"labels": labels}), customize=FROM_SECRET)
    detail = cnf.assert_refused("metadata.labels", '"not valid"', '"***"')
    assert ("~" in detail, "zq" in detail) == (False, False)


@pytest.mark.parametrize(
    ("template", "says"),
    [
        ('# {{ repeat 34000000 "a" }}', "max_file_size"),
        ('# {{ repeat 3000000000 "a" }}', "over 2048 MiB of memory"),
    ],
)
def test_a_chart_that_renders_too_much(lab, template, says):
    huge = chart(f"{template}\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}")
    helm_cnf(lab, {PATH: huge}, local("a")).assert_refused(says)
