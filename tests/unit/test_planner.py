"""The planner on plain data: what is wanted and what was found in, steps out."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tacker_k8s_driver.engine import plan as steps
from tacker_k8s_driver.engine import revision_records
from tacker_k8s_driver.engine.planner import make_plan
from tacker_k8s_driver.engine.wanted import (
    DeleteHooks,
    DeleteOptions,
    Found,
    PodsToReplace,
    Present,
    Rescale,
    Wanted,
)
from tacker_k8s_driver.helm.records import HelmRelease, Revision
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.applied import AppliedRevision, RestorePoint
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import view_of
from tacker_k8s_driver.operations import restore
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.changes import (
    Action,
    Desired,
    Handling,
    Observed,
    Policy,
    Prune,
)
from tacker_k8s_driver.rules.hooks import Hook
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.ownership import Owner, Record, Role
from tacker_k8s_driver.sources.stage import NewRevision, Stage
from tests import objects as o
from tests.functional.charts import hook
from tests.unit.live import live

OWNER, RELEASE = Owner("i"), kinds.RELEASE.within("n", "r")
FRESH = Policy(Scope.DRIFT, Prune.DROPPED, is_fresh=True)
UPDATE = Policy(Scope.DRIFT, Prune.DROPPED)
AFTER_A_FAILURE = replace(UPDATE, has_unfinished_update=True)
TERMINATE = Policy(prune=Prune.EVERYTHING)
FIRST, SECOND = (AppliedRevision({"revision": n, "vnfdId": "v"}) for n in (1, 2))
A, NEW_A, B = o.config_map("a"), o.config_map("a", key="new"), o.config_map("b")
WEBHOOK, CLAIM, DB = o.silent_webhook("guard"), o.claim("c"), o.stateful_set("db")


def manifest(obj):
    is_namespaced = kinds.is_usually_namespaced(Ref.of(obj))
    placed = o.within("n", obj) if is_namespaced else obj
    return ownership.labelled(Manifest(placed, "a.yaml", 1), OWNER)


def files(*objs, **options):
    desired = [Desired(m, previous=[m.body], **options) for m in map(manifest, objs)]
    return Stage(desired)


def revision(operation, *hooks):
    marked = [Hook(manifest(one), index) for index, one in enumerate(hooks)]
    return NewRevision(RELEASE, HelmRelease({"version": 2}), marked, operation, "")


def release(*objs, hooks=(), **options):
    objects = files(*objs, release="n/r").objects
    return Stage(
        objects, release=RELEASE, revision=revision("upgrade", *hooks), **options
    )


def history(*statuses):
    def stored(number, status):
        named = {"name": "r", "namespace": "n", "version": number}
        release = HelmRelease(named | {"info": {"status": status}})
        return Revision(view_of(release.as_secret({})))

    return {RELEASE: [stored(*entry) for entry in enumerate(statuses, start=1)]}


def there(*objs, of_release=(), **facts):
    """These objects are the instance's, and stand in the cluster."""
    standing = [
        (live(manifest(obj).body), obj in of_release) for obj in (*objs, *of_release)
    ]
    inventory = {
        obj.ref.key: Record(obj.ref, 1, obj.uid, release="n/r" * is_part)
        for obj, is_part in standing
    }
    if of_release:
        inventory[RELEASE.key] = Record(RELEASE, 0, role=Role.RELEASE)
    observed = Observed({obj.ref.key: obj for obj, _ in standing})
    return Found(OWNER, inventory, observed, namespace="n", **facts)


def on_record(applied):
    secrets = revision_records.as_secrets("i", "n", 1, applied)
    current = revision_records.CurrentRevision(applied.number, applied.vnfd_id)
    return revision_records.of_secrets(list(map(view_of, secrets)), current)


def update(*stages, old=(), policy=UPDATE, record=SECOND):
    return Wanted(stages, policy, record=record, present=Present(FIRST, [files(*old)]))


def told(step):
    changes = getattr(step, "changes", ())
    words = [f"{c.action} {c.ref.name}" for c in changes if c.action != "unchanged"]
    words += [step.moment] if hasattr(step, "moment") else []
    words += [step.status] if hasattr(step, "status") else []
    return " ".join([type(step).__name__, *words])


def outline(plan):
    """Waits for deletions and the inventory's own steps say little."""
    quiet = steps.AwaitDeletion, steps.ForgetGone
    before, after = (
        [told(step) for step in some if not isinstance(step, quiet)]
        for some in (plan.steps, plan.after_commit)
    )
    return [*before, *["commit"] * bool(after), *after]


def node_port(name):
    return o.service(name, type="NodePort", ports=[{"port": 80, "nodePort": 30080}])


SETTLED = FIRST.with_fields(stages=[], retired={}, claims={})
DRAIN, REPORT = (hook(o.job(n), f"{n}-delete") for n in ("pre", "post"))
PLANS = {
    "an instantiate stores its record while the Pods start": (
        Wanted([files(A)], FRESH, record=FIRST),
        there(),
        ["Write create a", "StoreRecord", "AwaitReady"],
    ),
    "and after them if it must note claims": (
        Wanted([files(CLAIM)], FRESH, record=FIRST),
        there(),
        ["Write create c", "AwaitReady", "commit", "StoreRecord"],
    ),
    "a chart's tests run once all is ready, and before anything is pruned": (
        Wanted([files(NEW_A)], UPDATE),
        there(A, B, tests=[revision("test", hook(o.job("probe"), "test"))]),
        ["Write update a", "AwaitReady", "RunTests", "Delete prune b"],
    ),
    "what an earlier instantiate left goes first": (
        Wanted([files(A)], FRESH),
        there(B),
        ["Delete prune b", "Write create a", "AwaitReady"],
    ),
    "an update is on record before it writes, and prunes last": (
        update(files(NEW_A), old=[A, B]),
        there(A, B),
        [
            *("StorePendingRecord", "Write update a", "AwaitReady", "Delete prune b"),
            *("commit", "StoreRecord"),
        ],
    ),
    "a repair with nothing to do has no pending record": (
        update(files(A), old=[A], record=SETTLED),
        there(A, records=on_record(SETTLED)),
        ["Write", "AwaitReady", "commit", "StoreRecord"],
    ),
    "a claim is never pruned": (
        Wanted([files(A)], UPDATE),
        there(A, CLAIM),
        ["Write", "AwaitReady"],
    ),
    "what holds its successor's port goes first": (
        Wanted([files(node_port("new"))], UPDATE),
        there(node_port("old")),
        ["Delete prune old", "Write create new", "AwaitReady"],
    ),
    "a deleted Namespace comes before the record that it is to hold": (
        update(files(o.namespace("n"), A)),
        there(),
        [
            *("Write create n", "StorePendingRecord", "Write create a", "AwaitReady"),
            *("commit", "StoreRecord"),
        ],
    ),
    "a failed version's webhook goes before all else": (
        update(files(A), old=[A], policy=AFTER_A_FAILURE),
        there(NEW_A, B, WEBHOOK),
        [
            *("Delete prune guard", "StorePendingRecord", "Write update a"),
            *("AwaitReady", "Delete prune b", "commit", "StoreRecord"),
        ],
    ),
    "the present revision's own webhook goes last all the same": (
        update(files(A), old=[A, WEBHOOK], policy=AFTER_A_FAILURE),
        there(A, WEBHOOK),
        [
            *("StorePendingRecord", "Write", "AwaitReady", "Delete prune guard"),
            *("commit", "StoreRecord"),
        ],
    ),
    "a release is taken over, and its hooks frame its objects": (
        Wanted([release(NEW_A, hooks=[hook(B, "pre-upgrade,post-upgrade")])], UPDATE),
        there(
            of_release=[A], histories=history("deployed", "deployed", "pending-upgrade")
        ),
        [
            *("SetReleaseStatus failed", "SetReleaseStatus superseded", "BeginRelease"),
            *("RunHooks pre", "Write update a", "AwaitReady", "RunHooks post"),
            *("AwaitReady", "FinishRelease"),
        ],
    ),
    "a forecast is planned again, and makes no room before that": (
        Wanted([release(node_port("new"), render_again=Stage)], UPDATE),
        there(of_release=[node_port("old")]),
        [
            *("PlanAgain", "BeginRelease", "Write create new", "AwaitReady"),
            *("Delete prune old", "FinishRelease"),
        ],
    ),
    "a dropped release keeps its history until the commit": (
        update(files(A), old=[A]),
        there(A, of_release=[B], histories=history("deployed")),
        [
            *("StorePendingRecord", "Write", "AwaitReady", "Delete prune b"),
            *("commit", "ForgetRelease", "StoreRecord"),
        ],
    ),
    "a StatefulSet's stuck Pods, and its suspended retention": (
        Wanted([files(DB, handling=Handling.RETENTION_SUSPENDED)], UPDATE),
        there(DB),
        ["Write", "DeleteStuckPods", "AwaitReady", "ResumeRetention"],
    ),
    "a heal of Pods": (
        Wanted([], Policy(), pods_to_replace=[PodsToReplace(None, None, [])]),
        there(),
        ["ReplacePods", "AwaitReady"],
    ),
    "the rollback of a scale": (
        Wanted([files()], Policy(Scope.CHANGES), rescale=Rescale({}, (), True)),
        there(),
        ["AwaitReady", "DeleteSurplusClaims", "RecordClaims"],
    ),
    "a whole heal labels what it keeps": (
        Wanted([], Policy(prune=Prune.RENEWABLE)),
        there(A, CLAIM),
        ["Delete prune a", "Label keep c"],
    ),
    "a terminate takes releases before files, and the Namespace last": (
        Wanted([], TERMINATE, DeleteOptions(DeleteHooks.REQUIRED)),
        there(
            A,
            o.namespace("n"),
            of_release=[B],
            histories=history("deployed"),
            uninstalls={RELEASE: revision("delete", DRAIN, REPORT)},
        ),
        [
            *("RunDeleteHooks pre", "Delete prune b", "RunDeleteHooks post"),
            *("DeleteHookObjects prune a", "ForgetRelease", "LeaveShared"),
        ],
    ),
    "a terminate disowns what is spared": (
        Wanted([], replace(TERMINATE, spared={manifest(CLAIM).ref.key: "data"})),
        there(A, CLAIM),
        ["Delete prune a", "Disown keep c"],
    ),
}


@pytest.mark.parametrize(("wanted", "found", "expected"), PLANS.values(), ids=PLANS)
def test_the_steps(wanted, found, expected):
    plan = make_plan(wanted, found)
    assert (plan.problems, outline(plan)) == ([], expected)


def test_the_rest_of_a_plan_leaves_out_what_is_written():
    wanted = Wanted([files(A), release(B)], UPDATE)
    rest = outline(make_plan(wanted, there(), start=1))
    assert rest == ["BeginRelease", "Write create b", "AwaitReady", "FinishRelease"]


def test_somebody_elses_object_forbids_the_plan():
    theirs = live(o.within("n", A))
    found = Found(OWNER, observed=Observed({theirs.ref.key: theirs}))
    [problem] = make_plan(Wanted([files(A)], FRESH), found).problems
    assert "is not this instance's" in problem.reason


MAPS = st.dictionaries(st.sampled_from("abcdef"), st.sampled_from("12")).map(
    lambda values: [o.config_map(name, key=value) for name, value in values.items()]
)


@given(MAPS, MAPS, MAPS)
def test_a_restore_point_gives_what_ran_whatever_the_revisions_say(first, ran, second):
    found = there(*ran)
    plan = make_plan(update(files(*second), old=first), found)
    [pending] = plan.of(steps.StorePendingRecord)
    written = [c.ref.name for step in plan.of(steps.Write) for c in step.changes]
    pruned = [c.ref.name for step in plan.of(steps.Delete) for c in step.changes]
    assert written == [obj["metadata"]["name"] for obj in second]
    assert {*written, *pruned} == {obj["metadata"]["name"] for obj in second + ran}
    for desired in files(*first).objects:
        if before := found.observed.live.get(desired.ref.key):
            restored = restore.as_it_ran(desired, before, pending.restore_point)
            assert restored.manifest.body["data"] == before.raw["data"]


@pytest.mark.parametrize(
    ("noted", "standing", "handling"),
    [
        ("job", True, Handling.AS_USUAL),
        ("another", True, None),
        ("job", False, None),
        ("", False, None),
        (None, True, Handling.CREATE_ONLY | Handling.NOT_AWAITED),
        (None, False, None),
    ],
)
def test_a_restore_never_creates_a_job(noted, standing, handling):
    [desired] = files(o.job("job")).objects
    point = RestorePoint({"oneTime": {"batch/Job/n/job": noted}})
    now = live(desired.manifest.body) if standing else None
    restored = restore.as_it_ran(desired, now, point)
    assert (restored and restored.handling) == handling


def test_an_unchanged_object_is_no_change_to_the_cnf():
    [write] = make_plan(Wanted([files(A)], UPDATE), there(A)).of(steps.Write)
    assert [c.action for c in write.changes] == [Action.UNCHANGED]
    assert not write.changes_cnf
