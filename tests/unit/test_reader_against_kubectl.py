"""The reader and kubectl must agree on generated text. Needs no cluster."""

import json
import subprocess

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox import programs
from tacker_k8s_driver.package import yaml_writer
from tests.unit.reading import HEAD, read

PIECES = [
    *"0123456789+-._:eExXoObB",
    "0x",
    "0b",
    "0o",
    "00",
    "99999999999",
    "1e30",
    "e-7",
    "2024-05-01",
]
WORDS = [
    "y",
    "N",
    "yes",
    "NO",
    "On",
    "oFF",
    "true",
    "Null",
    "~",
    "=",
    "inf",
    "NaN",
    "a b",
]
SCALARS = st.one_of(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join),
    st.sampled_from(WORDS),
    st.floats(allow_nan=False, allow_infinity=False).map(repr),
    st.integers(-(2**65), 2**65).map(str),
)
PLAIN = SCALARS.filter(
    lambda text: text != "-" and not text.endswith(":") and text[0] != ":"
)
TEXT = st.text(st.sampled_from("ab :#'\"\n\t-{é€/\\"), max_size=12)
DATA = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(-99, 99), SCALARS, TEXT),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from("abcy"), inner, max_size=3)
    ),
    max_leaves=12,
)


def by_kubectl(text):
    """Return each document's ``v``, or None if kubectl refuses the text."""
    command = [programs.kubectl(), "label", "--local", "-f", "-", "x=y", "-o", "json"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, env={})
    if done.returncode:
        return None
    values, rest = [], done.stdout.decode()
    while rest := rest.lstrip():
        document, end = json.JSONDecoder().raw_decode(rest)
        values.append(document.get("v"))
        rest = rest[end:]
    return values


def by_us(text):
    contents = read(text)
    return (
        None
        if contents.problems
        else [manifest.body.get("v") for manifest in contents.manifests]
    )


def same(ours, theirs):
    """Types count, but Go prints a large whole float without its exponent."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(
            same(ours[k], theirs[k]) for k in ours
        )
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    if isinstance(ours, float) and type(theirs) is int and abs(theirs) >= 2**63:
        return ours == float(theirs)
    return type(ours) is type(theirs) and ours == theirs


def assert_agreement(bodies):
    """What we take goes to kubectl in one call; each refusal is checked alone."""
    texts = [HEAD + body + "\n" for body in bodies]
    taken = "---\n".join(text for text in texts if by_us(text) is not None)
    if taken:
        assert same(by_us(taken), by_kubectl(taken)), taken
    for text in [text for text in texts if by_us(text) is None][:3]:
        assert by_kubectl(text) is None, text


@settings(max_examples=40)
@given(st.lists(PLAIN, min_size=50, max_size=50))
def test_values(scalars):
    assert_agreement(f"v: {text}" for text in scalars)


@settings(max_examples=20)
@given(st.lists(PLAIN, min_size=50, max_size=50))
def test_keys(scalars):
    assert_agreement(f"v:\n  {text}: 1" for text in scalars)


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(DATA, st.sampled_from([None, '"', "|", ">"]), st.booleans()),
        min_size=10,
        max_size=10,
    )
)
def test_documents_in_each_style(cases):
    assert_agreement(
        # Dumping one value twice makes PyYAML write an anchor and an alias.
        yaml.safe_dump(
            {"v": [data, data]},
            default_style=style,
            default_flow_style=None if flow else False,
            width=20,
        )
        for data, style, flow in cases
    )


@settings(max_examples=30)
@given(
    st.sampled_from(["|", "|+", "|-", ">", ">+"]),
    st.lists(st.sampled_from(["\n", "\r\n", "  ", "\n---", "\n# c"]), max_size=3),
)
def test_how_a_file_ends(style, ending):
    text = f"{HEAD}v: {style}\n  a\r\n  b{''.join(ending)}"
    assert by_us(text) == by_kubectl(text)


MERGED = st.lists(
    st.sampled_from(
        ["<<: *p", "<<: *q", "<<: [*p, *q]", "<<: [*q, *p]", "a: 0", "c: 0"]
    ),
    min_size=1,
    max_size=4,
)


@settings(max_examples=5)
@given(st.lists(MERGED, min_size=20, max_size=20))
def test_merges(mappings):
    anchors = "p: &p {a: 1, b: 1}\nq: &q {b: 2, c: 2}\n"
    assert_agreement(f"{anchors}v: {{{', '.join(entries)}}}" for entries in mappings)


@settings(max_examples=15)
@given(st.lists(DATA, min_size=20, max_size=20))
def test_what_plan_prints_is_read_back_unchanged(values):
    text = yaml_writer.dump_all(yaml.safe_load(HEAD) | {"v": value} for value in values)
    assert same(values, by_kubectl(text))
