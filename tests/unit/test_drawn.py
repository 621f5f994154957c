"""A value that a chart draws once is put back wherever it is used."""

import base64
import hashlib
import json
import string
import uuid
from random import Random

import bcrypt
import pytest
import yaml

from tacker_k8s_driver.rules.comparison import ABSENT
from tacker_k8s_driver.rules.drawn import CHOICE, Drawn, Holder, Inputs
from tacker_k8s_driver.rules.renderings import Versions
from tests import objects as o


def secret(**keys):
    data = {k: base64.b64encode(value.encode()).decode() for k, value in keys.items()}
    return {"kind": "Secret", "data": data}


def rendering(password, host="db", more=""):
    uri = f"mongodb://root:{password}@{host}/core"
    return [
        secret(password=password, uri=uri),
        o.config_map("a", conf=f"{more}url: {uri}"),
    ]


def decided(*renderings, inputs=None, **circumstances):
    versions = zip(*renderings, strict=True)
    holders = [Holder(Versions(*bodies), **circumstances) for bodies in versions]
    drawn = Drawn(holders, inputs or Inputs(passwords=lambda: ["given"]))
    return [drawn.body(holder) for holder in holders], [p for _, p in drawn.doubts]


def steady(*renderings, **circumstances):
    bodies, doubts = decided(*renderings, **circumstances)
    assert not doubts
    return bodies


ALPHABETS = [
    string.ascii_letters,
    string.digits,
    "abcdefghijkl-!#",
    string.printable[:95],
]


def draws(alphabet, count=300):
    """Each is as sprig would draw it: twice now, and once before."""
    random = Random(alphabet)
    for _ in range(count):
        length = random.randint(8, 32)
        yield ["".join(random.choices(alphabet, k=length)) for _ in range(3)]


@pytest.mark.parametrize("alphabet", ALPHABETS)
def test_the_text_around_it_follows_the_new_input(alphabet):
    changes = {"host": "db.site-b.local", "more": "level: debug\n"}
    for first, second, old in draws(alphabet):
        renderings = rendering(first, **changes), rendering(second, **changes)
        assert steady(*renderings, rendering(old)) == rendering(old, **changes)


def test_a_kept_secret_gives_its_value_to_an_object_that_is_new():
    known = [rendering("OldOldOld")[0], ABSENT]
    drawn = rendering("FirstFirst"), rendering("SecondSecond")
    assert steady(*drawn, known) == rendering("OldOldOld")


def test_each_key_keeps_its_own_rotation_and_a_new_key_shares():
    first, second = (secret(a=p, b=p, new=p) for p in ("FirstFirst", "SecondSecond"))
    known = secret(a="rotated-by-hand", b="OldOldOld")
    [kept] = steady([first], [second], [known])
    assert kept == secret(a="rotated-by-hand", b="OldOldOld", new="OldOldOld")


def test_a_short_value_is_not_looked_for_elsewhere():
    first, second, old = (
        [secret(pin=pin), o.config_map("a", port="8080", pin=pin)]
        for pin in ("8080", "1234", "5678")
    )
    assert steady(first, second, old) == old


def test_a_line_of_another_form_is_in_doubt():
    lines = ("user=noc;pw=FirstFirst", "user=noc;pw=SecondSeco", "noc:OldOld")
    assert decided(*([secret(login=line)] for line in lines))[1] == ["data.login"]


DRAWS = {
    "a word": ("FirstFirst", "SecondSeco", "OldOldOldO"),
    "a short word": ("abcde", "fghij", "klmno"),
    "signs": ("a#b(c", "d!!ef", "g~h.i"),
    "a uuid": tuple(str(uuid.UUID(int=7**n)) for n in (43, 44, 45)),
}


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("mcc: 001\nsecret: %s\n", "mcc: 999\nmnc: 70\nsecret: %s\n"),
        ("token=%s mcc=001", "token=%s mcc=999"),
        ("alice:%s", "carol:%s"),
        ('{"token": "%s", "n": 1}', '{"level": 2, "token": "%s"}'),
    ],
)
def test_a_file_follows_its_input_and_keeps_its_word(draw, before, after):
    first, second, old = DRAWS[draw]
    files = after % first, after % second, before % old
    assert steady(*([secret(file=file)] for file in files)) == [
        secret(file=after % old)
    ]


def test_a_word_is_followed_through_base64():
    def config(user, password):
        auth = base64.b64encode(f"{user}:{password}".encode()).decode()
        return [secret(config=f'{{"auth": "{auth}"}}')]

    first, second, old = DRAWS["a word"]
    renderings = config("carol", first), config("carol", second), config("alice", old)
    assert steady(*renderings) == config("carol", old)


def test_a_variable_keeps_its_own_value_when_its_list_changes():
    def pod(**variables):
        return [{"env": [{"name": n, "value": v} for n, v in variables.items()]}]

    renderings = pod(new="n1", b="b1", a="a1"), pod(new="n2", b="b2", a="a2")
    assert steady(*renderings, pod(a="a0", b="b0", gone="g0")) == pod(
        new="n1", b="b0", a="a0"
    )


@pytest.mark.parametrize("join", [list, ",".join])
def test_keys_in_any_order_hide_no_new_key(join):
    first, second, old, fewer = ([{"k": join(k)}] for k in ("abc", "cab", "bca", "ab"))
    assert steady(first, second, old) == old
    assert steady(first, second, fewer) == first


def hashed(password):
    return bcrypt.hashpw(password.encode(), bcrypt.gensalt(10, b"2a")).decode()


def test_a_salted_hash_follows_its_password_and_nothing_else():
    first, second, old = ([secret(users=f"noc:{hashed('given')}")] for _ in range(3))
    assert steady(first, second, old) == old
    other = [secret(users=f"noc:{hashed('earlier')}")]
    assert steady(first, second, other) == first
    assert steady(first, second, other, inputs=Inputs(is_same=True)) == other


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_the_hashes_of_a_drawn_password_are_of_the_one_in_use():
    first, second, old = DRAWS["a word"]
    drawn = (
        [secret(password=p, salted=hashed(p), sum=sha256(p))] for p in (first, second)
    )
    [kept] = steady(*drawn, [secret(password=old)])
    data = {key: base64.b64decode(value) for key, value in kept["data"].items()}
    assert bcrypt.checkpw(old.encode(), data.pop("salted"))
    assert data == {"password": old.encode(), "sum": sha256(old).encode()}


SALTED = b"{{ print .Values.password (randAlpha 8) | sha256sum }}"


@pytest.mark.parametrize(
    ("circumstances", "choice", "expected", "doubts"),
    [
        ({"templates": b"{{ randAlpha 8 | sha256sum | b64enc }}"}, None, "old", []),
        ({"templates": SALTED}, None, "old", ["data.key"]),
        ({"templates": SALTED}, "keep", "old", []),
        ({"templates": SALTED}, "renew", "first", []),
        ({"templates": SALTED, "guards_data": True}, None, "old", []),
    ],
)
def test_a_digest_that_may_hide_a_change_is_in_doubt(
    circumstances, choice, expected, doubts
):
    def made(word):
        return [
            secret(key=sha256(word)) | {"metadata": {"annotations": {CHOICE: choice}}}
        ]

    renderings = map(made, ("first", "second", "old"))
    assert decided(*renderings, **circumstances) == (made(expected), doubts)


def test_a_new_prefix_of_a_random_word_is_not_hidden():
    words = ("northFirstFirst", "northSecondSeco", "southOldOldOldO")
    assert decided(*([secret(id=word)] for word in words))[1] == ["data.id"]


@pytest.mark.parametrize(
    ("form", "old", "new", "words"),
    [
        ("{value}{word}", "20893", "99970", ("1234567890", "9876543210", "5647382910")),
        ("{value}{word}", "edge1", "edge2", DRAWS["a word"]),
        ("{value}-{word}", "a", "b", DRAWS["a word"]),
        ("{word}_{value}", "north", "south", DRAWS["a word"]),
    ],
)
def test_a_value_that_touches_a_drawn_word_follows_the_update(form, old, new, words):
    def made(value, word):
        return [secret(id=form.format(value=value, word=word))]

    renderings = made(new, words[0]), made(new, words[1]), made(old, words[2])
    assert steady(*renderings, inputs=Inputs(changes=[(old, new)])) == made(
        new, words[2]
    )


def per_user(users, draw):
    return {user: f"{draw}{user}{draw * 6}" for user in users}


@pytest.mark.parametrize("dump", [yaml.safe_dump, json.dumps])
@pytest.mark.parametrize("users", ["abc", "xabc", "ac", "cba", "axbc"])
def test_each_user_of_a_file_keeps_its_own_password(users, dump):
    def file(passwords):
        entries = [{"password": p, "user": user} for user, p in passwords.items()]
        return [secret(users=dump(entries))]

    first, second, old = (
        per_user(users, "Q"),
        per_user(users, "X"),
        per_user("abc", "Z"),
    )
    expected = {user: old.get(user, first[user]) for user in users}
    assert steady(file(first), file(second), file(old)) == file(expected)


@pytest.mark.parametrize("users", ["a", "abc"])
def test_a_list_of_passwords_grows_and_shrinks_at_its_end(users):
    def listed(passwords):
        return [secret(passwords=",".join(passwords.values()))]

    first, second, old = per_user(users, "Q"), per_user(users, "X"), per_user("ab", "Z")
    renderings = list(map(listed, (first, second, old)))
    assert steady(*renderings) == listed({u: old.get(u, first[u]) for u in users})
    reordered = Inputs(keeps_order=False)
    assert decided(*renderings, inputs=reordered, guards_data=True)[1] == [
        "data.passwords"
    ]


def test_a_password_whose_line_changes_its_form_is_not_lost_in_silence():
    first, second, old = DRAWS["a word"]
    new = [
        [secret(conf=f"user=core\nauth.secret: {word}\n")] for word in (first, second)
    ]
    bodies, doubts = decided(*new, [secret(conf=f"user=core\npassword={old}\n")])
    assert (bodies, doubts) == (
        [secret(conf=f"user=core\nauth.secret: {old}\n")],
        ["data.conf"],
    )


def test_a_new_digest_that_may_be_of_a_kept_password_is_in_doubt():
    first, second, old = DRAWS["a word"]
    new = ([secret(password=p, sum=sha256(f"noc:{p}"))] for p in (first, second))
    assert decided(*new, [secret(password=old)], templates=SALTED)[1] == ["data.sum"]


def test_a_uuid_without_its_dashes_is_no_digest():
    first, second, old = (
        [secret(token=uuid.UUID(int=7**n, version=4).hex)] for n in (43, 44, 45)
    )
    assert steady(first, second, old, templates=SALTED) == old
