"""The commands that start an operation: what they ask, print, and wait for."""

import pytest

from tests import objects as o

pytestmark = pytest.mark.usefixtures("sandbox_only")


def test_after_a_timeout_the_operation_goes_on(terminal, lab):
    quota = lab.set_quota(pods="0")
    folder = terminal.write("v1", o.deployment("a"))
    given_up = terminal.deploy(folder, "--timeout", "1s", "-ojson")
    given_up.exits(1, "--timeout (1 s)", "goes on", "op follow", "op cancel")
    assert given_up.json["id"] == terminal.instance()["id"]

    terminal.on_it("op follow", "--timeout", "1").exits(1, "goes on")
    lab.lift_quota(quota)
    lab.until_there(o.deployment("a"))
    lab.by_kubectl("annotate", "replicasets", "--all", "wake=up")
    ended = terminal.on_it("op follow", "--timeout", "2m", "-ojson").ok().json
    assert ended["operationId"] == given_up.json["operationId"]
    terminal.on_it("delete", "--yes").ok()


def test_a_whole_heal_asks_and_a_name_steers_no_terminal(terminal, lab):
    terminal.name += "\x1b[2J\nforged"
    folder = terminal.write("v1", o.config_map("a"))
    runs = [terminal.deploy(folder).ok()]
    before = lab.find(o.config_map("a"))
    runs.append(terminal.on_it("heal").exits(1, "Stop all of", "--yes"))
    assert lab.find(o.config_map("a")) == before
    assert terminal.on_it("heal", "-ojson").json["name"] == terminal.name

    runs.append(terminal.on_it("heal", "--yes").ok())
    assert lab.find(o.config_map("a")) != before
    runs.append(terminal.on_it("update").ok())
    runs.append(terminal.on_it("delete", "--yes").ok())
    for lines in ((done.out + done.err).split("\n") for done in runs):
        assert all(line.isprintable() for line in lines)
        assert not any(line.startswith("forged") for line in lines)
