"""The timings of all runs."""

import collections
import statistics


class NotMeasured(LookupError):
    pass


class Results:
    def __init__(self):
        # By operation, package, link and peer.
        self.timings = collections.defaultdict(list)
        # The conductor's peak memory, by package.
        self.mebibytes = collections.defaultdict(list)

    def add(self, package, link, peer, timings):
        for operation, timing in timings.items():
            self.timings[operation, package, link, peer].append(timing)

    def values(self, quantity, *key):
        found = (getattr(timing, quantity) for timing in self.timings.get(key, ()))
        return [value for value in found if value is not None]

    def median(self, quantity, *key):
        return median(self.values(quantity, *key))


def median(values):
    if not values:
        raise NotMeasured
    return statistics.median(values)
