"""What every command prints when it fails, and of text that others wrote."""

import json

import pytest

from tacker_k8s_driver.cli import output, parser
from tacker_k8s_driver.cli.main import main

OF_AN_OPERATION = {"id", "name", "revision", "operationId", "state"}


@pytest.fixture(autouse=True)
def no_login(monkeypatch):
    monkeypatch.setenv("OS_CLOUD", "no-such-cloud")


def run(capsys, *words):
    try:
        code = main(words)
    except SystemExit as usage:
        code = usage.code
    return code, *capsys.readouterr()


@pytest.mark.parametrize(
    ("words", "code", "says", "keys"),
    [
        ("heal a -o json", 1, "no-such-cloud", OF_AN_OPERATION),
        ("delete a --output=json", 1, "no-such-cloud", {*OF_AN_OPERATION, "kept"}),
        ("diff a -ojson", 2, "no-such-cloud", {"objects", "hooks", "kept"}),
        ("history a -ojson", 1, "no-such-cloud", set()),
        ("scale a --out 0 -o json", 2, "a number from 1", OF_AN_OPERATION),
        ("scale a --ou 1 -o json", 2, "ambiguous", OF_AN_OPERATION),
        ("op follow a --timeout 1d -ojson", 2, "such as 10m", OF_AN_OPERATION),
        ("status -o json", 2, "either NAME or --all", set()),
        ("plan /no/such/file -o json", 2, "no such file", {"objects"}),
        ("nonsense -o json", 2, "invalid choice", set()),
    ],
)
def test_an_error_is_one_json_document(capsys, words, code, says, keys):
    exited, out, err = run(capsys, *words.split())
    printed = json.loads(out)
    assert (exited, printed.keys()) == (code, keys | {"error", "problems"})
    assert all(says in text for text in (err, printed["error"]))
    assert printed["problems"][0]["message"] == printed["error"]


@pytest.mark.parametrize(
    "words", ["--var a=1 b hunter2", "--va=pw=hunter2", "--pw=hunter2", "--yes=hunter2"]
)
def test_wrong_usage_repeats_no_value(capsys, words):
    code, out, err = run(capsys, "update", "a", ".", "-ojson", *words.split())
    assert (code, "hunter2" in out + err) == (2, False)


def test_lint_and_try_keep_their_forms(capsys):
    [finding] = json.loads(run(capsys, "lint", "/no/such/file", "-ojson")[1])
    [line] = run(capsys, "try", "/no/such/file", "-ojson")[1].splitlines()
    assert json.loads(line) == finding
    assert finding["severity"] == "error"


@pytest.mark.parametrize("words", ["pack /no/such/file -o json", "heal a", "heal -o"])
def test_no_json_unless_it_is_asked_for(capsys, words):
    code, out, _ = run(capsys, *words.split())
    assert (bool(code), out) == (True, "")


def test_no_stream_carries_a_control_character(capsys, tmp_path):
    (tmp_path / "a\x1b[2J.yaml").write_text("kind: [")
    for words in (["lint", str(tmp_path)], ["lint", "/no\x1b[2J\x9b"]):
        _, out, err = run(capsys, *words)
        assert "\\x1b[2J" in out + err
        assert (out + err).replace("\n", "").isprintable()


def test_a_plain_print_is_guarded_and_our_own_steering_is_not(capsys):
    with output.guarded(is_quoted=False):
        print(f"{output.ERASE_LINE}a\r\x1b[K")
        output.remark("one\nline\u202e")
    assert capsys.readouterr() == ("\r\x1b[Ka\\r\\x1b[K\n", "one\\nline\\u202e\n")


@pytest.mark.parametrize(
    ("given", "seconds"), [("90", 90), ("90s", 90), ("10m", 600), ("1h30m", 5400)]
)
def test_a_timeout_may_have_units(given, seconds):
    assert parser.parse(["heal", "a", "--timeout", given]).timeout == seconds


@pytest.mark.parametrize("given", ["0", "0m", "", "m", "1.5", "1m30", "\u0663"])
def test_what_is_no_timeout(capsys, given):
    assert run(capsys, "heal", "a", f"--timeout={given}")[0] == 2
