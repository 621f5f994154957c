"""Finds the VNFCs and scale levels that the cluster has, outside any operation."""

from dataclasses import replace

from tacker_k8s_driver.engine import workloads
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations.result import Outcome, Result
from tacker_k8s_driver.rules.replicas import ReplicaPolicy


def run(op: Operation, replica_policy: ReplicaPolicy) -> Result:
    try:
        pods, replicas = workloads.survey(op)
    except DriverError as error:
        return Result(Outcome.REFUSED, error.problems)
    reached = replace(replica_policy, levels=replica_policy.levels_for(replicas))
    return Result(Outcome.COMPLETED, pods=pods, replica_policy=reached)
