"""Tells a hash from a random word, and of what it is the hash."""

import hashlib
import re
from collections.abc import Iterable, Mapping

import bcrypt

from tacker_k8s_driver.rules.renderings import Versions

# Sprig's cost is 10. A higher one is not the chart's, and would take long to check.
BCRYPT = re.compile(r"\$2[aby]\$10\$[./A-Za-z0-9]{53}")
_BCRYPT_BYTES = 72
# Each takes a twentieth of a second.
_MOST_GUESSES = 12
_HEX = re.compile(r"(?=.*[a-f])[0-9a-f]{12,128}")
_CIPHERTEXT = re.compile(r"[A-Za-z0-9+/]{43,}=*")
_SUM = rb"(?:sha\d+|adler32)sum"
_RANDOM = rb"(?:rand\w+ +[^\s|)]+|uuidv4)"
# A pipeline that begins with something random, or a call with no other argument.
_SUM_OF_RANDOM = re.compile(
    rb"(?:(?:\{\{-?|=|\() *%(random)s|(?:\{\{-?|=) *\( *%(random)s *\))"
    rb" *(?:\| *\w+ *)*\| *%(sum)s|%(sum)s *\( *%(random)s *\)"
    % {b"random": _RANDOM, b"sum": _SUM}
)


def is_digest(piece: Versions) -> bool:
    return all(map(_HEX.fullmatch, piece[:2]))


def may_hide_input(piece: Versions, templates: bytes) -> bool:
    """Say whether it may be a digest or a ciphertext of more than what is random."""
    if is_digest(piece):
        return bool(re.search(_SUM, _SUM_OF_RANDOM.sub(b"", templates)))
    return b"encryptAES" in templates and all(map(_CIPHERTEXT.fullmatch, piece[:2]))


def digest_in_use(digest: str, words: Mapping[str, str]) -> str | None:
    """If it is of a drawn word, return that of the word which is in use instead."""
    for name in ("sha1", "sha256", "sha512"):
        for drawn, in_use in words.items():
            if hashlib.new(name, drawn.encode()).hexdigest().startswith(digest):
                return hashlib.new(name, in_use.encode()).hexdigest()[: len(digest)]
    return None


def _opens(password: str, hashed: str | None) -> bool:
    if not (hashed and BCRYPT.fullmatch(hashed)):
        return False
    try:
        return bcrypt.checkpw(password.encode()[:_BCRYPT_BYTES], hashed.encode())
    except ValueError:
        return False


def bcrypt_in_use(
    piece: Versions, words: Mapping[str, str], passwords: Iterable[str]
) -> str:
    """Return a hash of the password that is in use: the known one, if it is that."""
    guesses = [*words.items(), *((password, password) for password in passwords)]
    for guess, in_use in guesses[:_MOST_GUESSES]:
        if not _opens(guess, piece.rendered):
            continue
        if _opens(in_use, piece.known):
            return str(piece.known)
        if in_use != guess:
            # The rendering's salt, so that nothing here is random.
            salt = piece.rendered[:29].encode()
            return bcrypt.hashpw(in_use.encode()[:_BCRYPT_BYTES], salt).decode()
    return str(piece.rendered)
