"""helmparameter means what it means to ``helm --set``."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox import programs
from tacker_k8s_driver.deadline import Deadline
from tacker_k8s_driver.helm import archive, values
from tacker_k8s_driver.helm.client import Helm
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.rules.redaction import Redactor
from tacker_k8s_driver.settings import Settings


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (
            [r"a\.b=x\,y,c={1,two}", "d=p=q", "e="],
            {"a.b": "x,y", "c": [1, "two"], "d": "p=q", "e": ""},
        ),
        (["list={p,q}", "list={z}"], {"list": ["z"]}),
        (["a[1].b=True,c=null"], {"a": [None, {"b": True}], "c": None}),
        (
            ["big=1234567890123456789,bigger=9999999999999999999"],
            {"big": 1234567890123456789, "bigger": "9999999999999999999"},
        ),
        (["a=03,b=1.5,c=-7"], {"a": "03", "b": "1.5", "c": -7}),
        (
            ["db.password=1234,useSecret=true"],
            {"db": {"password": "1234"}, "useSecret": True},
        ),
    ],
)
def test_entries_become_a_tree(entries, expected):
    assert values.parse(entries) == expected


@pytest.mark.parametrize("entry", ["a", "a,b=1", "a={1", "a[x]=1", "a." * 40 + "b=1"])
def test_a_malformed_entry_is_refused(entry):
    with pytest.raises(DriverError, match="is not of the form"):
        values.parse([entry])


def test_only_integers_that_are_no_secret_go_on_the_command_line():
    tree = {"a.b": [1, "2", True], "pin": 1234, "text": "x"}
    given = values.Values(tree).with_integers(values.integer_paths(tree))
    assert given.integer_settings == [r"a\.b[0]=1"]


# Each name has one shape, as helm refuses to turn one into another.
KEYS = st.sampled_from(["a", "b.c", r"b.d\.e", "l[0]", "l[2]", "m[1].x", "n[0][1]"])
WORDS = [
    "0",
    "007",
    "-3",
    "+4",
    "1e3",
    "NULL",
    "y",
    "TRUE",
    "",
    " x ",
    "999700000000001",
]
WORDS += ["9223372036854775808", r"a\,b", "é: #", "x\ny", "~", "0x1F", "2024-05-01"]
SCALARS = st.sampled_from(WORDS)
LISTS = st.lists(SCALARS, min_size=1, max_size=3).map(lambda v: f"{{{','.join(v)}}}")
ENTRIES = st.lists(
    # Helm drops an empty text that is set within a list's item.
    st.tuples(KEYS, SCALARS | LISTS).map("=".join).filter("m[1].x=".__ne__),
    min_size=1,
    max_size=6,
)
CHART = archive.packed(
    {
        "c/Chart.yaml": b"{apiVersion: v2, name: c, version: 1.0.0}",
        "c/templates/a.yaml": b'a: {{ printf "%#v" .Values | quote }}',
    }
)


@settings(max_examples=40)
@given(ENTRIES)
def test_a_template_sees_the_values_and_types_that_set_gives(tmp_path_factory, entries):
    path, binary = tmp_path_factory.getbasetemp() / "c.tgz", str(programs.helm())
    path.write_bytes(CHART)
    command = [binary, "template", "a", path, *(f"--set={entry}" for entry in entries)]
    by_helm = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    helm = Helm(Settings(helm_binary=binary), Deadline(60, ""), Redactor(), dict)
    release, tree = kinds.RELEASE.within("default", "a"), values.parse(entries)
    given = values.Values(tree).with_integers(values.integer_paths(tree))
    assert helm.template(release, archive.Chart(CHART), given) == by_helm


@pytest.mark.parametrize("is_secret", [False, True])
@pytest.mark.parametrize(
    ("number", "template", "expected"),
    [
        (8080, "kindOf .Values.n", "float64"),
        (2_000_000, "gt .Values.n 0.0", "true"),
        (2_000_000, ".Values.n", "2000000"),
        (-1_234_567, ".Values.n", "-1234567"),
        (4915112345678, "print .Values.n | b64enc", "NDkxNTExMjM0NTY3OA=="),
        (999700000000001, "print .Values.n | trunc 5", "99970"),
        (8988211000000123457, "int64 .Values.n", "8988211000000123457"),
    ],
)
def test_a_files_number_is_a_float_unless_that_loses_digits(
    number, template, expected, is_secret
):
    own = {"c/templates/a.yaml": b"b: {{ %s }}" % template.encode()}
    chart = archive.Chart(archive.packed(archive.Chart(CHART).files | own))
    helm = Helm(
        Settings(helm_binary=str(programs.helm())), Deadline(60, ""), Redactor(), dict
    )
    given = values.Values({}).under({"n": number}, is_secret=is_secret)
    release = kinds.RELEASE.within("default", "a")
    assert f"b: {expected}\n" in helm.template(
        release, chart, given.keeping_identifiers()
    )


@pytest.mark.parametrize(
    ("old", "tree", "later", "kept"),
    [
        (["dns[0]=a"], {}, ["dns[1]=b"], ["dns[0]=a"]),
        (["dns[0]=a", "dns[3]=b"], {"dns": ["c"]}, [], []),
        (["a=1,b={x,y},c=2\\,3"], {"a": 5}, [], ["b={x,y},", "c=2\\,3"]),
        (["a.b=1", "ab=2"], {"a": None}, [], ["ab=2"]),
        (["a=1", "b.c=2"], {"a": {"d": 1}, "b": {"e": 1}}, [], ["b.c=2"]),
        (["a=1", "b=2"], {}, ["a=3"], ["b=2"]),
    ],
)
def test_which_settings_outlast_new_values(old, tree, later, kept):
    assert values.still_holding(old, tree, later) == kept
