"""Holds the manual's references, and the request's JSON Schema, to the code."""

import argparse
import json
import re
import subprocess
import textwrap

import jsonschema
import pytest

from tacker_k8s_driver import conf
from tacker_k8s_driver.cli import parser
from tacker_k8s_driver.cli.lookup import report
from tacker_k8s_driver.package import customization, edits, update
from tacker_k8s_driver.package.request import RELEASES
from tacker_k8s_driver.rules import spelling
from tests.commands import tacker_k8s
from tests.shared import ROOT

MANUAL = ROOT / "doc/source"
SCHEMA = json.loads((ROOT / "etc/request.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)


def commands_of(command):
    groups = [a for a in command._actions if isinstance(a, argparse._SubParsersAction)]
    if not groups:
        yield command.prog.removeprefix("tacker-k8s "), command
    for inner in (inner for group in groups for inner in group.choices.values()):
        yield from commands_of(inner)


def page(name):
    return (MANUAL / f"{name}.rst").read_text()


def options_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][-a-z]*", text))


def documented_commands():
    text = page("reference/commands")
    groups = dict(re.findall(r"(?m)^\*(\w+)\*\n((?:   .*\n)+)", text))
    entries = re.findall(r"(?m)^``((?:fleet )?[a-z]+)\b(.*)``\n   (Also .*)?", text)
    return {
        command: options_in(usage).union(
            *(options_in(groups[name]) for name in re.findall(r"\*(\w+)\*", also))
        )
        for command, usage, also in entries
    }


def test_the_reference_has_every_command_with_just_its_options():
    assert documented_commands() == {
        name: {word for action in command._actions for word in action.option_strings}
        - {"-h", "--help"}
        for name, command in commands_of(parser.build())
    }


def test_the_manual_names_every_metric():
    table = page("admin/watch").partition("``tacker_k8s_instance_``")[2]
    named = set(re.findall(r"(?m)^``(\w+)`` +\w", table))
    assert named == {*report._GAUGES, "info"}


def test_the_sample_configuration_has_every_default():
    sample = (ROOT / "etc/kubernetes_cnf.conf.sample").read_text()
    [(_, options)] = conf.list_opts()
    assert dict(re.findall(r"(?m)^#(\w+) = (.*)$", sample)) == {
        option.name: {"True": "true", "False": "false", "None": "<None>"}.get(
            str(option.default)
        )
        or str(option.default)
        for option in options
    }


@pytest.mark.parametrize(
    ("definition", "keys", "where"),
    [
        ("params", spelling._PARAMETERS, "reference/request"),
        ("release", spelling._RELEASE_KEYS, "reference/request"),
        ("workload", spelling._MAPPING_KEYS, "reference/request"),
        ("customize", customization._KEYS, "reference/request"),
        ("update", update._KEYS, "user/update"),
        ("edits", edits.KEYS, "user/update"),
    ],
)
def test_the_schema_and_the_manual_have_every_key(definition, keys, where):
    assert SCHEMA["$defs"][definition]["properties"].keys() == set(keys)
    assert [key for key in keys if not re.search(f'[`"]{key}[`"]', page(where))] == []


def test_the_reference_has_no_key_that_the_driver_lacks():
    tables = page("reference/request").partition("\nCustomizing\n")[0]
    listed = re.findall(r"``([-\w]+)``", "".join(re.findall(r"   \* - .*", tables)))
    assert set(listed) == {*spelling._PARAMETERS, *spelling._RELEASE_KEYS}


def requests_in_the_manual():
    yield json.loads((ROOT / "examples/curry.request.json").read_text())
    for path in sorted(MANUAL.rglob("*.rst")):
        blocks = re.findall(r"code-block:: json\n((?:\n|   .*\n)+)", path.read_text())
        blocks += re.findall(r"(?s)\.json <<'EOF'\n(.*?)EOF", path.read_text())
        for body in map(json.loads, map(textwrap.dedent, blocks)):
            is_release = "helmreleasename" in body
            yield {"additionalParams": {RELEASES: [body]}} if is_release else body


def test_the_schema_takes_every_request_of_the_manual():
    VALIDATOR.check_schema(SCHEMA)
    requests = list(requests_in_the_manual())
    assert len(requests) > 5
    for request in requests:
        VALIDATOR.validate(request)


def test_the_version_is_that_of_the_newest_release_notes():
    [newest, *_] = re.findall(r"(?m)^(\d+\.\d+\.\d+)$", page("release-notes"))
    assert tacker_k8s("--version").stdout == f"tacker-k8s {newest}\n"


@pytest.mark.parametrize(
    ("typed", "offered"), [("dep", ["deploy"]), ("update a --rev", ["--revision"])]
)
def test_bash_completes(typed, offered):
    script = tacker_k8s("completion", "bash").stdout + (
        f"COMP_WORDS=(tacker-k8s {typed}); COMP_CWORD={len(typed.split())}\n"
        '_shtab_tacker_k8s; echo "${COMPREPLY[@]}"'
    )
    shown = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert shown.stdout.split() == offered


def test_help_loads_no_large_library():
    loaded = tacker_k8s("--help", PYTHONPROFILEIMPORTTIME=1).stderr
    modules = {line.rpartition("|")[2].strip() for line in loaded.splitlines()}
    assert "tacker_k8s_driver.cli.parser" in modules
    assert not modules & {"kubernetes", "openstack", "requests", "sqlalchemy", "yaml"}
