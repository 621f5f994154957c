"""Cuts a text into what a chart draws anew at each rendering, and what it does not."""

import base64
import itertools
import re
from collections.abc import Iterator

from tacker_k8s_driver.package import values_files
from tacker_k8s_driver.rules import certificates, hashes
from tacker_k8s_driver.rules.renderings import Versions, shared_start, walked

# Base64 is one word.
_WORD = re.compile(r"([\w+/]+=*(?![\w+/]))")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_WHOLE = re.compile(f"({certificates.PEM.pattern}|{hashes.BCRYPT.pattern}|{_UUID})")
# So many characters before a piece may find it in the known text.
_CONTEXTS = (200, 40, 12, 4, 1)
_TELLING_CONTEXT = 6
# A shorter text could also stand somewhere by chance.
SHORTEST = 8
_LONG_WORD = re.compile(rf"\w{{{SHORTEST},}}")

Pair = tuple[str, str]


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _decoded(text: str) -> str | None:
    try:
        plain = base64.b64decode(text, validate=True).decode()
    except ValueError:
        return None
    return plain if "".join(plain.split()).isprintable() else None


def decoded(text: Versions) -> Versions | None:
    """Return what it says, if every version is text in base64."""
    plain = Versions(*(one and _decoded(one) for one in text))
    is_text = all(old is None or new for old, new in zip(text, plain, strict=True))
    return plain if is_text else None


def is_one_line(text: Versions) -> bool:
    """A hash or a certificate in it follows the input by rules of its own."""
    return "\n" not in text.rendered.strip() and not _WHOLE.search(text.rendered)


def _by_word(rendered: str, again: str) -> list[Pair]:
    one, other = _WORD.split(rendered), _WORD.split(again)
    if one[::2] == other[::2]:
        return list(zip(one, other, strict=True))
    # What is drawn is no plain word, as with randAscii.
    start = shared_start(one, other)
    end = shared_start(one[start:][::-1], other[start:][::-1])
    cuts = [
        (w[:start], w[start : len(w) - end], w[len(w) - end :]) for w in (one, other)
    ]
    return [("".join(a), "".join(b)) for a, b in zip(*cuts, strict=True)]


def _by_line(rendered: str, again: str) -> Iterator[Pair]:
    one, other = rendered.splitlines(keepends=True), again.splitlines(keepends=True)
    lines = (
        zip(one, other, strict=True) if len(one) == len(other) else [(rendered, again)]
    )
    for line, second in lines:
        yield from [(line, line)] if line == second else _by_word(line, second)


def _cut(rendered: str, again: str) -> list[Pair]:
    one, other = _WHOLE.split(rendered), _WHOLE.split(again)
    if len(one) != len(other):
        one, other = [rendered], [again]
    pairs: list[Pair] = []
    for place, pair in enumerate(zip(one, other, strict=True)):
        pairs += [pair] if place % 2 else _by_line(*pair)
    cut: list[Pair] = []
    filled = (pair for pair in pairs if any(pair))
    for is_constant, group in itertools.groupby(filled, lambda p: p[0] == p[1]):
        run = list(group)
        text = "".join(first for first, _ in run)
        cut += [(text, text)] if is_constant else run
    return cut if len(one) > 1 or _has_structure(cut) else [(rendered, again)]


def _has_structure(cut: list[Pair]) -> bool:
    """Two random texts may have a character or two in common."""
    drawn = [text for pair in cut if pair[0] != pair[1] for text in pair]
    if all(len(text) >= 2 * SHORTEST and _LONG_WORD.fullmatch(text) for text in drawn):
        return True
    constant = "".join(first for first, second in cut if first == second)
    is_framed = any(first == second for first, second in (cut[0], cut[-1]))
    is_labelled = bool(re.fullmatch(r"\w+[-_.:=]", constant)) and cut[0][0] == constant
    if is_labelled and all(map(_LONG_WORD.fullmatch, drawn)):
        return True
    words = r"\w\w" if is_framed else r"\w{3}"
    return len(constant) > 2 and bool(re.search(words, constant))


def _patterns(cut: list[Pair], place: int) -> Iterator[tuple[str, bool]]:
    """Yield what may find a piece, the surest first, and whether it tells by itself."""

    def beside(other: int) -> str:
        is_constant = 0 <= other < len(cut) and cut[other][0] == cut[other][1]
        return cut[other][0] if is_constant else ""

    left, right = beside(place - 1), beside(place + 1)
    is_whole = bool(_WHOLE.fullmatch(cut[place][0]))
    piece = _WHOLE.pattern if is_whole else "(.+?)"
    line = "".join(right.splitlines(keepends=True)[:1])
    for size, after in itertools.product(_CONTEXTS, (line, line[:1])):
        start = re.escape(left[-size:]) if place else r"\A"
        end = f"(?={re.escape(after)})" if place + 1 < len(cut) else r"\Z"
        yield start + piece + end, is_whole or len(left[-size:]) >= _TELLING_CONTEXT


def _known_piece(cut: list[Pair], place: int, text: Versions) -> str | None:
    drawn, offset = cut[place][0], sum(len(first) for first, _ in cut[:place])
    for pattern, is_telling in dict.fromkeys(_patterns(cut, place)):
        spans = [match.span(1) for match in re.finditer(pattern, text.rendered)]
        found = re.findall(pattern, text.known)
        if (
            len(found) == len(spans)
            and (span := (offset, offset + len(drawn))) in spans
        ):
            known: str = found[spans.index(span)]
            if is_telling or len(known) == len(drawn):
                return known
    return None


def _by_structure(text: Versions) -> dict[str, str | None]:
    """Pair the pieces of YAML or JSON by their fields. A list's new item has None."""
    found: dict[str, str | None] = {}

    def note(path: str, field: Versions) -> str:
        is_in_list = path.count("[") > 1  # beside that of the documents
        for piece in of(field) if field.rendered != text.rendered else ():
            if piece.known is not None or (is_in_list and field.known is None):
                found[piece.rendered] = piece.known
        return str(field.rendered)

    if "\n" in text.rendered.strip() or text.rendered.startswith(("[", "{")):
        trees = Versions(*map(values_files.structure, text))
        if all(tree and isinstance(tree[0], dict | list) for tree in trees):
            walked(trees, note)
    return found


def listed(text: Versions) -> list[Versions] | None:
    """Pair by their places the words of a list, such as a password for each user."""
    new, second, old = ((one or "").split(",") for one in text)
    words = [*new, *second, *old]
    is_list = len(new) == len(second) and len(words) > len(text)
    if not (is_list and all(map(_LONG_WORD.fullmatch, words))):
        return None
    if len(set(map(len, words))) > 1 or set(new) & set(second):
        return None
    known = itertools.chain(old, itertools.repeat(None))
    return [Versions(*three) for three in zip(new, second, known, strict=False)]


def of(text: Versions) -> list[Versions]:
    """Return its pieces. One that is drawn has its counterpart in the known text."""
    cut = _cut(text.rendered, text.again)
    if len(cut) == 1:
        return [text]
    paired = {} if text.known is None else _by_structure(text)

    def known(place: int) -> str | None:
        first, second = cut[place]
        if first == second or text.known is None:
            return None
        return paired[first] if first in paired else _known_piece(cut, place, text)

    return [Versions(*pair, known(place)) for place, pair in enumerate(cut)]


def left_over(text: Versions, cut: list[Versions], piece: Versions) -> str | None:
    """Return a word like a piece that has no counterpart, which the text would lose."""
    staying = {*_LONG_WORD.findall(text.rendered), *(one.known for one in cut)}
    lost = (
        word for word in _LONG_WORD.findall(text.known or "") if word not in staying
    )
    return next((word for word in lost if len(word) == len(piece.rendered)), None)
