"""A variable arrives as it was given, and with the type that its field has."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.client import models

from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import values_files
from tacker_k8s_driver.rules import field_types
from tacker_k8s_driver.rules.field_types import FieldType
from tacker_k8s_driver.rules.redaction import Redactor
from tacker_k8s_driver.rules.variables import Origin, Substitution, Variable
from tacker_k8s_driver.settings import Settings
from tests import objects as o

TRAPS = ["${A}", "${B}", "$", "{", "}", "\\1", "\\g<0>", "\n---\n", '"', "001", "true"]
TEXTS = st.lists(st.sampled_from(TRAPS) | st.text(max_size=3)).map("".join)
FILLERS = st.sampled_from(
    ["${HOME}", "$A ", "${A:-x}", "$(A)", "${ A}", "\\", "\n", ""]
)


def substituted(body, **values):
    variables = {name: Variable(value) for name, value in values.items()}
    return Substitution(variables).applied(Manifest(body, "a.yaml", 1)).body


@given(TEXTS, TEXTS, st.lists(st.tuples(FILLERS, st.sampled_from("AB"))))
def test_any_text_arrives_as_given_and_all_else_stays(a, b, pieces):
    values = {"A": a, "B": b}
    written = "".join(f"{filler}${{{name}}}" for filler, name in pieces)
    expected = "".join(filler + values[name] for filler, name in pieces)
    body = o.config_map("c", **{"${A}": written})
    assert substituted(body, **values)["data"] == {"${A}": expected}
    assert body["data"] == {"${A}": written}


@given(st.integers(-(2**31), 2**31) | st.booleans())
def test_a_number_or_a_boolean_is_text_only_where_text_belongs(value):
    body = o.custom("a.org", "c", {"labels": {"l": "${A}"}}, spec=["${A}", "=${A}"])
    made = substituted(body, A=value)
    assert made["metadata"]["labels"] == {"l": json.dumps(value)}
    assert json.dumps(made["spec"]) == json.dumps([value, f"={json.dumps(value)}"])


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        ("hostNetwork", "true", True),
        ("hostNetwork", False, False),
        ("priority", "10", 10),
        ("priority", "010", "010"),
        ("hostname", 10, "10"),
        ("nodeSelector", {"a": "b"}, {"a": "b"}),
    ],
)
def test_a_built_in_field_gets_its_own_type(field, value, expected):
    made = substituted(o.pod("p", **{field: "${A}"}), A=value)["spec"][field]
    assert json.dumps(made) == json.dumps(expected)


def test_a_mapping_in_a_config_map_is_json():
    made = substituted(o.config_map("c", port="${A}"), A={"b": [1]})
    assert made["data"] == {"port": '{"b": [1]}'}


def fields_of(model, path=()):
    for attribute, written in model.openapi_types.items():
        name = re.sub(r"[lL]ist\[(.*)\]", r"\1", written)
        below = (*path, model.attribute_map[attribute])
        if not hasattr(models, name):
            yield below, name, name != written
        elif attribute != "status":
            yield from fields_of(getattr(models, name), below)


@pytest.mark.parametrize(
    "model",
    [
        "V1Pod",
        "V1Service",
        "V1Deployment",
        "V1StatefulSet",
        "V1DaemonSet",
        "V1CronJob",
        "V1Ingress",
        "V1NetworkPolicy",
        "V1PersistentVolume",
        "V1PriorityClass",
        "V1StorageClass",
        "V1Secret",
        "V2HorizontalPodAutoscaler",
        "V1ValidatingWebhookConfiguration",
        "V1CSIDriver",
    ],
)
def test_the_types_of_fields_are_those_of_the_clients_models(model):
    types = {FieldType.INTEGER: "int", FieldType.BOOLEAN: "bool"}
    ref = Ref("v1", model[2:])
    wrong = [
        path
        for path, name, is_item in fields_of(getattr(models, model))
        if name in ("int", "bool", "str")
        if types.get(field_types.of(ref, path, is_item=is_item), "str") != name
    ]
    assert wrong == []


def test_expansion_is_limited():
    with pytest.raises(DriverError, match="expand to more than 16777216 characters"):
        substituted(o.config_map("c", k="${A}" * 100_000), A="x" * 100_000)


@pytest.mark.parametrize(
    ("body", "variable", "phrase"),
    [
        (o.secret("${A}"), Variable("x", Origin.SECRET), "name is shown in Tacker"),
        (
            o.within("${A}", o.secret("s")),
            Variable("x", Origin.CONFIG_MAP),
            "cannot name a namespace",
        ),
        (o.secret("${A}"), Variable("../x"), "may not be . or .., or contain /"),
        (o.secret("s", k="${A}"), Variable(None, Origin.SECRET), "is not UTF-8"),
    ],
)
def test_a_variable_in_the_wrong_place_is_refused(body, variable, phrase):
    substitution = Substitution({"A": variable})
    substitution.applied(Manifest(body, "a.yaml", 1))
    assert phrase in substitution.problems[0].reason


def test_a_file_of_variables_is_read_as_it_is_written():
    written = "\ufeffA: 001\r\nB: NO\r\nC: 1.10\r\nD: 80\r\nE: true\r\nF:\r\nG: 1e3\r\n"
    assert values_files.variables("f", written.encode(), Settings()) == {
        "A": "001",
        "B": "NO",
        "C": "1.10",
        "D": 80,
        "E": True,
        "F": "",
        "G": "1e3",
    }


def test_chart_values_keep_long_digits_and_a_file_mode_stays_octal():
    written = b"imsi: 001010000000001\niccid: 89330000000000000001\nmode: 0644"
    assert values_files.chart_values("f", written, Settings()) == {
        "imsi": "001010000000001",
        "iccid": "89330000000000000001",
        "mode": 0o644,
    }


def test_a_short_secret_is_masked_as_a_word():
    redactor = Redactor()
    redactor.add_confidential(["4711", "true", "first line\nsecond line"])
    assert redactor.clean("4711 147110 true second line") == "*** 147110 true ***"
