"""Decides which of the values that a chart draws stay as they are in use.

A password may stand in a Secret, within a URL there, as a hash, and in a configuration
file. Put back in all of them, it leaves the rest of each text as the new input has it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.rules import certificates, hashes, pieces
from tacker_k8s_driver.rules.pieces import Pair
from tacker_k8s_driver.rules.renderings import Versions, shared_start, walked

# An annotation that says what becomes of an object's values which are in doubt.
CHOICE = "tacker-k8s-driver/generated"
# A shorter text could also stand somewhere by chance.
_SHORTEST = 8
# Two random words hardly ever begin or end with so many of the same characters.
_SURE_AFFIX = 4
# If only its last digits differ between two renderings, such a number is the time.
_TIME = re.compile(r"\d{10,}")


class Choice(StrEnum):
    KEEP = "keep"
    RENEW = "renew"


@dataclass(frozen=True, eq=False)
class Holder:
    """An object in which something is drawn."""

    bodies: Versions
    # Pods with a claim use it.
    guards_data: bool = False
    # The keys of a Secret that somebody else has written.
    rotated: Collection[str] = ()
    # The source of its template, and of the chart's helpers.
    templates: bytes = b""

    @property
    def is_secret(self) -> bool:
        return bool(dig(self.bodies.rendered, "kind") == "Secret")

    @property
    def choice(self) -> str:
        return str(dig(self.bodies.rendered, "metadata", "annotations", CHOICE) or "")


@dataclass(frozen=True)
class _Site:
    holder: Holder
    path: str
    # The piece is not the field's whole value.
    is_part: bool = False
    # Nothing that is drawn in it can be found in the value in use.
    has_other_form: bool = False

    @property
    def is_rotated(self) -> bool:
        return self.path[1:].partition(".")[2] in self.holder.rotated


def _rank(site: _Site) -> tuple[bool, bool]:
    """A Secret's own key has the last word, since somebody may have rotated it."""
    return site.holder.is_secret, not site.is_part


def _is_pem(piece: Versions) -> bool:
    return bool(certificates.PEM.fullmatch(piece.rendered))


def _is_word(piece: Versions) -> bool:
    is_hash = hashes.BCRYPT.fullmatch(piece.rendered) or hashes.is_digest(piece)
    return not (is_hash or _is_pem(piece))


def _is_long(word: Versions) -> bool:
    return min(map(len, word[:2])) >= _SHORTEST


def _lacks_affix(piece: Versions) -> bool:
    """Say whether what the input puts before or after a random word has changed."""
    for texts in (list(piece), [text[::-1].lstrip("=") for text in piece]):
        affix = shared_start(*texts[:2])
        # Its last character may be alike by chance.
        is_sure = affix >= _SURE_AFFIX + 2 * piece.rendered.isdecimal()
        if is_sure and shared_start(*texts) < affix - 1:
            return True
    return False


def _is_time(piece: Versions) -> bool:
    differing = len(piece.rendered) - shared_start(*piece[:2])
    return differing <= _SURE_AFFIX and bool(_TIME.fullmatch(piece.rendered))


def _has_part(whole: Versions, part: Versions) -> bool:
    is_within = part.rendered in whole.rendered != part.rendered
    return is_within and whole.rendered.replace(*part[:2]) == whole.again


class Drawn:
    """``passwords`` gives the chart's values that a hash may be of."""

    def __init__(
        self,
        holders: Sequence[Holder],
        *,
        has_same_input: bool = False,
        passwords: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        self._holders = sorted(holders, key=lambda holder: not holder.is_secret)
        self._has_same_input, self._passwords = has_same_input, passwords
        # The fields of which there is no telling whether the input has a part in them.
        self.doubts: dict[tuple[Holder, str], None] = {}
        self._words: dict[str, str] = {}
        self._pattern = re.compile("(?!)")
        self._learn_words(sorted(self._pieces(), key=lambda found: _rank(found[0])))
        self._sites: dict[Pair, list[_Site]] = defaultdict(list)
        self._known: dict[Pair, str] = {}
        self._hashes: dict[Pair, str] = {}
        remaining = self._pieces()
        for site, piece in remaining:
            self._sites[piece[:2]].append(site)
            if piece.known is not None:
                self._known.setdefault(piece[:2], piece.known)
        self._pems = self._kept_pems([(s, p) for s, p in remaining if _is_pem(p)])

    def _learn_words(self, found: Sequence[tuple[_Site, Versions]]) -> None:
        words = [(s, p) for s, p in found if _is_word(p) and not s.has_other_form]
        self._drawn_words = {word.rendered: word.rendered for _, word in words}
        bare = [word for site, word in words if _is_long(word) and not site.is_part]
        for _, word in words:
            if word.known is None or _lacks_affix(word):
                continue
            if not any(_has_part(word, part) for part in bare):
                self._drawn_words[word.rendered] = word.known
                if _is_long(word):
                    self._words |= dict.fromkeys(word[:2], word.known)
        longest_first = sorted(self._words, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def _rebuilt(
        self, site: _Site, text: Versions, decide: Callable[[_Site, Versions], str]
    ) -> str:
        """Put the known words back, and have each other drawn piece decided."""
        is_own = all(_rank(site)) and text.known is not None
        if is_own and text.rendered in self._words:
            return str(text.known)  # each key may have been rotated by itself
        first, second = (
            self._pattern.sub(lambda match: self._words[match[0]], one)
            for one in text[:2]
        )
        if first == second:
            return first
        text = Versions(first, second, text.known)
        if plain := pieces.decoded(text):
            return pieces.encoded(self._rebuilt(site, plain, decide))
        cut = pieces.of(text)
        if len(cut) == 1:
            return decide(site, text)
        is_lost = text.known is not None and all(p.known is None for p in cut)
        if is_lost and site.is_rotated:
            return decide(site, text)
        if is_lost and pieces.is_one_line(text):
            return decide(replace(site, has_other_form=True), text)
        within = replace(site, is_part=True)
        return "".join(
            p.rendered if p.rendered == p.again else self._rebuilt(within, p, decide)
            for p in cut
        )

    def _walked(self, holder: Holder, decide: Callable[[_Site, Versions], str]) -> Json:
        def of_field(path: str, text: Versions) -> str:
            return self._rebuilt(_Site(holder, path), text, decide)

        return dict(walked(holder.bodies, of_field))

    def _pieces(self) -> list[tuple[_Site, Versions]]:
        found = []

        def note(site: _Site, piece: Versions) -> str:
            found.append((site, piece))
            return str(piece.rendered)

        for holder in self._holders:
            self._walked(holder, note)
        return found

    def _stays_in_doubt(self, sites: Sequence[_Site]) -> bool:
        choices = {site.holder.choice for site in sites}
        if Choice.RENEW in choices:
            return False
        if Choice.KEEP not in choices and not any(s.holder.guards_data for s in sites):
            self.doubts[sites[0].holder, sites[0].path[1:]] = None
        return True

    def _kept_pems(self, found: Sequence[tuple[_Site, Versions]]) -> dict[str, str]:
        def rotated(group: certificates.Group) -> Iterator[_Site]:
            for site, piece in found:
                if (
                    site.is_rotated
                    and certificates.plain(piece.rendered) in group.in_use
                ):
                    yield site

        kept: dict[str, str] = {}
        for group in certificates.groups(piece for _, piece in found):
            if not group.is_known:
                continue
            if sites := list(rotated(group)):
                stays = (
                    group.has_hosts or self._has_same_input or self._is_chosen(sites)
                )
            else:
                stays = self._has_same_input or group.says_the_same
            kept |= group.in_use if stays else {}
        return kept

    def _is_chosen(self, sites: Sequence[_Site]) -> bool:
        """Somebody's own certificate lacks a host, and no claim makes that harmless."""
        choices = {site.holder.choice for site in sites}
        if not choices & set(Choice):
            self.doubts[sites[0].holder, sites[0].path[1:]] = None
        return Choice.RENEW not in choices

    def _decided(self, site: _Site, piece: Versions, *, renews_checksums: bool) -> str:
        rendered, pair = str(piece.rendered), piece[:2]
        if _is_pem(piece):
            in_use = self._pems.get(certificates.plain(rendered))
            return certificates.written_like(in_use, rendered) if in_use else rendered
        known = self._known.get(pair) if piece.known is None else str(piece.known)
        piece = Versions(*pair, known)
        if known is not None and self._has_same_input:
            return known
        if hashes.BCRYPT.fullmatch(rendered):
            if pair not in self._hashes:
                words, passwords = self._drawn_words, self._passwords()
                self._hashes[pair] = hashes.bcrypt_in_use(piece, words, passwords)
            return self._hashes[pair]
        is_digest = hashes.is_digest(piece)
        if is_digest and (digest := hashes.digest_in_use(rendered, self._drawn_words)):
            return digest
        if known is None or _is_time(piece):
            return rendered
        sites = self._sites.get(pair) or [site]
        if is_digest and all(".annotations." in one.path for one in sites):
            return rendered if renews_checksums else known
        is_in_doubt = not site.is_rotated and (
            site.has_other_form
            or _lacks_affix(piece)
            or hashes.may_hide_input(piece, site.holder.templates)
        )
        return known if not is_in_doubt or self._stays_in_doubt(sites) else rendered

    def body(self, holder: Holder, *, renews_checksums: bool = False) -> Json:
        """A checksum in an annotation is there to roll Pods, and says no more."""
        decide = partial(self._decided, renews_checksums=renews_checksums)
        return self._walked(holder, decide)
