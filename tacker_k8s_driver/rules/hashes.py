"""Tells a hash from a random word, and of what it is the hash."""

import hashlib
import itertools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping

import bcrypt

from tacker_k8s_driver.rules.renderings import Versions

# Sprig's cost is 10. A higher one is not the chart's, and would take long to check.
BCRYPT = re.compile(r"\$2[aby]\$10\$[./A-Za-z0-9]{53}")
_BCRYPT_BYTES = 72
# Of the chart's values, as each takes a twentieth of a second.
_MOST_GUESSES = 12
_BARE_UUID = re.compile(r"[0-9a-f]{12}4[0-9a-f]{3}[89ab][0-9a-f]{15}")
_CHECKSUM_LINE = re.compile(rb"(?im)^.*checksum.*$")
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
    texts = piece[:2]
    return all(map(_HEX.fullmatch, texts)) and not all(map(_BARE_UUID.fullmatch, texts))


def may_hide_input(piece: Versions, templates: bytes) -> bool:
    """Say whether it may be a digest or a ciphertext of more than what is random."""
    if is_digest(piece):
        others = _SUM_OF_RANDOM.sub(b"", _CHECKSUM_LINE.sub(b"", templates))
        return bool(re.search(_SUM, others))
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


class Bcrypts:
    """``words`` has each drawn word, with the one that is in use instead."""

    def __init__(
        self, words: Mapping[str, str], passwords: Callable[[], Iterable[str]]
    ) -> None:
        self._words, self._passwords = deque(words.items()), passwords
        self._decided: dict[str, str] = {}

    def _guesses(self) -> Iterator[tuple[str, str]]:
        # The next hash is most likely of the next word.
        for _ in range(len(self._words)):
            self._words.rotate(-1)
            yield self._words[-1]
        for password in itertools.islice(self._passwords(), _MOST_GUESSES):
            yield password, password

    def _decide(self, rendered: str, known: str | None) -> str:
        for guess, in_use in self._guesses():
            if not _opens(guess, rendered):
                continue
            if known and _opens(in_use, known):
                return known
            # With the rendering's salt, so that nothing here is random.
            salt = rendered[:29].encode()
            return bcrypt.hashpw(in_use.encode()[:_BCRYPT_BYTES], salt).decode()
        return rendered

    def in_use(self, piece: Versions) -> str:
        """Return a hash of the password in use: the known one, if it is that."""
        if piece.rendered not in self._decided:
            self._decided[piece.rendered] = self._decide(piece.rendered, piece.known)
        return self._decided[piece.rendered]
