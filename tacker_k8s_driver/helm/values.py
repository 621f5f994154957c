"""Takes ``helmparameter`` entries apart, so that their text can stay off the
command line and mean what ``helm --set`` would make of it."""

import re
from collections.abc import Iterable, Iterator

from tacker_k8s_driver.model.problems import DriverError

_KEY = r"(?P<key>(?:\\.|[^\\=,])+)="
_PAIR = re.compile(
    _KEY + r"(?:\{(?P<list>(?:\\.|[^\\}])*)\}|(?P<value>(?:\\.|[^\\,])*))(?:,|\Z)", re.S
)
_ITEM = re.compile(r"((?:\\.|[^\\,])*),", re.S)
_TYPED = re.compile(r"true|false|null|0|[-+][0-9]{1,18}|[1-9][0-9]{0,17}", re.I)
_CONFIDENTIAL = re.compile(r"(pass(word|wd|phrase)?|secret|token|key|pin)$", re.I)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.S)


def _pairs(entry: str) -> Iterator[tuple[str, str]]:
    position = 0
    while position < len(entry):
        if not (pair := _PAIR.match(entry, position)):
            raise DriverError("a helmparameter is not of the form key=value")
        position = pair.end()
        if pair["list"] is None:
            yield pair["key"], _unescaped(pair["value"])
        else:
            for index, item in enumerate(_ITEM.findall(f"{pair['list']},")):
                yield f"{pair['key']}[{index}]", _unescaped(item)


def parse(entries: Iterable[str]) -> dict[str, str]:
    """Return values by their keys, which stay in Helm's syntax. The last holds."""
    return dict(pair for entry in entries for pair in _pairs(entry))


def is_confidential(key: str) -> bool:
    return bool(_CONFIDENTIAL.search(key))


def is_typed(key: str, value: str) -> bool:
    """Say whether it is a number, a boolean or null, which only --set keeps so."""
    secret_number = is_confidential(key) and value[-1:].isdigit()
    return bool(_TYPED.fullmatch(value)) and not secret_number
