from concurrent.futures import ThreadPoolExecutor
from threading import Event
from time import sleep

import pytest
from threadpoolctl import OpenBLASController, ThreadpoolController, threadpool_limits

from helpers import runtime
from helpers.runtime import numerics


def blas_threads():
    return {pool["num_threads"] for pool in ThreadpoolController().select(user_api="blas").info()}


@pytest.fixture(autouse=True)
def two_threads():
    if not blas_threads():
        pytest.skip("This BLAS has no thread pool that can be limited.")
    with threadpool_limits(2, "blas"):
        OpenBLASController.clear_controlling_thread()  # so that other threads may set limits too
        yield


def test_blas_has_one_thread_inside_and_its_own_number_after():
    with numerics():
        assert blas_threads() == {1}
    assert blas_threads() == {2}


def test_calls_that_overlap_in_threads_give_blas_its_threads_back():
    first_in, second_in = Event(), Event()

    def first():
        with numerics():
            first_in.set()
            assert second_in.wait(60)

    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(first)
        assert first_in.wait(60)
        with numerics():  # starts on one thread, and ends last
            second_in.set()
            call.result()
    assert blas_threads() == {2}


@pytest.mark.parametrize("show", [True, False])
def test_a_counter_shows_all_its_steps_once_it_is_due(show, monkeypatch, capsys):
    monkeypatch.setattr(runtime, "BAR_DELAY", 0.5)
    with runtime.step_counter("work", show) as count:
        count()
        assert not capsys.readouterr().err
        for pause in 0.5, 0.2:
            sleep(pause)
            count()
        assert ("work: 3it" in capsys.readouterr().err) == show
