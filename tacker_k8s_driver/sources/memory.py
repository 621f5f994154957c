"""What an instance's earlier revisions tell a new rendering."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref


@dataclass(frozen=True, repr=False)
class Memory:
    # The variables that it has ever filled in.
    variables: frozenset[str] = frozenset()
    # By release, the keys of each Secret that its chart generates.
    generated: Mapping[Ref, Mapping[Key, Collection[str]]] = field(default_factory=dict)
    # Objects as they last ran, before an update pruned or overwrote them.
    earlier: Mapping[Key, Json] = field(default_factory=dict)
    # Each CRD of a chart's crds/, as the present revision has it.
    crds: Mapping[Key, Sequence[Json]] = field(default_factory=dict)
