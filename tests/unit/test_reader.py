import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tacker_k8s_driver.kube.models import KubernetesUtils
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.rules import placement, references
from tacker_k8s_driver.rules.ownership import Owner
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tests import objects as o
from tests.unit.reading import HEAD, fields, problems, read

AS_WRITTEN = (
    "2024-05-01 2024-05-01T10:00:00Z 2024-13-45 0x_ = << 52:54:00:12:34:56 22:22 1:30.5"
)
VALUES = {text: text for text in AS_WRITTEN.split()} | {
    "0o17": 15,
    "0X1F": 31,
    "089": 89,
    "008": 8,
    "0644": 420,
    "00101": 65,
    "0b101": 5,
    "1e3": 1000,
    "1.0e3": 1000,
    "12e03": 12000,
    "-.5": -0.5,
    "1.0": 1,
    "1.": 1,
    "1.10": 1.1,
    "1_000": 1000,
    "9223372036854775808": 9.223372036854776e18,
    "y": True,
    "N": False,
    "yes": True,
    "Off": False,
    "yEs": "yEs",
    "~": None,
    "": None,
    "!!binary aGk=": "hi",
    "!custom x": "x",
    "!!str 1": "1",
    "!!float 2": 2,
    "'1'": "1",
}
KEYS = {
    "80": "80",
    "1.50": "1.5",
    "010": "8",
    "2024-05-01": "2024-05-01",
    "on": "true",
    "n": "false",
}


@pytest.mark.parametrize("text", VALUES)
def test_a_scalar_is_read_as_kubectl_reads_it(text):
    assert repr(fields(f"v: {text}")["v"]) == repr(VALUES[text])


@pytest.mark.parametrize("text", KEYS)
def test_a_key_becomes_text(text):
    assert fields(f"{text}: v") == {KEYS[text]: "v"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("v: {1: a, true: b}", {"1": "a", "true": "b"}),
        ("v: {a: 1, a: 2}", {"a": 2}),
        ("b: &b {a: 1}\nv: {a: 2, <<: *b}", {"a": 1}),
        ("b: &b {a: 1}\nv: {<<: *b, a: 2}", {"a": 2}),
        ("v: {<<: [{a: 1}, {a: 2, b: 2}]}", {"a": 1, "b": 2}),
        ("v: {'<<': 1}", {"<<": 1}),
        ("a: &x 1\nb: &x 2\nv: *x", 2),
        ("v:\t1\t", 1),
        (r'v: "\\/"', "\\/"),
        ("v: |\n  a\n  --- b\n", "a\n--- b\n"),
        ("v: |\n  no newline", "no newline\n"),
    ],
)
def test_structure(text, expected):
    assert fields(text)["v"] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (HEAD + "v: .inf", "a.yaml:4: invalid YAML: JSON has no infinity"),
        (HEAD + "~: 1", "a.yaml:4: invalid YAML: a key is null"),
        (HEAD + 'v: "\\/"', "a.yaml:4: invalid YAML: kubectl knows no"),
        (
            HEAD + "v: &a [*a]",
            "a.yaml:4: invalid YAML: an alias has no finished anchor",
        ),
        (HEAD + "v: {<<: 1}", "a.yaml:4: invalid YAML: << needs a mapping"),
        (HEAD + "v: \x01", "a.yaml:4: invalid YAML: control characters"),
        (HEAD + "---\n\nv: [", "a.yaml:7: invalid YAML"),
        (HEAD + "--- v: 1", "a.yaml:4: only a comment may follow ---"),
        ("%YAML 1.1\n---\n" + HEAD, "a.yaml:2: invalid YAML"),
        (HEAD.encode() + b"v: \xe9", "a.yaml:4: the file is neither UTF-8"),
        ('{"kind": "A",\n"v": [1 2}', "a.yaml:2: invalid JSON"),
        ("- a\n- b", "a.yaml:1: expected a Kubernetes object, but found a list"),
        ("# c\nkind: A", "a.yaml:2: apiVersion is missing"),
        ("apiVersion: ../v1\nkind: A", "a.yaml:1: apiVersion '../v1' is not"),
        (HEAD.replace(" a}", " 12}"), "a.yaml:1: metadata.name must be text"),
        (HEAD.replace(" a}", " a/b}"), "a.yaml:1: metadata.name 'a/b' may not"),
        (HEAD + "v: {{ .Values.x }}", "a.yaml:4: this is an unrendered Helm template"),
        (
            "{{- if .Values.on }}\n" + HEAD,
            "a.yaml:1: this is an unrendered Helm template",
        ),
        (
            "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization",
            "a.yaml:1: this is a kustomization",
        ),
    ],
)
def test_a_refusal_names_its_line_and_cause(text, expected):
    [problem] = problems(text)
    assert problem.startswith(expected)


def test_a_kustomization_is_known_by_its_name_too():
    assert (
        "kustomization;"
        in problems("resources: [a.yaml]", file="x/kustomization.yaml")[0]
    )


def test_a_template_inside_a_value_is_only_text():
    assert fields("v: '{{ .Values.x }}'") == {"v": "{{ .Values.x }}"}


def places(data):
    contents = read(data)
    assert contents.problems == []
    return [(str(manifest.ref), manifest.line) for manifest in contents.manifests]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_line_ends_and_empty_documents(encoding, newline):
    text = f"---\n# c\n--- # d\n{HEAD}---\n\n---\n{HEAD}---".replace("\n", newline)
    data = ("\ufeff" * (encoding == "utf-16-be") + text).encode(encoding)
    assert places(data) == [("Thing a", 4), ("Thing a", 10)]


def test_lists_are_expanded_with_the_line_of_each_item():
    typed = "apiVersion: v1\nkind: SecretList\nitems:\n"
    typed += "- metadata: {name: a}\n\n- metadata: {name: b}\n"
    assert places(typed) == [("Secret a", 4), ("Secret b", 6)]
    listing = {
        "apiVersion": "v1",
        "kind": "List",
        "items": [o.account("a"), o.account("b")],
    }
    assert places(json.dumps(listing, indent="\t")) == [
        ("ServiceAccount a", 5),
        ("ServiceAccount b", 12),
    ]
    assert places("apiVersion: v1\nkind: List\nitems: []") == []


def test_a_custom_kind_that_ends_in_list_is_an_object():
    assert places(HEAD.replace("Thing", "AllowList")) == [("AllowList a", 1)]


def test_json_objects_in_a_row_and_yaml_in_flow_style():
    one = json.dumps(o.account("a"))
    assert places(f"{one}\n\n{one}{one}") == [
        ("ServiceAccount a", n) for n in (1, 3, 3)
    ]
    assert places(f"{one}\n---\n{one}") == [("ServiceAccount a", n) for n in (1, 3)]
    assert places("{apiVersion: v1, kind: Pod, metadata: {name: a}}") == [("Pod a", 1)]


def test_only_an_export_loses_what_the_server_set():
    extra = {"creationTimestamp": None, "ownerReferences": [{"name": "x"}]}
    written = o.obj("v1", "Pod", "a", extra, status={"phase": "Running"})
    assert read(json.dumps(written)).manifests[0].body == written
    written["metadata"] |= {"uid": "1", "resourceVersion": "2", "managedFields": []}
    assert read(json.dumps(written)).manifests[0].body == o.obj("v1", "Pod", "a")


@pytest.mark.parametrize(
    ("option", "limit", "within", "beyond"),
    [
        ("max_nesting", 3, HEAD + "v: [[1]]", HEAD + "v: [[[1]]]"),
        ("max_nesting", 3, HEAD + "a: &a [1]\nv: [*a]", HEAD + "a: &a [[1]]\nv: [*a]"),
        ("max_nesting", 3, '{"v": [[1]]}', '{"v": [[[1]]]}'),
        ("max_nesting", 200, HEAD + "v: " + "[" * 199 + "]" * 199, "[" * 10**6),
        ("max_nesting", 200, HEAD, "- " * 10**6),
        ("max_objects", 2, f"{HEAD}---\n{HEAD}---\n#", f"{HEAD}---\n" * 3),
        (
            "max_objects",
            2,
            "kind: List\nitems: [{}, {}]",
            "kind: List\nitems: [{}, {}, {}]",
        ),
        (
            "max_objects",
            2,
            "items:\n- a:\n  - 1\n- {}\nb:\n- 1",
            "items:\n- [\n- [\n- [",
        ),
        ("max_objects", 2, "{} {}", '{"kind": "List", "items": [{}, {}]} {}'),
        (
            "max_alias_size",
            70,
            HEAD + "a: &a abc\nv: [*a, *a]",
            HEAD + "a: &a abcd\nv: [*a, *a]",
        ),
    ],
    ids=lambda value: str(value)[-12:],
)
def test_a_limit_is_exact(option, limit, within, beyond):
    read(within, **{option: limit})
    with pytest.raises(DriverError, match=rf"^a.yaml:\d+: .*\({option}\)"):
        read(beyond, **{option: limit})


SEED = (
    HEAD
    + "a: &a {b: [1, 'c', !!binary aGk=]}\nd: {<<: *a}\ne: |\n  f\n---\n"
    + json.dumps(
        {
            "apiVersion": "v1",
            "kind": "List",
            "items": [o.stateful_set("a"), o.crd("g.io")],
        }
    )
)
NOISE = st.sampled_from(
    [*"{}[]:,-#&*!|>'\"%\\\n\t \0", "---\n", "null", "1e999", "\ud7ff", "? ", "<<"]
)
EDITS = st.lists(
    st.tuples(st.integers(0, len(SEED)), st.integers(0, 30), NOISE), max_size=4
)


def goes_through_all_offline_steps(contents):
    made = placement.place(
        contents.manifests,
        placement.offline_scope(contents.manifests),
        Owner("i"),
        "ns",
        ReplicaPolicy(),
    )
    list(references.undefined(made.manifests))
    for manifest in made.manifests:
        json.dumps(manifest.body, allow_nan=False)
        assert (
            KubernetesUtils.to_manifest(KubernetesUtils.to_model(manifest.body))
            == manifest.body
        )
    assert all(
        problem.source.startswith("a.yaml:")
        for problem in contents.problems + made.problems
    )


@settings(max_examples=1000)
@given(EDITS, st.booleans())
def test_mutated_text_gives_only_our_own_errors(edits, as_json):
    text = SEED.partition("---\n")[2] if as_json else SEED
    for at, length, noise in edits:
        text = text[:at] + noise + text[at + length :]
    goes_through_all_offline_steps(read(text))


@settings(max_examples=500)
@given(st.data(), st.sampled_from([None, 1, "x", [], [1], [{}], {}, {"a": []}]))
def test_a_field_of_the_wrong_shape_gives_only_our_own_errors(data, wrong):
    volumes = [{"secret": {"secretName": "s"}, "projected": {"sources": []}}]
    seeds = [
        o.stateful_set("a"),
        o.pod("a", volumes=volumes),
        o.crd("g.io"),
        o.silent_webhook("a"),
    ]
    body = parent = json.loads(json.dumps(data.draw(st.sampled_from(seeds))))
    while True:
        key = data.draw(
            st.sampled_from(
                list(parent) if isinstance(parent, dict) else range(len(parent))
            )
        )
        if not (
            parent[key]
            and isinstance(parent[key], dict | list)
            and data.draw(st.integers(0, 3))
        ):
            break
        parent = parent[key]
    parent[key] = wrong
    goes_through_all_offline_steps(read(json.dumps(body)))


@given(st.binary(max_size=60))
def test_any_bytes_give_only_our_own_errors(data):
    goes_through_all_offline_steps(read(data))
