import threading
from concurrent.futures import ThreadPoolExecutor

from tacker_k8s_driver.caching import cached_property


def test_one_objects_value_holds_up_no_other_and_is_kept():
    both = threading.Barrier(2, timeout=10)

    class Slow:
        @cached_property
        def value(self):
            return both.wait()

    slow = [Slow(), Slow()]
    with ThreadPoolExecutor(2) as pool:
        values = list(pool.map(lambda one: one.value, slow))
    assert sorted(values) == [0, 1]
    assert [one.value for one in slow] == values
