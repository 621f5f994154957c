"""Reading a VIM's credentials, and keeping them and Secret values unsaid."""

import time

import pytest

from tacker_k8s_driver.host import vim
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.rules.redaction import Redactor
from tests import objects as o

PEM = "-----BEGIN CERTIFICATE-----\nAAAA\nBBBB\n-----END CERTIFICATE-----\n"


def access(**info):
    return vim.access_to(
        {"auth_url": "https://cluster", "bearer_token": "t0ken"} | info,
        allow_unverified=True,
    )


@pytest.mark.parametrize("none", [None, "", "None", "NONE", "null", "NULL"])
def test_words_for_no_ca(none):
    assert (access(ssl_ca_cert=none).ca, access(ssl_ca_cert=none).verify) == (
        None,
        False,
    )


@pytest.mark.parametrize("newline", ["\n", " ", "\r\n", "\\n"])
def test_a_folded_bundle_is_restored(newline):
    assert access(ssl_ca_cert=(PEM * 2).replace("\n", newline)).ca == PEM * 2


def test_a_ca_that_is_none_of_these_is_not_taken_for_no_ca():
    with pytest.raises(DriverError, match="no PEM certificate"):
        access(ssl_ca_cert="/etc/ca.crt")


def test_what_registration_adds_is_no_credential_and_nothing_shows_in_a_repr():
    found = access(username="None", password=None)
    assert (found.username, found.password, "t0ken" in repr(found)) == (
        None,
        None,
        False,
    )


@pytest.mark.parametrize(
    ("message", "cleaned"),
    [
        ('Invalid value: "line one\\nline two": bad', 'Invalid value: "***": bad'),
        ("pin 42 is not 420", "pin *** is not 420"),
        ("saw bGluZSBvbmUKbGluZSB0d28= here", "saw *** here"),
        ("saw bGluZSBvbmUKbGlu... here", "saw ***... here"),
        ("Invalid value: []byte{0x34, 0x32}: bad", "Invalid value: : bad"),
        ("illegal base64, error found in #10 byte of ...|ne|...", "illegal base64"),
    ],
)
def test_a_message_about_a_secret(message, cleaned):
    assert (
        Redactor().clean(message, o.secret("s", a="line one\nline two", b="42"))
        == cleaned
    )


def test_values_that_overlap_leave_no_end_showing():
    redactor = Redactor()
    redactor.add(["one-two-three", "three-four"])
    assert redactor.clean("<one-two-three-four>") == "<***>"


def test_cleaning_takes_no_longer_for_many_values():
    """A search for each value in each message takes over ten seconds."""
    redactor, values = Redactor(), [f"value-{number}" for number in range(15_000)]
    began = time.process_time()
    for value in values:
        redactor.add([value])
    cleaned = {redactor.clean(f"refused {value}") for value in values}
    assert time.process_time() - began < 3
    assert cleaned == {"refused ***"}


def test_other_messages_lose_only_distinctive_values():
    redactor = Redactor()
    redactor.add(["true", "hunter2", "hunter2-and-more"])
    assert redactor.clean("true: hunter2-and-more, hunter2") == "true: ***, ***"


FORBIDDEN = "spec: Forbidden: pod updates may not change fields other than `image`"


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        (
            f'{FORBIDDEN}\n@@ -1,2 +1,2 @@\n  "Name": "PW",\n-  "Value": "old",\n'
            '+  "Value": "new",\n  }\n',
            f"{FORBIDDEN} (it differs in Value)",
        ),
        (
            f'[{FORBIDDEN}\n\xa0\xa0core.PodSpec{{\n-\xa0\tValue: "old",\n\xa0\xa0}}\n'
            ", a: Required value]",
            f"[{FORBIDDEN}, a: Required value]",
        ),
        (f'{FORBIDDEN}\n{{"Value":"\n\nA: old"}}\n\nB: new"}}\n\n', FORBIDDEN),
        (
            'spec.template: Invalid value: {"env":[{"v":"}]: \\"old"}]}: is immutable',
            "spec.template: Invalid value: is immutable",
        ),
        (
            '[a: Invalid value: core.PodSpec{V:"old", P:(*int64)(nil)}: is immutable, '
            'b: Duplicate value: map[string]interface {}{"v":"old"}]',
            "[a: Invalid value: is immutable, b: Duplicate value]",
        ),
        ('a: Invalid value: []string{"old"}: bad', "a: Invalid value: bad"),
        ('a: Invalid value: "{x": bad', 'a: Invalid value: "{x": bad'),
        (
            "denied the request:\n\npolicy:\n  rule: no",
            "denied the request: policy: rule: no",
        ),
    ],
)
def test_a_refusal_repeats_nothing_of_the_object(said, kept):
    assert str(ApiError(422, said)) == kept


@pytest.mark.parametrize(
    ("value", "said", "cleaned"),
    [
        ("7", 'a: Invalid value: "pw-7x": 1 to 7', 'a: Invalid value: "***": 1 to 7'),
        ("70", "a: Invalid value: 70: too high", 'a: Invalid value: "***": too high'),
        ("7", 'a: Invalid value: "other": bad', 'a: Invalid value: "other": bad'),
        ("q!", '1 of 2: image "repo:q!" is bad', '1 of 2: image "repo:***" is bad'),
        (
            "42",
            "denied the request: pin 42, not 420",
            "denied the request: pin ***, not 420",
        ),
        ("1", "0 of 1 replicas ready", "0 of 1 replicas ready"),
        ("a<b&c>d", 'saw "a\\u003cb\\u0026c\\u003ed"', 'saw "***"'),
        ("bell\a\x7f\xa0x", 'saw "bell\\a\\x7f\\u00a0x"', 'saw "***"'),
        ('say "hi"', 'saw "\\"say \\\\\\"hi\\\\\\"\\""', 'saw ""***""'),
        ("p@ss word", "saw db://p%40ss+word@host", "saw db://***@host"),
        ("<", 'saw "\\u003c"', 'saw "***"'),
        ("unrelated", 'saw "a\\tb"', 'saw "a\\tb"'),
    ],
)
def test_a_value_that_is_short_or_escaped(value, said, cleaned):
    redactor = Redactor()
    redactor.add_confidential([value])
    assert redactor.clean_message(said) == cleaned


def test_a_short_value_of_the_packages_own_secret_blots_out_no_name():
    redactor = Redactor()
    redactor.add(["admin"])
    said = 'Role "admin" is invalid: a: Invalid value: "admin": bad'
    assert redactor.clean_message(said) == said.replace('e: "admin"', 'e: "***"')
