"""Says which drawn certificates and keys those in use can stand for.

A CA, what it signed and their keys stay together, or change together.
"""

import contextlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from tacker_k8s_driver.rules.renderings import Versions

# Within a file its lines may be indented, or their breaks escaped.
PEM = re.compile(
    r"-----BEGIN [A-Z0-9 ]+-----[\sA-Za-z0-9+/=\\]+?-----END [A-Z0-9 ]+-----"
)
_BREAK = re.compile(r"(?:\s*(?:\n|\\n)\s*)+")
_UNREADABLE = (ValueError, TypeError, UnsupportedAlgorithm)


def plain(pem: str) -> str:
    return _BREAK.sub("\n", pem)


def written_like(pem: str, example: str) -> str:
    found = _BREAK.search(example)
    return plain(pem).replace("\n", found[0] if found else "\n")


@dataclass(frozen=True)
class _Block:
    text: str

    @cached_property
    def certificate(self) -> x509.Certificate | None:
        with contextlib.suppress(*_UNREADABLE):
            return x509.load_pem_x509_certificate(self.text.encode())
        return None

    @cached_property
    def public_key(self) -> Any:
        with contextlib.suppress(*_UNREADABLE):
            holder = self.certificate or serialization.load_pem_private_key(
                self.text.encode(), None, unsafe_skip_rsa_key_validation=True
            )
            return holder.public_key()
        return None

    @property
    def facts(self) -> dict[object, object]:
        key, certificate = self.public_key, self.certificate
        facts: dict[object, object] = {"key": key, "type": type(key)}
        if certificate:
            lifetime = (
                certificate.not_valid_after_utc - certificate.not_valid_before_utc
            )
            facts |= {"subject": certificate.subject, "issuer": certificate.issuer}
            facts |= {"days": round(lifetime.total_seconds() / 86400)}
            facts |= {one.oid: one.value for one in certificate.extensions}
        return facts

    @property
    def hosts(self) -> set[object]:
        names = self.facts.get(x509.SubjectAlternativeName.oid)
        return set(names) if isinstance(names, x509.SubjectAlternativeName) else set()

    @property
    def has_expired(self) -> bool:
        found = self.certificate
        return bool(found and found.not_valid_after_utc < datetime.now(UTC))

    def has_key_of(self, other: "_Block") -> bool:
        return bool(self.public_key and self.public_key == other.public_key)

    def is_signed_by(self, other: "_Block") -> bool:
        if not (self.certificate and other.certificate):
            return False
        try:
            self.certificate.verify_directly_issued_by(other.certificate)
        except (InvalidSignature, *_UNREADABLE):
            return False
        return True

    def belongs_with(self, other: "_Block") -> bool:
        """Two certificates may have a CA that the chart shows nowhere."""
        one, two = self.certificate, other.certificate
        return (
            self.has_key_of(other)
            or bool(one and two and one.issuer == two.issuer)
            or (self.is_signed_by(other) or other.is_signed_by(self))
        )


@dataclass(frozen=True)
class _Drawn:
    rendered: _Block
    again: _Block
    known: _Block

    @property
    def says_the_same(self) -> bool:
        """What both renderings agree on comes from the input."""
        new, again, known = self.rendered.facts, self.again.facts, self.known.facts
        given = (key for key in new | known if new.get(key) == again.get(key))
        is_same = all(new.get(key) == known.get(key) for key in given)
        return is_same and not self.known.has_expired


class Group:
    """Certificates and keys that were drawn together."""

    def __init__(self, members: Sequence[_Drawn]) -> None:
        self._members = members

    @property
    def in_use(self) -> dict[str, str]:
        """Each rendered one, with the one in use."""
        return {one.rendered.text: one.known.text for one in self._members}

    @property
    def is_known(self) -> bool:
        return all(one.known.text for one in self._members)

    @property
    def has_hosts(self) -> bool:
        return all(one.rendered.hosts <= one.known.hosts for one in self._members)

    @property
    def says_the_same(self) -> bool:
        members = self._members
        return all(one.says_the_same for one in members) and all(
            is_linked(one.known, other.known)
            for is_linked in (_Block.has_key_of, _Block.is_signed_by)
            for one in members
            for other in members
            if is_linked(one.rendered, other.rendered)
        )


def groups(pieces: Iterable[Versions]) -> list[Group]:
    """Of a piece that repeats, the first known version counts."""
    drawn: dict[str, _Drawn] = {}
    for piece in sorted(pieces, key=lambda one: one.known is None):
        one = _Drawn(*(_Block(plain(text or "")) for text in piece))
        drawn.setdefault(one.rendered.text, one)
    found: list[list[_Drawn]] = []
    for one in drawn.values():
        linked = [
            g for g in found if any(one.rendered.belongs_with(m.rendered) for m in g)
        ]
        found = [group for group in found if group not in linked]
        found.append([one, *(member for group in linked for member in group)])
    return list(map(Group, found))
