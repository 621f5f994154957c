"""Reading a fleet file, and all its mistakes at once."""

import json
import re
import textwrap
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tacker_k8s_driver.fleet import file, schema
from tacker_k8s_driver.fleet.file import Strategy
from tacker_k8s_driver.model.problems import DriverError
from tests.shared import ROOT

GOOD = """\
fleet: core
cnfs:
  core: {package: core.zip, needs: [multus, db], vars: {MCC: "999"}}
  multus: {package: multus/, namespace: kube-system}
  db: {package: charts/mongodb, values: [db.yaml]}
sites:
  mine-7: {vim: mine-7, namespace: core, cnfs: {core: {vars: {MNC: "70"}}}}
  port-2:
    vim: port-2
    cnfs:
      core: {package: next.zip, needs: [db], vars: {MCC: null}}
      db: {values: [big.yaml], name: old-db}
      multus: null
rollout: {waves: [[mine-7], ["port-*"]], parallel: 5, soak: 1h10m, max_failed: 1}
"""


def read(text):
    return file.parse(Path("f.yaml"), text.encode() if isinstance(text, str) else text)


def mistakes(text):
    try:
        return list(map(str, read(text).problems))
    except DriverError as error:
        return list(map(str, error.problems))


def test_a_site_lies_over_the_cnfs():
    fleet = read(GOOD)
    assert fleet.problems == []
    assert fleet.strategy == Strategy([["mine-7"], ["port-*"]], 5, 4200, 1)
    assert [(entry.name, entry.keys) for entry in fleet.entries] == [
        (
            "mine-7-multus",
            {"vim": "mine-7", "namespace": "kube-system", "package": "multus/"},
        ),
        (
            "mine-7-db",
            {"vim": "mine-7", "namespace": "core"}
            | {"package": "charts/mongodb", "values": ["db.yaml"]},
        ),
        (
            "mine-7-core",
            {"vim": "mine-7", "namespace": "core", "package": "core.zip"}
            | {"needs": ["multus", "db"], "vars": {"MCC": "999", "MNC": "70"}},
        ),
        (
            "old-db",
            {"vim": "port-2", "package": "charts/mongodb"}
            | {"values": ["big.yaml"], "name": "old-db"},
        ),
        (
            "port-2-core",
            {"vim": "port-2", "package": "next.zip", "needs": ["db"], "vars": {}},
        ),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        f"# a title\n---\n{GOOD}\n\n---\n",
        json.dumps(yaml.safe_load(GOOD), indent="\t"),
        GOOD.replace("{vim: mine-7,", "{<<: [{vim: mine-7}, {vim: other}],"),
        GOOD.replace("vim: mine-7", "vim: &v mine-7").replace("[mine-7]", "[*v]"),
    ],
)
def test_other_ways_to_save_it(saved):
    fleet, clean = read(saved), read(GOOD)
    assert (fleet.problems, fleet.entries) == ([], clean.entries)
    assert fleet.strategy == clean.strategy


def test_a_null_in_set_leaves_out_what_is_inherited_or_else_is_helms():
    fleet = read(
        "{fleet: f, cnfs: {c: {package: p, set: {a: 1, b: null}}},"
        " sites: {s: {cnfs: {c: {set: {a: null, c: null}}}}}}"
    )
    assert fleet.entries[0].keys["set"] == {"b": "null", "c": "null"}


def test_a_key_is_text_as_it_is_written():
    fleet = read("fleet: a\ncnfs: {no: {package: p}}\nsites: {01: , 1.10: }")
    assert [entry.name for entry in fleet.entries] == ["01-no", "1.10-no"]


MISTAKES = [
    ('MNC: "70"', "MNC: 01", "7 site mine-7, CNF core, vars.MNC: YAML takes it for a"),
    ('MCC: "999"', "MCC: 999", "3 CNF core, vars.MCC: must be text, and YAML takes"),
    ('MCC: "999"', "MCC: no", "3 CNF core, vars.MCC: must be text, and YAML takes it"),
    ('MCC: "999"', '"M C": "9"', "3 CNF core, vars.M C: its name must be letters"),
    (
        "values: [db",
        "valeus: [db",
        "5 CNF db, valeus: is not known; did you mean values?",
    ),
    ("[db.yaml]", "db.yaml", "5 CNF db, values: must be a list"),
    ("[db.yaml]", "[!include db.yaml]", "5 CNF db, values[0]: has a YAML tag"),
    (
        "name: old-db",
        "set: {tag: 1.10}",
        "12 site port-2, CNF db, set.tag: must be text",
    ),
    (
        "name: old-db",
        "vars_from: [x]",
        "12 site port-2, CNF db, vars_from[0]: must be s",
    ),
    ("name: old-db", "api: 2", "12 site port-2, CNF db, api: must be v1 or v2"),
    (
        "name: old-db",
        "name: mine-7-db",
        "12 site port-2, CNF db: its instance would be",
    ),
    (
        "namespace: core",
        "namespace: Core",
        "7 site mine-7, namespace: must be up to 63",
    ),
    (
        "    vim: port-2\n",
        "    vim: a\n    vim: b\n",
        "10 site port-2, vim: is given twice",
    ),
    ("package: multus/, ", "", "4 CNF multus: has no package"),
    (
        "[multus, db]",
        "[multus, bd]",
        "3 CNF core, needs: bd is no CNF; there are: core",
    ),
    ("needs: [db], ", "", "13 site port-2, CNF multus: is left out, and core needs it"),
    (
        "name: old-db",
        "needs: [core]",
        "site port-2, CNF core, needs: is a cycle: core n",
    ),
    (
        "cnfs: {core:",
        "cnfs: {cor:",
        "7 site mine-7, CNF cor: is not among the file's cnfs",
    ),
    (
        "[[mine-7]",
        "[[mine7]",
        "14 rollout.waves[0]: mine7 matches no site; did you mean",
    ),
    ("[[mine-7],", "[mine-7,", "14 rollout.waves[0]: must be a list"),
    ("parallel: 5", "parallel: 0", "14 rollout.parallel: must be at least 1"),
    ("1h10m", "10 min", "14 rollout.soak: must be seconds, or a time such as 10m"),
    ("vim: port-2", "vim:", "9 site port-2, vim: must be text"),
    ("fleet: core", "fleet:\xa0core", "is followed by a no-break space"),
    ("fleet: core\n", "", "1 fleet: is missing"),
    (
        "    vim: port-2",
        "\tvim: port-2",
        "9: invalid YAML: a tab is used as indentation",
    ),
    ("vars: {MCC: null}", "vars: ", "11 site port-2, CNF core, vars: has no value"),
    ("multus: null", "multus:", "13 site port-2, CNF multus: has no value"),
    ("name: old-db", "set: {a=b}", "12 site port-2, CNF db, set.a=b: has no value"),
    ('MCC: "999"', "DNS: a,b", "3 CNF core, vars.b: has no value"),
    ("rollout:", "---\nrollout:", "14: a second YAML document begins"),
]


@pytest.mark.parametrize(("right", "wrong", "said"), MISTAKES)
def test_a_mistake_is_told_once_with_its_place(right, wrong, said):
    assert right in GOOD
    [mistake] = mistakes(GOOD.replace(right, wrong))
    assert said in mistake


def test_all_mistakes_are_told_at_once_in_the_order_of_their_lines():
    text = GOOD
    for right, wrong, _ in (MISTAKES[n] for n in (0, 4, 9, 14, 18, 20)):
        text = text.replace(right, wrong)
    lines = [int(re.match(r"f\.yaml:(\d+)", said)[1]) for said in mistakes(text)]
    assert lines == [3, 5, 7, 12, 14, 14]


@pytest.mark.parametrize(
    ("text", "said"), [("", "cnfs: is missing"), ("- a", "the file: must be a mapping")]
)
def test_what_is_no_fleet_file(text, said):
    assert said in mistakes(text)[0]


def test_no_value_is_quoted():
    [said] = mistakes(GOOD.replace('MCC: "999"', "PASSWORD: [hunter2]"))
    assert "hunter2" not in said


WORDS = st.sampled_from(
    ["cnfs", "waves", "soak", "needs", "package", "vars", "name", "db", "mine-7", "*"]
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | st.just(1.0) | WORDS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3)
    ),
    max_leaves=8,
)


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@given(st.data())
def test_any_edit_gives_mistakes_or_a_fleet_that_fits_the_schema(data):
    edited = yaml.safe_load(GOOD)
    for _ in range(data.draw(st.integers(1, 3))):
        spots = list(places(edited))
        parent, key = spots[data.draw(st.integers(0, len(spots) - 1))]
        parent[key] = data.draw(ANYTHING)
    text = yaml.safe_dump(edited)
    fleet = read(text)
    for problem in fleet.problems:
        assert 1 <= int(problem.source.rpartition(":")[2]) <= text.count("\n")
    if not fleet.problems:
        jsonschema.validate(edited, json.loads(schema.TEXT))
        names = [entry.name for entry in fleet.entries]
        assert len(set(names)) == len(names)


def test_the_example_and_the_manual_fit_the_schema():
    jsonschema.Draft202012Validator.check_schema(json.loads(schema.TEXT))
    page = (ROOT / "doc/source/user/fleet.rst").read_text()
    [shown] = re.findall(r"code-block:: yaml\n\n(   fleet:(?:.*\n)+?)\n", page)
    assert mistakes(textwrap.dedent(shown)) == []
    assert mistakes((ROOT / "examples/fleet/fleet.yaml").read_text()) == []
    whole = json.loads(schema.TEXT)
    keys = [*whole["$defs"]["cnf"]["properties"]]
    keys += whole["properties"]["rollout"]["properties"]
    assert [key for key in keys if f"``{key}``" not in page] == []
