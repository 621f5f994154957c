"""Reads YAML that people type: it keeps each key's line, and finds repeated keys."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.package import reader, values_files, yaml_reader
from tacker_k8s_driver.package.documents import Limits, SyntaxProblem
from tacker_k8s_driver.settings import Settings

# The keys and indexes that lead to a value.
Place = tuple[str | int, ...]
_LEADING_ZERO = re.compile("[-+]?0[0-9]+")
_UNTAGGED = {f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map")}


class Mistake(NamedTuple):
    place: Place
    reason: str
    # Where that is not the line of the place.
    line: int = 0


@dataclass
class Document:
    value: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    mistakes: list[Mistake] = field(default_factory=list)
    # The keys that have no value. Where one is required, the schema says better why.
    empty: list[Mistake] = field(default_factory=list)

    def line_of(self, place: Place) -> int:
        """For a key that is absent, that of the nearest one above it."""
        above = (place[:length] for length in range(len(place), 0, -1))
        return next((self.lines[p] for p in above if p in self.lines), 1)

    def _scalar(self, node: yaml.ScalarNode, place: Place) -> Any:
        if node.style:
            return node.value
        if not node.value and not (len(place) == 2 and place[0] in ("cnfs", "sites")):
            # As null it would drop whatever is inherited, or the whole CNF.
            reason = "has no value; write one after a colon and a space, or null or {}"
            self.empty.append(Mistake(place, reason))
        if _LEADING_ZERO.fullmatch(node.value):
            reason = "YAML takes it for a number, and drops its 0; put it in quotes"
            self.mistakes.append(Mistake(place, reason))
            return node.value
        return values_files.keeping_digits(node.value)

    def _mapping(self, node: yaml.MappingNode, place: Place) -> Json:
        """A key is text as it is written, so that a site may be named 01 or no."""
        merged: Json = {}
        own: Json = {}
        for key, value in node.value:
            if key.value == "<<" and not key.style:
                is_list = isinstance(value, yaml.SequenceNode)
                for source in reversed(value.value) if is_list else [value]:
                    merged |= self._mapping(source, place)
        for key, value in node.value:
            here, line = (*place, key.value), key.start_mark.line + 1
            if key.value in own:
                reason = f"is given twice, first in line {self.lines[here]}"
                self.mistakes.append(Mistake(here, reason, line))
            elif key.value != "<<" or key.style:
                self.lines[here] = line
                own[key.value] = self.build(value, here)
        return merged | own

    def build(self, node: yaml.Node, place: Place) -> Any:
        if node.tag not in _UNTAGGED:
            self.mistakes.append(Mistake(place, "has a YAML tag, and none is known"))
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, place)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        for index, item in enumerate(node.value):
            self.lines[*place, index] = item.start_mark.line + 1
        return [self.build(item, (*place, n)) for n, item in enumerate(node.value)]


def parse(data: bytes) -> Document:
    """Raises ``SyntaxProblem``."""
    text = reader.decode(data)
    # It holds the text to the limits of nesting and aliases, which PyYAML lacks.
    checked = yaml_reader.parse(text, 1, Limits(Settings()))
    if len(filled := [one for one in checked if one.value is not None]) > 1:
        raise SyntaxProblem("a second YAML document begins; give one", filled[1].line)
    document = Document()
    try:
        nodes = list(yaml.compose_all(text, yaml.CBaseLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SyntaxProblem(f"invalid YAML: {error.context}", line) from None
    for one, node in zip(checked, nodes, strict=True):
        if one.value is not None:
            document.value = document.build(node, ())
    return document
