"""The variables of a request: the package's defaults, the cluster's, and its own."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Self

from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import customization
from tacker_k8s_driver.package.customization import ValueSource
from tacker_k8s_driver.package.request import Request
from tacker_k8s_driver.rules.redaction import MASK
from tacker_k8s_driver.rules.variables import Origin, Variable
from tacker_k8s_driver.sources import cluster_values
from tacker_k8s_driver.sources.context import Context

_AT = f"{customization.AT}.variables"


def _variable(context: Context, source: ValueSource, data: bytes) -> Variable:
    origin = Origin.SECRET if source.is_secret else Origin.CONFIG_MAP
    if source.is_secret and context.masks_secrets:
        return Variable(MASK, origin)
    try:
        return Variable(data.decode(), origin)
    except UnicodeDecodeError:
        return Variable(None, origin)


@dataclass
class SiteVariables:
    request: Request
    from_cluster: dict[str, Variable] = field(default_factory=dict)
    # Why some of ``variables_from`` could not be read.
    problems: list[Problem] = field(default_factory=list)

    @classmethod
    def read(cls, context: Context, request: Request, namespace: str) -> Self:
        found = cls(request)
        for source in request.customization.variables_from if context.cluster else ():
            try:
                data = cluster_values.read(context, source, namespace)
            except DriverError as error:
                found.problems += error.problems
            else:
                for name, value in data.items():
                    found.from_cluster[name] = _variable(context, source, value)
        return found

    @property
    def by_name(self) -> dict[str, Variable]:
        declared, given = self.request.declared, self.request.customization.variables
        return {
            **{
                name: Variable(variable.default)
                for name, variable in declared.items()
                if variable.default is not None
            },
            **self.from_cluster,
            **{name: Variable(value) for name, value in given.items()},
        }

    def without_value(self) -> Iterator[Problem]:
        known = self.by_name
        for name, variable in self.request.declared.items():
            if name not in known:
                meaning = f" ({variable.description})" if variable.description else ""
                reason = f"has no value, and the package needs one{meaning}"
                yield Problem(reason, subject=f"{_AT}.{name}")

    def unused(self, used: Collection[str]) -> Iterator[Problem]:
        for name in self.request.customization.variables:
            if name not in used:
                reason = f"no file has ${{{name}}} in a value"
                if self.request.releases:
                    reason += "; a chart takes helmvalues, not variables"
                yield Problem(reason, subject=f"{_AT}.{name}")
