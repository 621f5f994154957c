"""Builds JSON data from libyaml's events, as kubectl would read the same text.

PyYAML's composer recurses in C, where deep nesting kills the process. Working
from events needs no recursion, and lets each limit stop the reading at once.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml
from yaml import events

from tacker_k8s_driver.package import scalars
from tacker_k8s_driver.package.documents import Document, Limits, SyntaxProblem

# The newline is part of the pattern because a literal is found much faster.
_SEPARATOR = re.compile(r"\n---(.*)")
_CONTENT = re.compile(r"(^|[\x85\u2028\u2029])[^\S\n]*[^#\s]", re.MULTILINE)
_FIRST_ITEM = re.compile(r"^items: *(\n *- )", re.MULTILINE)
_NEXT_KEY = re.compile(r"\n[^-#\s]")
_ESCAPED_SLASH = re.compile(r"(?<!\\)(\\\\)*\\/")
# Roughly what a value costs in memory beyond its text.
_NODE_SIZE = 32
_NO_KEY: Any = object()
_MERGE: Any = object()
# Says what an unquoted scalar means.
Resolve = Callable[[str], scalars.Scalar]


def split(text: str, allowance: Limits) -> Iterator[tuple[str, int] | SyntaxProblem]:
    """Yield each document's text and first line. kubectl, too, cuts before parsing."""
    # kubectl ends the last line if the file does not, and a block scalar keeps that.
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")
    text, start, line, count = f"\n{text}\n", 1, 1, 0
    separators = _SEPARATOR.finditer(text)
    while True:
        separator = next(separators, None)
        end = separator.start() + 1 if separator else len(text)
        if _CONTENT.search(text, start, end):
            count += 1
            allowance.check_objects(count, line)
            yield text[start:end], line
        if not separator:
            return
        line += text.count("\n", start, end)
        if separator[1].strip()[:1] not in ("", "#"):
            yield SyntaxProblem("only a comment may follow --- on its line", line)
        start, line = separator.end() + 1, line + 1


@dataclass(slots=True)
class _Node:
    """A finished value, with what an alias to it would add."""

    value: Any
    size: int
    depth: int


@dataclass(slots=True)
class _Collection:
    value: Any
    anchor: str | None
    size_before: int
    depth: int = 1
    key: Any = _NO_KEY


class _Builder:
    def __init__(
        self, text: str, first_line: int, allowance: Limits, resolve: Resolve
    ) -> None:
        self._resolve = resolve
        self._text, self._first_line, self._allowance = text, first_line, allowance
        self._has_escaped_slash = "\\/" in text
        self._open: list[_Collection] = []
        self._anchors: dict[str, _Node | None] = {}
        self._size = 0
        self.documents: list[Document] = []

    def line(self, event: Any) -> int:
        return int(self._first_line + event.start_mark.line)

    def scalar(self, event: Any) -> None:
        text = value = event.value
        if event.tag not in (None, "!"):
            value = scalars.resolve_tagged(event.tag, text)
        elif not event.style and not event.tag:
            value = self._resolve(text)
        elif self._has_escaped_slash and event.style == '"':
            written = self._text[event.start_mark.index : event.end_mark.index]
            if _ESCAPED_SLASH.search(written):
                raise scalars.ScalarError(r"kubectl knows no \/ escape; write /")
        size = len(text) + _NODE_SIZE
        self._size += size
        if event.anchor:
            self._anchors[event.anchor] = _Node(value, size, 0)
        if text == "<<" and self._open and self._open[-1].key is _NO_KEY:
            is_merge = event.implicit[0] or event.tag == "tag:yaml.org,2002:merge"
            if is_merge and type(self._open[-1].value) is dict:
                self._open[-1].key = _MERGE
                return
        self._add(value)

    def alias(self, event: Any) -> None:
        node = self._anchors.get(event.anchor)
        if node is None:
            raise scalars.ScalarError(
                "an alias has no finished anchor before it; quote a value that "
                "starts with *"
            )
        self._allowance.spend_on_alias(node.size, self.line(event))
        self._allowance.check_nesting(len(self._open) + node.depth, self.line(event))
        self._size += node.size
        self._add(node.value, node.depth)

    def begin_document(self, event: Any) -> None:
        self.documents.append(Document(None, self.line(event)))

    def begin(self, event: Any) -> None:
        depth = len(self._open)
        self._allowance.check_nesting(depth + 1, self.line(event))
        if depth == 2 and self._open[0].key == "items":
            lines = self.documents[-1].item_lines
            lines.append(self.line(event))
            self._allowance.check_objects(len(lines), lines[-1])
        if event.anchor:
            self._anchors[event.anchor] = None
        empty: Any = {} if type(event) is events.MappingStartEvent else []
        self._open.append(_Collection(empty, event.anchor, self._size))
        self._size += _NODE_SIZE

    def end(self, _event: Any) -> None:
        done = self._open.pop()
        if done.anchor and self._anchors[done.anchor] is None:
            size = self._size - done.size_before
            self._anchors[done.anchor] = _Node(done.value, size, done.depth)
        self._add(done.value, done.depth)

    def _add(self, value: Any, depth: int = 0) -> None:
        if not self._open:
            self.documents[-1].value = value
            return
        parent = self._open[-1]
        if depth >= parent.depth:
            parent.depth = depth + 1
        is_key = parent.key is _NO_KEY and type(parent.value) is dict
        if not depth and type(value) is not str:
            value = scalars.as_key(value) if is_key else scalars.as_value(value)
        if is_key:
            if depth:
                raise scalars.ScalarError("a key is a mapping or a list")
            parent.key = value
        elif parent.key is _NO_KEY:
            parent.value.append(value)
        else:
            if parent.key is _MERGE:
                _merge(parent.value, value)
            else:
                parent.value[parent.key] = value
            parent.key = _NO_KEY


def _merge(mapping: dict[str, Any], sources: Any) -> None:
    """A merge overwrites earlier keys, and the first of a list of merges holds."""
    for source in reversed(sources) if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise scalars.ScalarError("<< needs a mapping or a list of mappings")
        mapping.update(source)


def _entries_of_items(text: str) -> int:
    """Count a List's entries by their dashes, far faster than by parsing them."""
    if not (first := _FIRST_ITEM.search(text)):
        return 0
    end = _NEXT_KEY.search(text, first.end())
    return text.count(first[1], first.start(1), end.start() if end else len(text))


def explain(error: yaml.MarkedYAMLError, text: str) -> str:
    """Give the parser's reason, or name the tab that it stopped at and did not."""
    index = error.problem_mark.index if error.problem_mark else 0
    before = text[text.rfind("\n", 0, index) + 1 : index + 1]
    if "\t" in before and not before[:-1].strip(" \t-"):
        return "a tab is used as indentation; use spaces"
    if before.endswith("\t"):
        return "a tab is not allowed here; use a space"
    reason = " ".join(filter(None, (error.problem, error.context)))
    if ":\N{NO-BREAK SPACE}" in text[: index + 1]:
        reason += "; a colon is followed by a no-break space, and needs a plain one"
    return reason


def parse(
    text: str, first_line: int, allowance: Limits, resolve: Resolve = scalars.resolve
) -> list[Document]:
    allowance.check_objects(_entries_of_items(text), first_line)
    builder = _Builder(text, first_line, allowance, resolve)
    handlers = {
        events.ScalarEvent: builder.scalar,
        events.AliasEvent: builder.alias,
        events.DocumentStartEvent: builder.begin_document,
        events.MappingStartEvent: builder.begin,
        events.SequenceStartEvent: builder.begin,
        events.MappingEndEvent: builder.end,
        events.SequenceEndEvent: builder.end,
    }
    parser: Any = yaml.CBaseLoader(text)
    try:
        while event := parser.get_event():
            if handler := handlers.get(type(event)):
                handler(event)
    except scalars.ScalarError as error:
        raise SyntaxProblem(f"invalid YAML: {error}", builder.line(event)) from None
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        reason = explain(error, text)
        if "maximum nesting" in reason:  # libyaml's scanner runs ahead of our count
            allowance.check_nesting(allowance.settings.max_nesting + 1, line)
        raise SyntaxProblem(f"invalid YAML: {reason}", line) from None
    except yaml.reader.ReaderError as error:
        line = first_line + text.encode().count(b"\n", 0, error.position)
        raise SyntaxProblem(f"invalid YAML: {error.reason}", line) from None
    except UnicodeError:
        raise SyntaxProblem("invalid YAML: a tag is not UTF-8", first_line) from None
    return builder.documents
