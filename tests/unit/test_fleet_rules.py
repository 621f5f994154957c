"""The pure parts of the commands that work through Tacker's REST API."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tacker_k8s_driver.cli import history, output, parser
from tacker_k8s_driver.cli.main import main
from tacker_k8s_driver.client.history import as_shown, with_nulls
from tacker_k8s_driver.client.views import Occurrence
from tacker_k8s_driver.package import update
from tacker_k8s_driver.rules import comparison, masking
from tacker_k8s_driver.rules.redaction import Redactor
from tacker_k8s_driver.rules.revisions import InstanceRevision
from tests import objects as o

KEYS = st.sampled_from("abc")
TREES = st.recursive(
    st.sampled_from([None, "", "x", 2]),
    lambda below: st.lists(below, max_size=3) | st.dictionaries(KEYS, below),
    max_leaves=8,
)
PARAMS = st.dictionaries(KEYS, TREES)


@given(PARAMS)
def test_the_nulls_of_a_request_are_restored(request):
    assert with_nulls(as_shown(request), [request]) == request


@given(PARAMS, PARAMS)
def test_restoring_nulls_changes_nothing_that_tacker_shows(request, patch):
    shown = as_shown(comparison.patched(request, patch))
    assert as_shown(with_nulls(shown, [patch, request])) == shown


def test_the_latest_request_tells_a_null_from_empty_text():
    first = {"a": None, "b": None, "list": [{"value": None}]}
    stored = comparison.patched(first, {"b": "", "c": 1})
    assert with_nulls(as_shown(stored), [{"b": "", "c": 1}, first]) == stored


def masked(before, after, confidential=(), known=()):
    (redactor := Redactor()).add_confidential(known)
    states = map(masking.as_shown, (before, after))
    return masking.masked_pair(*states, confidential, redactor.clean)


@given(st.dictionaries(KEYS, st.uuids()), st.dictionaries(KEYS, st.uuids()))
def test_a_secrets_values_are_masked_and_its_changes_show(old, new):
    def secret(data):
        made = o.obj("v1", "Secret", "s", data={k: v.hex for k, v in data.items()})
        copy = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(made)}
        return made | {"metadata": {"name": "s", "annotations": copy}}

    before, after = masked(secret(old), secret(new))
    assert not any(
        v.hex in str([before, after]) for v in (*old.values(), *new.values())
    )
    assert (before == after) == (old == new)


def test_a_value_from_a_secret_is_masked_wherever_it_went():
    def pod(password, encoded):
        env = [
            {"name": "A", "value": f"db://{password}@x"},
            {"name": "B", "value": encoded},
        ]
        return o.pod("p", container={"env": env, "args": ["-p", password]})

    path = "spec.containers[main].env[B].value"
    _, after = pair = masked(
        pod("forgotten", "x1"), pod("present", "x2"), [path], ["present"]
    )
    assert not any(word in str(pair) for word in ("forgotten", "present", "x1", "x2"))
    assert after["spec"]["containers"][0]["args"] == ["-p", "*** (after)"]


@pytest.mark.parametrize(
    ("detail", "is_as_before"),
    [
        (f"{update.REFUSED}\na.yaml:1: bad", True),
        ("the previous revision, 12, was restored, but for what cannot", True),
        ("the previous revision, 1, could not be restored: it was restored", False),
        (f"what was changed stays\na.yaml:1: {update.REFUSED}", False),
    ],
)
def test_how_a_failed_update_ended(detail, is_as_before):
    prefix = "Heal Vnf failed for vnf 12-ab, error: " * 2
    error = Occurrence({"error": {"detail": prefix + detail}}).error
    assert (error, update.is_as_before(error)) == (detail, is_as_before)


def former(detail):
    return (
        "ProblemDetails(created_at=<?>,deleted=False,deleted_at=<?>,"
        f"detail='{detail}',status=500,title='',updated_at=<?>)"
    )


@pytest.mark.parametrize(
    ("state", "detail", "error", "is_unconfirmed"),
    [
        ("FAILED_TEMP", "None", "", True),
        ("FAILED_TEMP", former("an earlier attempt's"), "", True),
        (
            "FAILED_TEMP",
            "None of the Pods is ready",
            "None of the Pods is ready",
            False,
        ),
        ("FAILED", former("None"), "", False),
        ("FAILED", former(former("a\nb',status=1")), "a\nb',status=1", False),
        ("COMPLETED", "None", "", False),
    ],
)
def test_the_error_after_a_cancel_or_a_fail(state, detail, error, is_unconfirmed):
    shown = Occurrence({"operationState": state, "error": {"detail": detail}})
    assert (shown.error, shown.is_cancel_unconfirmed) == (error, is_unconfirmed)


def test_history_names_what_changed_and_gives_no_value():
    def revision(number, vnfd_id, **params):
        return InstanceRevision(number, vnfd_id, params)

    first = revision(1, "v1", customize={"variables": {"A": 1, "B": 1}})
    second = revision(2, "v2", customize={"variables": {"A": 2, "B": 1}, "images": []})
    assert history.changes([first], second) == [
        "package",
        "variable A",
        "customize.images",
    ]
    assert history.changes([], second) == []


def test_others_text_cannot_steer_the_terminal():
    assert output.printable("a\033[2J\r\n\tü") == "a\\x1b[2J\\r\\n\tü"


def test_a_package_may_come_after_the_options(tmp_path):
    args = parser.parse(["update", "a", "--var", "A=1", "--yes", str(tmp_path)])
    assert (args.module, args.package, args.var) == ("update", tmp_path, [("A", "1")])


@pytest.mark.parametrize(
    "words",
    [
        "status",
        "status a --all",
        "status a -o prometheus",
        "status a --config-file b --context c",
        "update a --revision 1 --var A=1",
        "update a --revision 0",
        "update a --scalable",
        "diff a absent-folder",
        "deploy a . --set novalue",
        "scale a",
        "scale a --in --out",
        "history a b",
    ],
)
def test_wrong_usage(words, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(words.split())
    assert f"usage: tacker-k8s {words.split()[0]}" in capsys.readouterr().err
