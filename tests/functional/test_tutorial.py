"""Runs the tutorial's commands, and compares what they print with what it shows."""

import os
import re
import shutil
import subprocess
import textwrap

import pytest

from sandbox import programs
from sandbox.tacker_host import SCRIPTS
from tests import objects as o
from tests.shared import ROOT

pytestmark = pytest.mark.usefixtures("sandbox_only")

# What differs from run to run.
VARYING = {
    r"(?m)^  (\d+ of \d+ |checking ).*\n": "",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "ID",
    r"[0-9a-f]{16}/[0-9a-f]{16}": "DIGEST",
    r"curry-test001-\w+-\w{5}": "POD",
    r"\d of 2 replicas ready(, \d updated)?": "REPLICAS",
    r"after \d+ s": "after N s",
    r"\d{4}-\d\d-\d\dT[\d:]+Z": "TIME",
}


def steady(text):
    for pattern, stand_in in VARYING.items():
        text = re.sub(pattern, stand_in, text)
    return text.strip()


def steps_of(path):
    """Return each command with the output that is shown under it."""
    blocks = re.findall(r"code-block:: console\n((?:\n|   .*\n)+)", path.read_text())
    session = "".join(map(textwrap.dedent, blocks))
    return [step.split("\n", 1) for step in re.split(r"(?m)^\$ ", session)[1:]]


def outcomes(text):
    return re.findall(r"(?m)^(error|[A-Z]\w+: [A-Z_]+|.* is at revision \d+)\b", text)


def test_the_tutorial(terminal, lab, manual):
    """An earlier release's must have the same outcomes, and may word them otherwise."""
    essence = steady if manual == ROOT else outcomes
    shutil.copytree(manual / "examples", terminal.folder / "examples")
    folders = SCRIPTS, programs.kubectl().parent, os.environ["PATH"]
    terminal.export(PATH=os.pathsep.join(map(str, folders)), HOME=terminal.folder)
    terminal.export(LOGNAME="operator")
    steps = steps_of(manual / "doc/source/tutorial.rst")
    assert len(steps) > 10
    for command, shown in steps:
        printed = subprocess.run(
            ["bash", "-c", command],
            cwd=terminal.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ).stdout
        assert essence(printed) == essence(shown), command
    if manual != ROOT:  # its delete now keeps the data, as the release notes say
        lab.by_kubectl("delete", "namespace", "tutorial")
    assert not lab.api.find(o.namespace("tutorial"))


def test_the_readme_shows_a_part_of_it():
    tutorial = {(c, steady(s)) for c, s in steps_of(ROOT / "doc/source/tutorial.rst")}
    excerpt = {(c, steady(s)) for c, s in steps_of(ROOT / "README.rst")}
    assert excerpt
    assert excerpt <= tutorial
