"""When a command warns of a standstill, and when it stops following."""

import pytest

from tacker_k8s_driver.client.patience import GaveUp, Patience, longest_stillness


@pytest.mark.parametrize(
    ("params", "seconds"),
    [
        ({}, 1200),
        ({"ready_timeout": "3600"}, 4200),
        ({"ready_timeout": 10, "delete_timeout": 10}, 320),
        ({"ready_timeout": "soon"}, 1200),
    ],
)
def test_the_limits_come_from_the_request(params, seconds):
    assert longest_stillness(params) == seconds


def test_each_standstill_draws_one_warning():
    patience, warned_at = Patience(None, 0), []
    for now in range(0, 700, 10):
        patience.observe("1 of 2 ready" if now < 400 else "2 of 2 ready", now)
        if patience.warning(now):
            warned_at.append(now)
    assert warned_at == [120, 520]


def test_without_a_timeout_only_a_standstill_ends_it():
    patience = Patience(None, 0)
    patience.observe("it moves", 5000)
    patience.check(6199, 1200)
    with pytest.raises(GaveUp, match="nothing has moved for 20 minutes"):
        patience.check(6200, 1200)


def test_a_timeout_counts_from_the_start_and_outlasts_a_standstill():
    patience = Patience(3600, 0)
    patience.check(3599, 1200)
    patience.observe("it moves", 3599)
    with pytest.raises(GaveUp, match="--timeout"):
        patience.check(3600, 1200)
