"""Tells a credential among a site's values, by its key's name and by its form."""

import re
from collections.abc import Callable, Sequence
from typing import Any

Path = tuple[str | int, ...]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Each is matched against a name's words, in lower case and with spaces between them.
_CREDENTIAL = re.compile(
    r"(pass ?(word|wd|phrase)s?|token|apikey|secretkey)$"
    r"|\b(pass|pwd?|psk|pin|opc|ki|credentials?|erlang cookie|secret key base)$"
    r"|\b(api|app|secret|private|priv|access|account|auth|encryption|fernet|hmac|jwt"
    r"|licen[cs]e|master|permanent|replica set|session|shared|signing|subscriber) key$"
)
_NO_CREDENTIAL = re.compile(r"\b(proxy pass|cpu pin)$")
# A key that ends in "secret" holds either one, or the name of a Kubernetes Secret.
_NAMES_A_SECRET = re.compile(
    r"\b(existing|external|pull|registry|tls|ssl|ca|certs?|certificates?|from|env|vars"
    r"|config|configuration|scripts?|volumes?|password|credentials?)\b"
)
# All that lies under such a key says where a credential is.
_REFERENCE = re.compile(r"\bexisting .*secrets?\b|\bref$|\bsecret keys$")
# A subscriber's K and OP have 128 or 256 bits.
_SUBSCRIBER_NAME = re.compile(r"\b(key|k|op|op c|o pc|op value)$")
_SUBSCRIBER_KEY = re.compile(r"(0x)?([0-9a-f]{32}){1,2}", re.I)
_SWITCH = re.compile(r"true|false|yes|no|on|off|none|null", re.I)
_FILLED_IN_LATER = re.compile(r"\$\{[^}]+\}|\$\([^)]+\)|\{\{.*\}\}", re.S)
_WITHIN_TEXT = re.compile(
    r"://[^\s/:@]*:(?![$]\(|[$]\{|\{\{)[^\s/@]+@"
    r"|(?i:password)=(?![$]|\{\{|[\"']?[$])[^\s;&]"
    r"|(?im:^[ \t\"]*\w*password\"?:[ \t]+[\"']?(?!true|false|null)\w)"
    r"|PRIVATE KEY-----"
)


def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()


def is_credential(path: Path, value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return False
    text = str(value).strip()
    if _WITHIN_TEXT.search(text):
        return True
    if not text or _SWITCH.fullmatch(text) or _FILLED_IN_LATER.fullmatch(text):
        return False
    names = [_words(step) for step in path if isinstance(step, str)]
    if not names or any(map(_REFERENCE.search, names)):
        return False
    name, with_parent = names[-1], " ".join(names[-2:])
    if name.endswith("secret"):
        return not _NAMES_A_SECRET.search(with_parent if name == "secret" else name)
    if _SUBSCRIBER_NAME.search(name) and _SUBSCRIBER_KEY.fullmatch(text):
        return True
    if name == "value" or with_parent.startswith("passwords "):
        name = names[-2:][0]
    return bool(_CREDENTIAL.search(name)) and not _NO_CREDENTIAL.search(name)


def replaced(
    tree: Any,
    replace: Callable[[Path, Any], Any],
    path: Path = (),
    names: Sequence[str | int] = (),
) -> Any:
    """Return a copy of a tree, with each credential passed through ``replace``."""
    if isinstance(tree, list):
        return [
            replaced(item, replace, (*path, index), names)
            for index, item in enumerate(tree)
        ]
    if not isinstance(tree, dict):
        return replace(path, tree) if is_credential(tuple(names), tree) else tree
    # An item of env, or of a JSON patch, has the name of its value beside it.
    label = tree.get("name") or tree.get("path")
    return {
        key: replaced(
            value,
            replace,
            (*path, key),
            [label] if key == "value" and isinstance(label, str) else [*names, key],
        )
        for key, value in tree.items()
    }


def found_in(tree: Any) -> dict[Path, Any]:
    found: dict[Path, Any] = {}
    replaced(tree, found.setdefault)
    return found
