"""Instances as Tacker's REST API shows them, in a kubeconfig's clusters."""

import argparse
import contextlib
from collections.abc import Iterator
from functools import cache, cached_property

from tacker_k8s_driver.cli.lookup.vnf import Summary, Vnf
from tacker_k8s_driver.client import instances, occurrences
from tacker_k8s_driver.client.history import History
from tacker_k8s_driver.client.packages import FlavouredPackage, Packages
from tacker_k8s_driver.client.tacker import Refused, Tacker
from tacker_k8s_driver.client.views import Occurrence, Vim, VnfInstance
from tacker_k8s_driver.engine import claims, present, survey
from tacker_k8s_driver.engine.inventory import Inventory, NullStore
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.kube import kubeconfig, kubeconfig_files
from tacker_k8s_driver.kube.access import Access
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.operations import move
from tacker_k8s_driver.operations.status import Deployed
from tacker_k8s_driver.package.csar import Csar
from tacker_k8s_driver.rules.ownership import Owner
from tacker_k8s_driver.rules.revisions import InstanceRevision, PastUpdates
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources.definition import Definition
from tacker_k8s_driver.sources.stage import problems_of


class ApiLookup:
    def __init__(
        self, args: argparse.Namespace, tacker: Tacker, packages: Packages
    ) -> None:
        self.args, self.tacker, self.packages = args, tacker, packages
        self.has_context_for = cache(self._has_context_for)

    def _has_context_for(self, url: str) -> bool:
        """A kubeconfig that was named counts even if it cannot be read."""
        path = self.args.kubeconfig
        try:
            return bool(self.args.context or kubeconfig_files.context_for(path, url))
        except DriverError:
            return bool(path)

    @cached_property
    def vims(self) -> dict[str, Vim]:
        """Without the right to list them, labels alone tell the cluster."""
        with contextlib.suppress(Refused):
            return {vim.id: vim for vim in instances.vims(self.tacker)}
        return {}

    def vim_of(self, instance: VnfInstance) -> Vim:
        """Tacker acts on the registered VIM, whatever type the request claimed."""
        link = instance.vim
        default = instances.default_vim([*self.vims.values()])
        if default and not (link.vim_id or link.endpoint):
            return default
        known = self.vims.get(link.vim_id)
        # A v2 instance goes by its own copy of the endpoint.
        return known if known and link.endpoint in ("", known.url) else link.as_vim()

    def one(self, name_or_id: str) -> "ApiVnf":
        instance = instances.find(self.tacker, name_or_id)
        return ApiVnf(self, instance, occurrences.unfinished(self.tacker, instance))

    def everyone(self) -> list[Vnf]:
        listed = instances.everyone(self.tacker)
        unfinished = occurrences.all_unfinished(self.tacker)
        vnfs = (ApiVnf(self, one, unfinished.get(one.id)) for one in listed)
        return [m for m in vnfs if m.may_be_on_kubernetes]


class ApiVnf(Vnf):
    def __init__(
        self, lookup: ApiLookup, instance: VnfInstance, unfinished: Occurrence | None
    ) -> None:
        is_instantiating = unfinished and unfinished.operation == "INSTANTIATE"
        # The request of an instantiate that is under way or has failed.
        self._request = unfinished.request if unfinished and is_instantiating else None
        if self._request:
            instance = instance.as_requested(self._request)
        self._lookup, self.instance = lookup, instance
        self._history = History(lookup.tacker, instance)
        self.settings = Settings()
        self.has_objects = instance.is_instantiated or bool(self._request)
        self._vim = lookup.vim_of(instance) if self.has_objects else Vim(None)
        self.vnfd_id = instance.vnfd_id
        self.flavour_id, self.product = instance.flavour_id, instance.product
        self.summary = Summary(
            instance.id,
            instance.name,
            self._vim.id,
            self._vim.name or self._vim.id,
            instance.namespace,
            instance.software_version,
            self._history.revision_number if instance.is_instantiated else None,
            (unfinished.operation, unfinished.state) if unfinished else None,
            instance.api,
            instance.last_check if instance.is_instantiated else None,
        )

    @property
    def may_be_on_kubernetes(self) -> bool:
        return self._vim.type in ("", "kubernetes")

    @cached_property
    def definition(self) -> Definition:
        def package(vnfd_id: str) -> FlavouredPackage:
            return self._lookup.packages.flavoured(vnfd_id, self.flavour_id)

        instance = self.instance
        flavour, level = package(instance.vnfd_id).flavour, None
        if self._request:
            level = self._request.get("instantiationLevelId")
        # Asking costs a request, and a flavour with only its default leaves no choice.
        elif flavour.levels.keys() - {flavour.default_level}:
            level = self._history.instantiation_level
        return Definition(
            instance.vnfd_id,
            self._history.params,
            flavour.first_levels(level) if self._request else instance.levels,
            level,
            self.settings,
            package,
            counts_from_level=instance.api == "v2",
        )

    @property
    def revisions(self) -> list[InstanceRevision]:
        return self._history.revisions

    @property
    def past_updates(self) -> PastUpdates:
        return self._history.past_updates

    @property
    def knows_its_cluster(self) -> bool:
        return self._lookup.has_context_for(self._vim.url)

    def package_files(self, vnfd_id: str) -> Csar:
        return self._lookup.packages.files(vnfd_id)

    def access(self) -> Access:
        if not self.may_be_on_kubernetes:
            raise DriverError(
                f"the instance's VIM is of type {self._vim.type}, not kubernetes"
            )
        path, context = self._lookup.args.kubeconfig, self._lookup.args.context
        context = context or kubeconfig_files.context_for(path, self._vim.url)
        return kubeconfig.load(path, context)[0]

    def operation(self, cluster: Cluster) -> Operation:
        owner = Owner(self.instance.id, uses_tacker_label=self.instance.api == "v2")
        return self._operation(owner, Inventory(NullStore()), cluster)

    def deployed(self, op: Operation) -> Deployed:
        """A VIM may have another URL here, and then labels prove the cluster."""
        url = op.cluster.connection.url
        is_right_cluster = kubeconfig_files.is_same_server(url, self._vim.url)
        wrong_cluster = (
            f"the cluster at {url} has no object of {self.summary.name}, whose VIM "
            f"{self.summary.vim} is at {self._vim.url or 'an unknown URL'}; "
            "give that cluster's --context or --kubeconfig"
        )
        present.recall(op, has_rows=False)
        is_right_cluster |= bool(op.records.secrets)
        revision = present.recorded(op)
        # Asking costs a request, and a record tells better.
        past = PastUpdates() if present.last_applied(op) else self.past_updates
        if revision:
            own = revision.releases
        else:
            own = [chart.ref for chart in self.definition.cnf().charts(op.context)]
        tried = (ref for one in op.records.pending for ref in one.revision.releases)
        is_right_cluster |= survey.record_releases(
            op, list(dict.fromkeys([*own, *tried]))
        )
        try:
            revision = revision or present.from_package(op, self.definition.cnf())
            levels = self.definition.levels if self._request else self.instance.levels
            repair = move.repair_of(op, revision, levels, past)
            raise_if_any(problems_of(repair.stages))
        except DriverError as error:
            if is_right_cluster or isinstance(error, ApiError):
                raise
            raise DriverError(wrong_cluster, *error.problems[:1]) from None
        live = survey.record_objects(op, repair.stages)
        is_right_cluster |= any(o and op.owner.has_labelled(o) for o in live.values())
        if not is_right_cluster:
            raise DriverError(wrong_cluster)
        claims.find_and_record(op, live.values())
        survey.record_tried(op)
        if past.unfinished:
            survey.record_leftovers(op)
        return Deployed(revision, repair, live)


@contextlib.contextmanager
def opened(args: argparse.Namespace) -> Iterator[ApiLookup]:
    tacker = Tacker(args.os_cloud)
    with Packages(tacker) as packages:
        yield ApiLookup(args, tacker, packages)
