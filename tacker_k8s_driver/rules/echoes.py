"""Takes out of the API server's refusal what it repeats of an object.

The live object may hold a password that was since rotated. Nobody knows that value
any more, so it cannot be masked. The field's path and the cause stay.
"""

import re

QUOTED = r'"(?:\\.|[^"\\])*"'
# How the server introduces a field's value.
BEFORE_VALUE = r"(?:Invalid value|Unsupported value|Duplicate value|Not found): "

# When it cannot decode a patch, the server quotes the whole patched object.
_PATCHED_OBJECT = re.compile(rf"patch: Invalid value: {QUOTED}: ", re.S)
# It follows the refusal of a change to a Pod, a claim or a volume, in a form that
# varies with the server. A further cause, or the list's end, starts a line.
_DIFF = re.compile(r"(Forbidden: [^\n]*)(\n.*?)(?:\n(?=, |\]\Z)|\Z)", re.S)
# Only a diff of JSON has each text on one line, so that no text can pass for a key.
_CHANGED_KEY = re.compile(r'(?m)^[-+] *"([A-Z][A-Za-z]*)": ')
# JSON's objects and lists, and Go's, such as core.PodSpec{ and []string{.
_STRUCTURE = re.compile(rf"{BEFORE_VALUE}(?=[\w.&*]*[{{\[])")
_TOKEN = re.compile(rf"{QUOTED}|[:,] |[][{{}}]", re.S)


def _without_diff(found: re.Match[str]) -> str:
    cause, diff = found.groups()
    is_of_json = diff.lstrip("\n").startswith(("@@", "---"))
    keys = dict.fromkeys(_CHANGED_KEY.findall(diff) if is_of_json else ())
    return f"{cause} (it differs in {', '.join(keys)})" if keys else cause


def _end_of_structure(message: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(message, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth < 0 or (depth == 0 and token[0] in (": ", ", ")):
            return token.start()
    return len(message)


def removed(message: str) -> str:
    message = _DIFF.sub(_without_diff, _PATCHED_OBJECT.sub("", message))
    pieces, done = [], 0
    while found := _STRUCTURE.search(message, done):
        pieces.append(message[done : found.end()].removesuffix(": "))
        done = _end_of_structure(message, found.end())
    return "".join(pieces) + message[done:]
