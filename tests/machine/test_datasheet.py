import re
from pathlib import Path

import pytest

from hotloop import InputError
from hotloop.machine.caches import Cache
from hotloop.machine.datasheet import parse_datasheet
from hotloop.machine.model import Ceilings, Latencies

LEAST = "cores = 12\nghz = 3.07\nflops_per_cycle = 4\n"


def parse(text):
    return parse_datasheet(text, "sheet")


@pytest.mark.parametrize(
    ("cores", "ghz", "flops", "peak"), [(12, 3.07, 4, 147.36), (4, 3.10, 16, 198.4)]
)
def test_textbook_peaks(cores, ghz, flops, peak):
    assert parse(f"cores = {cores}\nghz = {ghz}\nflops_per_cycle = {flops}").peak_gflops == peak


def test_what_is_not_given_is_unknown():
    machine = parse(LEAST)
    assert (machine.name, machine.caches, machine.bandwidth_gbs) == ("sheet", (), {})
    assert (machine.tlb, machine.has_fma, machine.measured_at) == (None, None, None)
    assert machine.ceilings_gflops == Ceilings(one_core=12.28)


def test_the_sheet_in_the_docs():
    page = (Path(__file__).parents[2] / "docs/machine.md").read_text(encoding="utf-8")
    machine = parse(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert machine.peak_gflops == 198.4
    assert machine.ceilings_gflops == Ceilings(99.2, 49.6, 24.8, 49.6)
    assert machine.bandwidth_gbs == {"L1": 793.6, "L2": 396.8, "L3": 150, "memory": 25.6}
    assert machine.one_core_bandwidth_gbs == {"L1": 198.4, "L2": 99.2}
    assert machine.latency_ns == pytest.approx({"L1": 4 / 3.1, "memory": 70})
    assert machine.caches[::2] == (Cache("L1", 32768, 8, 64), Cache("L3", 6 << 20, 12, 64, 4))


def test_a_processor_without_fma_loses_nothing_without_it():
    machine = parse(LEAST + "vector_bits = 128\nfma_units = 0")
    assert machine.ceilings_gflops == Ceilings(147.36, 73.68, 73.68, 12.28)


def test_tlb_latencies_and_other_spellings():
    machine = parse(
        "Cores = 2.0\nGHz = 2\nflops-per-cycle = 8\n[l1]\nsize = 32_768\nbandwidth_gbs = 100\n"
        "[TLB]\nentries = 64\npage = '2M'\n[latency_cycles]\ndivide = 14"
    )
    assert machine.tlb == Cache("TLB", 128 << 20, 64, 2 << 20)
    assert machine.latency_cycles == Latencies(divide=14)
    assert machine.bandwidth("L1", cores=1) == 50


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cores = 4\nghz = 3,1", "not valid TOML.*line 2"),
        ("cores = 4", "ghz is missing"),
        ("cores = 4\nghz = 3\nvector_bits = 256", "needs flops_per_cycle"),
        (LEAST.replace("cores", "coers"), "coers is unknown: did you mean cores"),
        (LEAST + "colour = 1", "the keys here are name, cores"),
        (LEAST + "Cores = 1", "Cores is given twice"),
        (LEAST + "[memory]\nbandwith_gbs = 1", r"in \[memory\] is unknown: did you mean bandwidth"),
        (LEAST + "[memory]\nsockets = 1", "belongs at the top"),
        (LEAST + "bandwidth_gbs = 1", "belongs in a table"),
        (LEAST + "L1 = '32K'", "must be a table"),
        (LEAST.replace("3.07", "'3.07 GHz'"), "without quotes or a unit"),
        (LEAST.replace("3.07", "3070"), "not MHz"),
        (LEAST.replace("3.07", "nan"), "out of range"),
        (LEAST.replace("12", "true"), "must be a number"),
        (LEAST.replace("12", "0"), "cores is 0, but must be above 0"),
        (LEAST.replace("12", "1.5"), "whole number"),
        (LEAST + "vector_bits = 32", "multiple of 64"),
        (LEAST + "vector_bits = 256\nfma_units = 2", "2 FMA units of 256 bits give 16"),
        (LEAST + "[L2]\nsize = '1M'", r"\[L2\] needs \[L1\]"),
        (LEAST + "[L1]\nways = 8", r"size in \[L1\] is missing"),
        (LEAST + "[L1]\nsize = 'big'", r"size in \[L1\]: 'big' is not a size"),
        (LEAST + "[L1]\nsize = 32", "unit such as K"),
        (LEAST + "[L1]\nsize = '32K'\nshared_by = 16", "only 12 cores"),
        (LEAST + "[memory]\nlatency_ns = 1\nlatency_cycles = 1", "not both"),
        (LEAST + "[memory]\nbandwidth_gbs = 1\none_core_bandwidth_gbs = 2", "have only 1"),
        (LEAST + "[tlb]\nentries = 64\nways = 5", "must divide"),
        (LEAST + "[tlb]\nentries = 64\npage = 4000", "power of two"),
    ],
)
def test_a_mistake_names_its_key_and_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)
