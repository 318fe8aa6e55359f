from dataclasses import replace

import pytest

from hotloop.analysis.roofline import Use, Work, attainable
from hotloop.machine.model import Ceilings
from sample_machines import QUAD

ALL = Use(cores=4)


def gains(bound):
    return {lift.remedy: pytest.approx(lift.gain) for lift in bound.lifts}


@pytest.mark.parametrize("intensity", [1 / 12, 1, 7.9, 8.1, 100])
def test_the_rate_is_the_lower_of_peak_and_intensity_times_bandwidth(intensity):
    bound = attainable(QUAD, Work(intensity * 1e9, {"memory": 1e9}), ALL)
    assert bound.gflops == pytest.approx(min(160, intensity * 20))
    assert bound.seconds == pytest.approx(intensity / bound.gflops)
    assert bound.binding.level == ("memory" if intensity < 8 else None)


def test_a_cache_can_bind_and_less_traffic_reaches_the_next_limit():
    bound = attainable(QUAD, Work(8, {"L1": 64, "L2": 128, "memory": 1}), ALL)
    assert (bound.binding.description, bound.binding.intensity) == ("L2 bandwidth", 1 / 16)
    assert (bound.gflops, gains(bound)) == (20, {"traffic": 4})
    assert bound.lifts[0].then.level == "L1"


def test_scalar_code_on_one_core_gains_from_each_thing_it_lacks():
    bound = attainable(QUAD, Work(1e9, {"memory": 1e6}), Use(simd=False, fma=False))
    assert bound.binding.description == "arithmetic without SIMD or FMA on one core"
    assert bound.gflops == pytest.approx(6)
    assert gains(bound) == {"simd": 4, "cores": 20 / 6, "fma": 2}
    assert [lift.remedy for lift in bound.lifts] == ["simd", "cores", "fma"]


def test_a_lift_stops_at_the_next_roof():
    bound = attainable(QUAD, Work(3, {"memory": 1}), Use(cores=4, simd=False))
    assert gains(bound) == {"simd": 1.5}
    assert bound.lifts[0].then.description == "memory bandwidth"


def test_simd_does_not_help_under_a_slope():
    bound = attainable(QUAD, Work(1, {"memory": 8}), Use(simd=False))
    assert gains(bound) == {"cores": 2.5, "traffic": 12}


def test_bandwidth_grows_with_the_cores_until_it_is_saturated():
    rates = [attainable(QUAD, Work(1, {"memory": 1}), Use(cores)).gflops for cores in (1, 2, 3, 9)]
    assert rates == [8, 16, 20, 20]


def test_single_precision_doubles_only_the_vector_ceilings():
    rates = [attainable(QUAD, Work(1, {}), Use(4, simd, True, 4)).gflops for simd in (True, False)]
    assert rates == [320, 40]


def test_nothing_lifts_the_peak():
    bound = attainable(QUAD, Work(1e3, {"memory": 1}), ALL)
    assert (bound.binding.description, bound.lifts) == ("peak arithmetic", ())


def test_a_copy_has_a_time_but_no_rate():
    bound = attainable(QUAD, Work(0, {"memory": 40e9}), ALL)
    assert (bound.seconds, bound.gflops, bound.lifts) == (2, 0, ())
    assert attainable(QUAD, Work(0, {"memory": 0}), ALL) is None


def test_what_is_unknown_sets_no_limit_and_is_named():
    bare = replace(QUAD, ceilings_gflops=Ceilings(), bandwidth_gbs={}, one_core_bandwidth_gbs={})
    bound = attainable(bare, Work(1, {"memory": 1e9}), Use(simd=False))
    assert (bound.gflops, bound.unknown) == (40, ("memory",))
    assert bound.binding.description == "peak arithmetic on one core"


def test_a_misspelt_level_is_not_ignored():
    with pytest.raises(ValueError, match="DRAM"):
        attainable(QUAD, Work(1, {"DRAM": 1}), ALL)
