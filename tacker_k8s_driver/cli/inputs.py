"""The package and request that deploy, lint, plan, try and images are given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from tacker_k8s_driver.cli import placeholders
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.package import (
    csar,
    defaults,
    definitions,
    json_reader,
    reader,
)
from tacker_k8s_driver.package.artifacts import Artifacts
from tacker_k8s_driver.package.defaults import Defaults
from tacker_k8s_driver.package.documents import Limits, SyntaxProblem
from tacker_k8s_driver.package.edits import Edits
from tacker_k8s_driver.package.request import (
    ADOPT,
    FILES,
    RELEASE_ALIAS,
    RELEASES,
    RUN_TESTS,
    Request,
    with_overrides,
)
from tacker_k8s_driver.package.vnfd import Flavour
from tacker_k8s_driver.rules import spelling
from tacker_k8s_driver.rules.ownership import Owner
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources import editing
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.stage import Stage, manifests_of

# Stands in for the id that Tacker will give the instance.
NO_INSTANCE_YET = Owner("00000000-0000-0000-0000-000000000000")
# For a variable that only a site can give. It fits into a name.
STAND_IN = "site-value"


def params_of(request: Json) -> Json:
    params = request.get("additionalParams")
    if not isinstance(params, dict | None):
        raise DriverError("the request's additionalParams must be a mapping")
    return params or {}


def params_for(options: Mapping[str, Any]) -> Json:
    """Return what the options of deploy, or the keys of a fleet's CNF, stand for."""
    named = {"adopt": ADOPT, "release": RELEASE_ALIAS, "test": RUN_TESTS}
    return {key: options[name] for name, key in named.items() if options.get(name)}


@dataclass
class PackageInput:
    """A package with its request and the site's values, before any instance exists."""

    package: csar.Csar
    # The instantiate request; None stands for one that lists every manifest.
    body: Json | None
    namespace: str | None
    # From the command line, over the request.
    edits: Edits = field(default_factory=Edits)
    creates_namespace: bool = False
    # The parameters that other options stand for.
    options: Json = field(default_factory=dict)

    @cached_property
    def defaults(self) -> Defaults:
        return Defaults.of(
            Artifacts(self.package.artifacts, self.package.read, Settings())
        )

    @property
    def guesses_files(self) -> bool:
        """Say whether nothing tells which of a package's manifests are meant."""
        named = self.defaults.params.keys() & {FILES, RELEASES}
        return self.body is None and not self.package.is_plain and not named

    @cached_property
    def params(self) -> Json:
        """The request's own, without the package's defaults."""
        params = params_of(self.body or {})
        paths = [artifact.path for artifact in self.package.artifacts]
        chosen: Json = {}
        if self.guesses_files:
            paths = [path for path in paths if path != defaults.PATH]
            chosen[FILES] = [p for p in paths if p.endswith(csar.MANIFEST_SUFFIXES)]
        elif self.package.is_plain:
            chosen[FILES] = self.defaults.params.get(FILES, [])
        if self.namespace:
            chosen["namespace"] = self.namespace
        if self.creates_namespace:
            chosen["create_namespace"] = True
        return editing.first_params(
            params | chosen | self.options, self.edits, self.defaults
        )

    @cached_property
    def settings(self) -> Settings:
        return with_overrides(Settings(), self.params)

    @cached_property
    def request(self) -> Request:
        return self.defaults.request(self.params)

    @cached_property
    def artifacts(self) -> Artifacts:
        return Artifacts(self.package.artifacts, self.package.read, self.settings)

    @cached_property
    def flavours(self) -> list[definitions.FlavourFile]:
        if self.package.is_plain:
            return []
        return list(
            definitions.flavours(self.package.paths, self.package.read, Settings())
        )

    @cached_property
    def replica_policy(self) -> ReplicaPolicy:
        if self.package.is_plain or (self.body is None and len(self.flavours) != 1):
            return ReplicaPolicy()
        body = {"flavourId": self.flavours[0].id} if self.body is None else self.body
        wanted, level = body.get("flavourId"), body.get("instantiationLevelId")
        found = next((f for f in self.flavours if f.id == wanted), None)
        if not found:
            known = ", ".join(str(flavour.id) for flavour in self.flavours) or "none"
            reason = f"{wanted} is no flavour; there are: {known}"
            raise DriverError(Problem(reason, subject="flavourId"))
        flavour = Flavour.parse(found.vnfd)
        if level and str(level) not in flavour.levels:
            raise DriverError(
                Problem(f"the flavour has no {level}", subject="instantiationLevelId")
            )
        return ReplicaPolicy(
            flavour, self.request.vdu_mapping, flavour.first_levels(level), level
        )

    def check(self) -> None:
        """Raise for a parameter, a flavour or a level that the driver would refuse."""
        _ = self.settings, self.replica_policy
        raise_if_any(self.request.customization.problems)

    def with_required_variables(
        self, shown_as: Mapping[str, str] | None = None
    ) -> Self:
        """Raise for a ``${NAME}`` that nothing can fill, and require the others."""
        names = placeholders.required_variables(
            self.request, self.artifacts, (), shown_as
        )
        if not names:
            return self
        required = names | dict(self.request.customization.required)
        return replace(self, edits=replace(self.edits, required_variables=required))

    def offline_stages(
        self, request: Request | None = None, *, is_partial: bool = False
    ) -> list[Stage]:
        """Render with no cluster. ``request`` stands for the given one, or a part."""
        policy = self.replica_policy
        if is_partial:  # what it leaves out may hold the mapped workloads
            policy = replace(policy, mapping={})
        cnf = Cnf(
            request or self.request, self.artifacts, policy, is_partial=is_partial
        )
        stages = cnf.to_install(Context(self.settings, NO_INSTANCE_YET))
        misspelt = list(spelling.wrong_kinds(manifests_of(stages)))
        return [*stages, Stage(problems=misspelt)]


def with_stand_ins(request: Request) -> Request:
    """For a look at a package apart from any site."""
    declared = {
        name: replace(variable, default=STAND_IN)
        if variable.default is None
        else variable
        for name, variable in request.declared.items()
    }
    return replace(request, declared=declared)


def request_beside(package: Path) -> Path:
    package = package.absolute()
    name = package.name if package.is_dir() else package.stem
    return package.parent / f"{name}{csar.REQUEST_SUFFIX}"


def read_request(path: Path) -> Json:
    try:
        body = json_reader.load(reader.decode(path.read_bytes()), Limits(Settings()))
    except SyntaxProblem as error:
        raise DriverError(Problem(error.reason, f"{path}:{error.line}")) from None
    if not isinstance(body, dict):
        raise DriverError(Problem("a request must be a JSON object", f"{path}:1"))
    return body
