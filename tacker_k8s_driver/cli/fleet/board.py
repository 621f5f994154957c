"""Shows a rollout: a line for each event, and on a terminal a live table below them."""

import shutil
import sys
import threading
from collections import Counter
from collections.abc import Iterable
from typing import TextIO

from tacker_k8s_driver.cli import output
from tacker_k8s_driver.cli.following import Narrator
from tacker_k8s_driver.fleet.rollout import Outcome


def tally(outcomes: Iterable[str], *, with_zeros: bool = False) -> str:
    counts = Counter(outcomes)
    words = dict.fromkeys([*Outcome, *counts])
    return ", ".join(f"{counts[w]} {w}" for w in words if counts[w] or with_zeros)


class Board:
    """Any thread may use it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._is_live = stream, stream.isatty()
        self._lock, self._drawn = threading.RLock(), 0
        self.rows: list[Row] = []

    def _table(self) -> list[tuple[str, ...]]:
        """Each wave's count, and below it the sites that are at work."""
        table: list[tuple[str, ...]] = [("WAVE", "SITE", "STATE")]
        for wave in sorted({row.wave for row in self.rows}):
            rows = [row for row in self.rows if row.wave == wave]
            table.append(
                (str(wave), f"{len(rows)} in all", tally(r.state for r in rows))
            )
            table += [("", row.site, row.line) for row in rows if row.doing]
        return table

    def _erase(self) -> None:
        self._stream.write(output.ERASE_LINE_ABOVE * self._drawn)
        self._drawn = 0

    def draw(self) -> None:
        with self._lock:
            if self._is_live:
                # A line that wraps, or has scrolled away, could not be erased.
                width, height = shutil.get_terminal_size()
                lines = output.aligned(self._table()[: max(height - 1, 1)])
                self._erase()
                for cells in lines:
                    print("   ".join(cells)[: width - 1].rstrip(), file=self._stream)
                self._drawn = len(lines)
            self._stream.flush()

    def say(self, text: str, stream: TextIO | None = None) -> None:
        with self._lock:
            self._erase()
            self._stream.flush()
            print(output.printable(text), file=stream or self._stream, flush=True)
            self.draw()

    def tell_change(self, text: str) -> None:
        """For what the table shows, where there is one."""
        if self._is_live:
            self.draw()
        else:
            self.say(text)

    def close(self) -> None:
        with self._lock:
            self._erase()
            self._stream.flush()
            self._is_live = False


class Row(Narrator):
    """One site on the board. It also hears the followers of that site's operations."""

    def __init__(self, board: Board, wave: int, site: str) -> None:
        self._board, self.wave, self.site = board, wave, site
        self.outcome, self.doing, self._progress = Outcome.NOT_REACHED, "", ""
        board.rows.append(self)

    @property
    def state(self) -> str:
        if self.doing:
            return "at work"
        return "waiting" if self.outcome is Outcome.NOT_REACHED else self.outcome

    @property
    def line(self) -> str:
        return ": ".join(filter(None, (self.doing, self._progress)))

    def begin(self, doing: str) -> None:
        self.doing, self._progress = doing, ""
        self._board.tell_change(f"{self.site}: {doing}")

    def end(self, outcome: Outcome) -> None:
        is_news = outcome not in (self.outcome, Outcome.UNCHANGED)
        self.outcome, self.doing = outcome, ""
        if is_news:
            self._board.say(f"{self.site}: {outcome}")
        else:
            self._board.draw()

    def complain(self, text: str) -> None:
        self._board.say(f"{output.coloured('error', sys.stderr)}: {text}", sys.stderr)

    def progress(self, line: str) -> None:
        if line and line != self._progress:
            self._progress = line
            self._board.tell_change(f"{self.site}: {self.line}")

    def say(self, text: str) -> None:
        """The start and end of each operation would drown the rest."""

    def end_progress(self) -> None:
        self._progress = ""
