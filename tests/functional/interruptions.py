"""Operations that are held at one of their writes, so that one death meets them all."""

import itertools
import threading

from sandbox.proxy import Fault
from tests import objects as o
from tests.functional import versions
from tests.functional.lab import names, uids


def version(name, **more):
    workload = o.deployment("a", container=versions.uses("c") | more)
    return [o.config_map("c", key=name), o.service(name), workload]


class Interruption:
    """Holds an operation at its write of that number, before or ``after`` its effect.

    ``is_reached`` stays false if the operation has fewer writes.
    """

    state = "COMPLETED"

    def __init__(self, lab, source="files", number=0, *, after=True):
        self.lab, self.source, self.proxy = lab, source, lab.proxy()
        self._number, self._after = number, after
        self._reached, self._released = threading.Event(), threading.Event()
        lab.callback(self.release)
        self.cnf = versions.cnf(lab, source, version("old"), "a", vim=self.proxy.vim)
        self.prepare()

    def __str__(self):
        where = self.lab.lcm_api, self.source, self._number, self._after
        return f"{type(self).__name__}{where}"

    def prepare(self):
        self.cnf.up()
        self.pods = uids(self.lab.pods())

    @property
    def is_reached(self):
        return self._reached.is_set()

    def _hold(self):
        self._reached.set()
        self._released.wait()

    def begin(self):
        numbers = itertools.count()

        def rule(request):
            if not request.is_write or next(numbers) != self._number:
                return None
            return self._hold if self._after else self._hold() or Fault.LOST_BEFORE

        self.proxy.rule = rule
        self.operation = self.start()

    def release(self):
        self.proxy.lift()
        self._released.set()

    def assert_ended_as_it_would_have(self):
        self.operation.expect(self.state)
        self.check()

    def assert_runs(self, name, pods=1):
        lab = self.lab
        assert names(lab.all("Service")) == [name]
        assert lab.find(o.config_map("c"))["data"] == {"key": name}
        assert self.cnf.instance.scale_levels() == {"a": pods - 1}
        self.cnf.assert_vnfcs_are_the_pods(pods)
        assert len(lab.records()) == 1


class Instantiate(Interruption):
    def prepare(self):
        pass

    def start(self):
        return self.cnf.instantiate()

    def check(self):
        self.assert_runs("old")
        self.cnf.down()


class Scale(Interruption):
    def start(self):
        return self.cnf.instance.scale("OUT", "a")

    def check(self):
        self.assert_runs("old", 2)
        assert self.pods < uids(self.lab.pods())
        self.cnf.down()


class Heal(Interruption):
    def start(self):
        return self.cnf.instance.heal(*self.cnf.vnfcs().values())

    def check(self):
        self.assert_runs("old")
        assert self.pods.isdisjoint(uids(self.lab.pods()))
        self.cnf.down()


class WholeHeal(Heal):
    def start(self):
        return self.cnf.instance.heal()


class Update(Interruption):
    def prepare(self):
        super().prepare()
        objs = version("new", workingDir="/")
        self.second = versions.package(self.lab, self.source, objs, "a")

    def start(self):
        return self.cnf.update(vnfdId=self.second)

    def check(self):
        self.assert_runs("new")
        assert self.cnf.instance.show()["vnfdId"] == self.second
        assert len(self.cnf.instance.revisions()) == 2
        assert len(self.lab.all("ReplicaSet", "apps/v1")) == 2
        self.cnf.down()


class FailingUpdate(Interruption):
    state = "FAILED_TEMP"

    def prepare(self):
        super().prepare()
        objs = [*version("new"), o.job("bad", "crash")]
        self.second = versions.package(self.lab, self.source, objs, "a")

    def start(self):
        return self.cnf.update(vnfdId=self.second)

    def check(self):
        assert "was restored" in self.operation.error
        self.assert_runs("old")
        self.operation.mark_failed()
        self.cnf.down()


class Terminate(Interruption):
    def start(self):
        return self.cnf.instance.terminate()

    def check(self):
        assert self.cnf.instance.show()["instantiationState"] == "NOT_INSTANTIATED"
        self.cnf.assert_gone()


class Rollback(Terminate):
    state = "ROLLED_BACK"

    def prepare(self):
        objs = [*version("old"), o.job("bad", "crash")]
        self.cnf = versions.cnf(self.lab, self.source, objs, vim=self.proxy.vim)
        self.operation = self.cnf.instantiate()
        self.operation.fails()

    def start(self):
        return self.operation.rollback()


KINDS = (
    *(Instantiate, Scale, Heal, WholeHeal),
    *(Update, FailingUpdate, Terminate, Rollback),
)
