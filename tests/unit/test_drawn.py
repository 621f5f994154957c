"""A value that a chart draws once is put back wherever it is used."""

import base64
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tacker_k8s_driver.rules.comparison import ABSENT
from tacker_k8s_driver.rules.drawn import Drawn, Versions
from tacker_k8s_driver.rules.renderings import with_generated_values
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


def steady(*renderings):
    objects = [Versions(*bodies) for bodies in zip(*renderings, strict=True)]
    drawn = Drawn.among(objects)
    return [
        with_generated_values(
            *(drawn.put_back(body, one.known) for body in one[:2]), one.known
        )
        for one in objects
    ]


def passwords(alphabet):
    ends = st.text(alphabet, min_size=12, max_size=12)
    return st.tuples(*(ends.map(start.__add__) for start in ("Q", "X", "Z")))


@pytest.mark.parametrize("alphabet", [string.ascii_letters, "abcdefghijkl-!#"])
@given(data=st.data())
def test_the_text_around_it_follows_the_new_input(alphabet, data):
    first, second, old = data.draw(passwords(alphabet))
    changes = {"host": "db.site-b.local", "more": "level: debug\n"}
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
