"""The critical path, the reasons for idleness, and the advice."""

import pytest

from hotloop.gpu.replay.results import Cause
from hotloop.gpu.trace import Memory, Role
from hotloop.gpu.values import Needless
from paper_gpu import MB, PaperGpu, in_us, ns, replayed


def gains(program, **options):
    advice = replayed(program, **options).advice
    return {one.id: round(one.gain_s * 1e6, 3) for one in advice}


def test_the_critical_path_leaves_out_what_is_hidden():
    gpu = PaperGpu(latency=3, gap=1).kernel(100).copy(50, stream=1).kernel(100).sync()
    run = replayed(gpu.work(40).other(Role.ALLOCATE, 70).copy(30)).baseline
    assert run.critical_activities.tolist() == [0, 2, 3]
    assert run.critical_calls.tolist() == [3, 4, 5]
    idle = {
        Cause.ALLOCATION_CALLS: 70,
        Cause.HOST_WORK: 40,
        Cause.SYNC_CALLS: 5,
        Cause.COPY_CALLS: 5,
        Cause.LAUNCH_LATENCY: 3,
        Cause.DISPATCH_GAPS: 1,
    }
    assert in_us(run.critical_s) == {Cause.KERNELS: 200, Cause.COPIES: 30, **idle}
    assert in_us(run.idleness[0].seconds) == idle
    assert run.idleness[0].causes.tolist() == [Cause.DISPATCH_GAPS, Cause.ALLOCATION_CALLS]
    assert (run.span_s, run.busy_s) == pytest.approx((354e-6, 230e-6))


def test_host_work_behind_a_kernel_is_no_idle_time():
    run = replayed(PaperGpu().kernel(100).work(300).kernel(10)).baseline
    assert in_us(run.idleness[0].seconds) == {Cause.HOST_WORK: 200, Cause.LAUNCH_CALLS: 5}


def test_a_gpu_waits_for_another():
    gpu = PaperGpu().kernel(400)
    event = gpu.record()
    gpu.device = 1
    run = replayed(gpu.wait(event).kernel(100)).baseline
    assert in_us(run.idleness[0].seconds) == {Cause.NOTHING_LEFT: 100}
    assert in_us(run.idleness[1].seconds) == {Cause.KERNELS: 400}


def test_calls_move_with_what_they_wait_for():
    run = replayed(PaperGpu().kernel(100).work(10).sync().kernel(10), "kernels=2x").predicted
    assert run.call_starts.tolist() == [0, ns(15), ns(60)]
    assert run.call_ends.tolist() == [ns(5), ns(60), ns(65)]


def test_a_busy_gpu_gets_no_advice():
    gpu = PaperGpu()
    for _ in range(50):
        gpu.kernel(10)
    assert gains(gpu.sync()) == {}


def test_pageable_copies():
    gpu = PaperGpu().copy(200, size=2 * MB).copy(1000, memory=Memory.PAGEABLE, size=2 * MB)
    assert gains(gpu) == {"pageable_copies": 805}


def test_memory_that_is_not_named_may_be_pinned_already():
    (advice,) = replayed(PaperGpu().copy(1000, memory=Memory.HOST, blocking=True)).advice
    assert advice.at_most
    assert "may be pinned already" in advice.text


def test_a_gain_on_an_unknown_link_names_its_rate():
    (advice,) = replayed(PaperGpu().copy(1000, memory=Memory.PAGEABLE)).advice
    assert advice.gain_s == pytest.approx(960e-6)
    assert "taken to reach 25 GB/s" in advice.text


def test_a_needless_copy_gains_only_where_it_is_not_hidden():
    gpu = PaperGpu().kernel(1000).copy(300, stream=1).copy(200, up=False)
    found = gains(gpu, needless=[Needless(1, "repeated", True), Needless(2, "unused", False)])
    assert (found["repeated_copies"], found["unused_copies"]) == (0, 200)


def test_tiny_launches():
    gpu = PaperGpu()
    for _ in range(50):
        gpu.work(25).kernel(4)
    assert gains(gpu) == {"tiny_launches": 49 * 26}


def test_copies_can_hide_behind_no_more_than_the_kernels():
    gpu = PaperGpu()
    for _ in range(4):
        gpu.copy(300).kernel(100)
    assert gains(gpu) == {"missed_overlap": 400}


def test_only_waits_without_a_result_are_needless():
    assert gains(PaperGpu().kernel(500).sync().work(100).kernel(500)) == {"needless_waits": 110}
    fetching = PaperGpu().kernel(500).copy(2, up=False, size=8).sync().work(100).kernel(500)
    assert gains(fetching) == {}


def test_allocations_between_launches():
    gpu = PaperGpu().other(Role.ALLOCATE, 900).kernel(100).other(Role.ALLOCATE, 300).kernel(100)
    assert gains(gpu) == {"allocations": 205}
