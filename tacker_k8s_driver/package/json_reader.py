"""Reads JSON objects, one after another, keeping the line of each."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tacker_k8s_driver.package import scalars
from tacker_k8s_driver.package.documents import Document, Limits, SyntaxProblem

_SPACE = re.compile(r"[ \t\r\n]*")
_LONGEST_INT64 = 20


def _integer(text: str) -> int | float:
    return scalars.json_number(
        int(text) if len(text) <= _LONGEST_INT64 else float(text)
    )


def _float(text: str) -> int | float:
    return scalars.json_number(float(text))


_DECODER = json.JSONDecoder(
    parse_int=_integer, parse_float=_float, parse_constant=_float
)


def nesting_of(value: Any) -> int:
    depth, level = 0, [value]
    while level := [v for v in level if isinstance(v, dict | list)]:
        depth += 1
        level = [c for v in level for c in (v.values() if isinstance(v, dict) else v)]
    return depth


def _explained(error: json.JSONDecodeError) -> SyntaxProblem:
    """The library says what it expected, which does not name the usual causes."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    reason = error.msg
    if not before and not rest:
        reason = "the file is empty"
    elif rest.startswith(("//", "/*", "#")):
        reason = "it allows no comments"
    elif before.endswith(",") and rest.startswith(("}", "]")):
        reason = f"remove the trailing comma before {rest[0]}"
    return SyntaxProblem(f"invalid JSON: {reason}", error.lineno)


def load(text: str, allowance: Limits) -> Any:
    """Read one value, whose numbers stay exact, where ``parse`` reads as kubectl."""
    try:
        value = json.loads(text, parse_constant=str)
        nesting = nesting_of(value)
    except json.JSONDecodeError as error:
        raise _explained(error) from None
    except ValueError:
        raise SyntaxProblem("invalid JSON: a number is too long", 1) from None
    except RecursionError:
        value, nesting = None, allowance.settings.max_nesting + 1
    allowance.check_nesting(nesting, 1)
    return value


class _Scanner:
    """Steps through the top level by hand, and leaves all below to ``json``."""

    def __init__(self, text: str, allowance: Limits) -> None:
        self._text, self._allowance = text, allowance
        self._position = self._counted_to = 0
        self._line = 1

    def line(self) -> int:
        self._line += self._text.count("\n", self._counted_to, self._position)
        self._counted_to = self._position
        return self._line

    def peek(self) -> str:
        if space := _SPACE.match(self._text, self._position):
            self._position = space.end()
        return self._text[self._position : self._position + 1]

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise SyntaxProblem(f"invalid JSON: expected {character}", self.line())
        self._position += 1

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        first = True
        while self.peek() != closing:
            if not first:
                self._expect(",")
                self.peek()
            first = False
            yield
        self._expect(closing)

    def _value(self, depth: int) -> Any:
        try:
            value, self._position = _DECODER.raw_decode(self._text, self._position)
            depth += nesting_of(value)
        except RecursionError:
            depth = self._allowance.settings.max_nesting + 1
        except json.JSONDecodeError as error:
            raise _explained(error) from None
        except scalars.ScalarError as error:
            raise SyntaxProblem(f"invalid JSON: {error}", self.line()) from None
        self._allowance.check_nesting(depth, self.line())
        return value

    def document(self) -> Document:
        document = Document({}, self.line())
        for _ in self._entries("{", "}"):
            if self.peek() != '"':
                raise SyntaxProblem("invalid JSON: expected a key", self.line())
            key = self._value(1)
            self._expect(":")
            if self.peek() != "[" or key != "items":
                document.value[key] = self._value(1)
                continue
            items: list[Any] = []
            document.value[key] = items
            for _ in self._entries("[", "]"):
                document.item_lines.append(self.line())
                self._allowance.check_objects(len(items) + 1, self.line())
                items.append(self._value(2))
        return document


def parse(text: str, allowance: Limits) -> list[Document]:
    scanner = _Scanner(text, allowance)
    documents: list[Document] = []
    while scanner.peek():
        allowance.check_objects(len(documents) + 1, scanner.line())
        documents.append(scanner.document())
    return documents
