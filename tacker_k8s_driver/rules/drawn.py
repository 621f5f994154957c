"""Decides which of the values that a chart draws stay as they are in use.

A password may stand in a Secret, within a URL there, as a hash, and in a configuration
file. Put back in all of them, it leaves the rest of each text as the new input has it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial

from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.rules import affixes, certificates, hashes, pieces
from tacker_k8s_driver.rules.pieces import Pair
from tacker_k8s_driver.rules.renderings import Versions, walked

# An annotation that says what becomes of an object's values which are in doubt.
CHOICE = "tacker-k8s-driver/generated"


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
class Inputs:
    """What is known of the chart's input, beside that of the values in use."""

    is_same: bool = False
    # Each value that has changed, old and new.
    changes: Sequence[Pair] = ()
    # Its lists have changed only at their ends.
    keeps_order: bool = True
    # Gives the values that a hash may be of.
    passwords: Callable[[], Iterable[str]] = tuple
    # An object's random name in either rendering, with the name that it gets.
    names: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Site:
    holder: Holder
    path: str
    # The piece is not the field's whole value.
    is_part: bool = False
    # The text has changed so that the piece's counterpart in it is only a guess.
    is_guessed: bool = False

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
    return min(map(len, word[:2])) >= pieces.SHORTEST


def _has_part(whole: Versions, part: Versions) -> bool:
    is_within = part.rendered in whole.rendered != part.rendered
    return is_within and whole.rendered.replace(*part[:2]) == whole.again


Decide = Callable[[_Site, Versions], str]


class Drawn:
    """The decisions on all that two renderings of one input have drawn."""

    def __init__(self, holders: Sequence[Holder], inputs: Inputs) -> None:
        self._holders = sorted(holders, key=lambda holder: not holder.is_secret)
        self._inputs = inputs
        # The fields that may hide a change if they stay, and lose a value if not.
        self.doubts: dict[tuple[Holder, str], None] = {}
        # Each drawn word with the one in use, and those that are put back everywhere.
        self._drawn_words: dict[str, str] = {}
        self._put_back({})
        self._put_back(self._learn_words())
        self._bcrypts = hashes.Bcrypts(self._drawn_words, inputs.passwords)
        self._sites: dict[Pair, list[_Site]] = defaultdict(list)
        self._known: dict[Pair, str] = {}
        remaining = self._pieces()
        for site, piece in remaining:
            self._sites[piece[:2]].append(site)
            if piece.known is not None:
                self._known.setdefault(piece[:2], piece.known)
        self._pems = self._kept_pems([(s, p) for s, p in remaining if _is_pem(p)])

    def _put_back(self, words: Mapping[str, str]) -> None:
        self._words = {**words, **self._inputs.names}
        longest_first = sorted(self._words, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def _learn_words(self) -> dict[str, str]:
        found = [(s, p) for s, p in self._pieces() if _is_word(p) and not s.is_guessed]
        self._drawn_words = {word.rendered: word.rendered for _, word in found}
        bare = [word for site, word in found if _is_long(word) and not site.is_part]
        words: dict[str, str] = {}
        for _, word in sorted(found, key=lambda one: _rank(one[0])):
            if word.known is None or affixes.has_other(word):
                continue
            if not any(_has_part(word, part) for part in bare):
                self._drawn_words[word.rendered] = word.known
                if _is_long(word):
                    words |= dict.fromkeys(word[:2], word.known)
        return words

    def _rebuilt(self, site: _Site, text: Versions, decide: Decide) -> str:
        """Put the known words back, and have each other drawn piece decided."""
        if listed := pieces.listed(text):
            within = replace(
                site, is_part=True, is_guessed=not self._inputs.keeps_order
            )
            return ",".join(self._rebuilt(within, word, decide) for word in listed)
        word = affixes.followed(text, self._inputs.changes)
        if all(_rank(site)) and word.known is not None and word.rendered in self._words:
            return str(word.known)  # each key may have been rotated by itself
        first, second = (
            self._pattern.sub(lambda match: self._words[match[0]], one)
            for one in text[:2]
        )
        if first == second:
            return first
        rest = Versions(first, second, text.known)
        if plain := pieces.decoded(rest):
            return pieces.encoded(self._rebuilt(site, plain, decide))
        if len(cut := pieces.of(rest)) == 1:
            return decide(site, affixes.followed(rest, self._inputs.changes))
        is_found = rest != text or any(piece.known is not None for piece in cut)
        if text.known is not None and not is_found:
            if site.is_rotated:
                return decide(site, text)
            if pieces.is_one_line(text):
                return decide(replace(site, is_guessed=True), text)
        return "".join(self._of_cut(site, rest, cut, piece, decide) for piece in cut)

    def _of_cut(
        self,
        site: _Site,
        text: Versions,
        cut: list[Versions],
        piece: Versions,
        decide: Decide,
    ) -> str:
        if piece.rendered == piece.again:
            return str(piece.rendered)
        site = replace(site, is_part=True)
        if piece.known is None and (guess := pieces.left_over(text, cut, piece)):
            site, piece = replace(site, is_guessed=True), piece._replace(known=guess)
        return self._rebuilt(site, piece, decide)

    def _walked(self, holder: Holder, decide: Decide) -> Json:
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

    def _is_chosen_to_stay(self, sites: Sequence[_Site]) -> bool:
        choices = {site.holder.choice for site in sites}
        if not choices & set(Choice):
            self.doubts[sites[0].holder, sites[0].path[1:]] = None
        return Choice.RENEW not in choices

    def _kept_pems(self, found: Sequence[tuple[_Site, Versions]]) -> dict[str, str]:
        kept: dict[str, str] = {}
        for group in certificates.groups(piece for _, piece in found):
            rotated = [
                site
                for site, piece in found
                if site.is_rotated
                and certificates.plain(piece.rendered) in group.in_use
            ]
            if self._inputs.is_same or not group.is_known:
                stays = group.is_known
            elif rotated:
                stays = group.has_hosts or self._is_chosen_to_stay(rotated)
            else:
                stays = group.says_the_same
            kept |= group.in_use if stays else {}
        return kept

    def _decided(self, site: _Site, piece: Versions, *, renews_checksums: bool) -> str:
        rendered, pair = str(piece.rendered), piece[:2]
        if _is_pem(piece):
            in_use = self._pems.get(certificates.plain(rendered))
            return certificates.written_like(in_use, rendered) if in_use else rendered
        known = self._known.get(pair) if piece.known is None else str(piece.known)
        piece = Versions(*pair, known)
        if known is not None and self._inputs.is_same:
            return known
        if hashes.BCRYPT.fullmatch(rendered):
            return self._bcrypts.in_use(piece)
        is_digest = hashes.is_digest(piece)
        if is_digest and (digest := hashes.digest_in_use(rendered, self._drawn_words)):
            return digest
        sites = self._sites.get(pair) or [site]
        if is_digest and all(".annotations." in one.path for one in sites):
            return known if known and not renews_checksums else rendered
        stays = not affixes.is_time(piece) and self._stays(site, sites, piece)
        return known if known is not None and stays else rendered

    def _stays(self, site: _Site, sites: Sequence[_Site], piece: Versions) -> bool:
        may_hide = hashes.may_hide_input(piece, site.holder.templates)
        if piece.known is None:
            # It may be the digest of a drawn word for which another is put back.
            is_doubtful = may_hide and any(a != b for a, b in self._drawn_words.items())
            return is_doubtful and self._is_chosen_to_stay(sites)
        if site.is_rotated and not site.is_part:
            return True
        if site.is_guessed:
            return self._is_chosen_to_stay(sites)
        if not (may_hide or affixes.has_other(piece)):
            return True
        is_left_open = not any(one.holder.choice for one in sites)
        is_guard = any(one.holder.guards_data for one in sites)
        return (is_left_open and is_guard) or self._is_chosen_to_stay(sites)

    def body(self, holder: Holder, *, renews_checksums: bool = False) -> Json:
        """A checksum in an annotation is there to roll Pods, and says no more."""
        decide = partial(self._decided, renews_checksums=renews_checksums)
        return self._walked(holder, decide)
