"""Compares a fleet file with Tacker, and checks every site before anything is sent."""

import argparse
import contextlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from tacker_k8s_driver.cli import deploy, inputs, lint, site_values
from tacker_k8s_driver.cli.fleet import steps
from tacker_k8s_driver.cli.fleet.steps import Action, Step
from tacker_k8s_driver.cli.fleet.targets import Target, Targets, Unusable
from tacker_k8s_driver.cli.lookup import by_api
from tacker_k8s_driver.cli.lookup.by_api import ApiLookup
from tacker_k8s_driver.client import instances, occurrences
from tacker_k8s_driver.client.views import VnfInstance
from tacker_k8s_driver.fleet import file, order, schema
from tacker_k8s_driver.fleet.file import Entry, FleetFile
from tacker_k8s_driver.fleet.marks import Marks
from tacker_k8s_driver.fleet.rollout import at_once
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.sources import exposure

_SITES_NAMED = 3


@dataclass(frozen=True)
class Survey:
    file: FleetFile
    lookup: ApiLookup
    # Each wave's sites, with their steps in order. --site may leave a wave empty.
    waves: Sequence[dict[str, list[Step]]]

    @property
    def steps(self) -> list[tuple[int, Step]]:
        """Each with the number of its wave."""
        return [
            (number, step)
            for number, wave in enumerate(self.waves, 1)
            for of_site in wave.values()
            for step in of_site
        ]


class _Findings:
    """Tells a problem once, however many sites have it."""

    def __init__(self, fleet_file: FleetFile) -> None:
        self._file = fleet_file
        self._sites: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)

    def add(self, entry: Entry, problems: Iterable[Problem], key: str = "") -> None:
        source = self._file.source_of(self._file.place_of(entry, key))
        for problem in problems:
            self._sites[entry.marks.cnf, key, str(problem)][entry.marks.site] = source

    @contextlib.contextmanager
    def collecting(self, entry: Entry) -> Iterator[None]:
        try:
            yield
        except Unusable as error:
            for key, problem in error.found:
                self.add(entry, [problem], key)
        except DriverError as error:
            self.add(entry, error.problems)

    def __iter__(self) -> Iterator[Problem]:
        for (cnf, key, reason), sources in self._sites.items():
            sites = [site for site in self._file.sites if site in sources]
            named = " and ".join(sites)
            if len(sites) > _SITES_NAMED:
                named = f"{sites[0]} and {len(sites) - 1} more"
            subject = filter(None, (f"site {named}", f"CNF {cnf}", key))
            yield Problem(reason, sources[sites[0]], ", ".join(subject))


def chosen(sites: Sequence[str], patterns: Sequence[str]) -> list[str]:
    raise_if_any(
        Problem(
            f"matches no site; {schema.choices(one, sites)}", subject=f"--site {one}"
        )
        for one in patterns
        if not order.matching(sites, [one])
    )
    return order.matching(sites, patterns or ["*"])


class _Surveyor:
    def __init__(self, fleet_file: FleetFile, lookup: ApiLookup) -> None:
        self._file, self._lookup = fleet_file, lookup
        self._errors, self._warnings = _Findings(fleet_file), _Findings(fleet_file)
        self._named: dict[str, list[VnfInstance]] = defaultdict(list)
        for instance in instances.everyone(lookup.tacker):
            self._named[instance.name].append(instance)
        self._unfinished = {
            instance_id: operation
            for instance_id, operation in occurrences.all_unfinished(
                lookup.tacker
            ).items()
            if not operation.is_automatic_repair
        }
        self._linted: dict[str, list[Problem]] = {}
        self._leaving = self._leftovers()

    def _leftovers(self) -> dict[str, list[Step]]:
        """Return each site's, those that are needed last."""
        wanted = {entry.name for entry in self._file.entries}
        found: dict[str, list[Step]] = defaultdict(list)
        for name in sorted(self._named.keys() - wanted):
            for one in self._named[name]:
                if (marks := Marks.of(one.raw)) and marks.fleet == self._file.name:
                    unfinished = self._unfinished.get(one.id)
                    step = Step(Action.PRUNE, name, marks, None, one, unfinished)
                    found[marks.site].append(step)
        for of_site in found.values():
            cnfs = order.needed_first({s.marks.cnf: s.marks.needs for s in of_site})
            of_site.sort(key=lambda step: -cnfs.index(step.marks.cnf))
        return found

    def _lint(self, target: Target, given: inputs.PackageInput) -> list[Problem]:
        """Sites that differ only in their namespaces share one rendering."""
        params = given.params | {"namespace": None}
        level = (given.body or {}).get("instantiationLevelId")
        key = json.dumps([target.package.vnfd_id, level, params])
        if key not in self._linted:
            self._linted[key] = lint.problems_in(given)
        return self._linted[key]

    def _checked(self, target: Target) -> Target:
        def warn(problems: Iterable[Problem]) -> None:
            self._warnings.add(target.entry, problems)

        given = deploy.checked(target.given, target.package, warn)
        deploy.request_of(given)  # raises unless the flavour is clear
        warn(exposure.problems(inputs.params_of(given.body or {})))
        raise_if_any(self._lint(target, given))
        return replace(target, given=given)

    def _step(self, target: Target) -> Step:
        instance = steps.only(self._named.get(target.entry.name, []))
        unfinished = self._unfinished.get(instance.id) if instance else None
        step = steps.step_for(self._lookup, target, instance, unfinished)
        if step.action is Action.CREATE:
            going = (old for of_site in self._leaving.values() for old in of_site)
            steps.check_not_renamed(self._lookup, target, going)
        if step.action in (Action.NONE, Action.MARK):
            return step
        return replace(step, target=self._checked(target))

    def _steps(self, entries: Sequence[Entry]) -> dict[str, Step]:
        lookup, targets, found = self._lookup, [], {}
        loader = Targets(
            self._file.path.parent, lookup.packages, [*lookup.vims.values()]
        )
        for entry in entries:
            with self._errors.collecting(entry):
                targets.append(loader.of(entry))

        def find(target: Target) -> None:
            with self._errors.collecting(target.entry):
                found[target.entry.name] = self._step(target)

        at_once(find, targets, os.cpu_count() or 1)  # the time goes to helm
        return found

    def run(self, patterns: Sequence[str]) -> Survey:
        given, leftovers = self._file, self._leaving
        sites = list(dict.fromkeys([*given.sites, *leftovers]))
        sites = sites if given.problems else chosen(sites, patterns)
        entries = [
            entry
            for entry in given.entries
            if entry.marks.site in sites
            if given.is_well_formed(entry) and "package" in entry.keys
        ]
        found = self._steps(entries)
        site_values.warn(self._warnings)
        raise_if_any([*given.problems, *self._errors])
        of_site: dict[str, list[Step]] = {site: [] for site in sites}
        for entry in entries:
            of_site[entry.marks.site].append(found[entry.name])
        departed = [site for site in sites if site not in given.sites]
        staying = (site for site in sites if site in given.sites)
        waves = [
            {site: of_site[site] + leftovers.get(site, []) for site in wave}
            for wave in order.in_waves(staying, given.strategy.waves)
            + [departed] * bool(departed)
        ]
        return Survey(given, self._lookup, waves)


@contextlib.contextmanager
def opened(args: argparse.Namespace) -> Iterator[Survey]:
    given = file.parse(args.file, args.file.read_bytes())
    with contextlib.ExitStack() as stack:
        try:
            lookup = stack.enter_context(by_api.opened(args))
            surveyor = _Surveyor(given, lookup)
        except DriverError as error:
            raise DriverError(*given.problems, *error.problems) from None
        yield surveyor.run(args.site)
