"""Counters, with the kernel's software events standing in for those of a processor."""

import subprocess
from collections import Counter
from pathlib import Path

import pytest

from hotloop.measure.counters import HARDWARE_EVENTS, Event
from hotloop.measure.probe_files import native_file
from hotloop.measure.program import Program, Target
from hotloop.measure.sampling import sample

SOFTWARE, TASK_CLOCK, PAGE_FAULTS = 1, 1, 2
SOURCE = r"""
#include <sys/mman.h>
volatile double sum;
__attribute__((noinline)) void spin(void) { for (int i = 0; i < 60000000; i++) sum += i; }
__attribute__((noinline)) void touch(void)
{
    char *pages = mmap(0, 4096000, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, 4096000, MADV_NOHUGEPAGE);
    for (int i = 0; i < 1000; i++) pages[4096 * i] = 1;
    munmap(pages, 4096000);
}
int main(void) { spin(); for (int i = 0; i < 45; i++) touch(); }
"""


def run_c(folder, includes, body):
    (folder / "t.c").write_text(f"{includes}\n#include <stdio.h>\nint main(void) {{ {body} }}")
    subprocess.run(["gcc", "t.c", "-o", "t"], cwd=folder, check=True)
    return subprocess.run([folder / "t"], capture_output=True, text=True, check=True).stdout


def test_events_go_to_the_code_that_causes_them(tmp_path):
    header = f'#include "{native_file("events.h")}"'
    if run_c(tmp_path, header, 'printf("%d", open_event(1, 1, 1 << 30, 0));') == "-1":
        pytest.xfail("this kernel forbids perf_event_open")
    (tmp_path / "p.c").write_text(SOURCE)
    events = {
        "absent": Event(SOFTWARE, 999),
        "clock": Event(SOFTWARE, TASK_CLOCK),
        "faults": Event(SOFTWARE, PAGE_FAULTS),
    }
    with Program(Target(tmp_path, (Path("p.c"),), ("-O1",))) as program:
        points = sample(program, program.build(), events=events).points
    totals = Counter()
    for point in points:
        assert "absent" not in point.events
        function = point.stack[0].function
        totals.update({(function, name): count for name, count in point.events.items()})
        totals[function, "cpu"] += point.cpu_s
    assert totals["spin", "faults"] == 0
    assert 30_000 <= totals["touch", "faults"] <= 45_500
    assert totals["spin", "clock"] / 1e9 == pytest.approx(totals["spin", "cpu"], rel=0.5)


def test_a_multiplexed_count_is_scaled_to_the_whole_time(tmp_path):
    body = """
        struct reading start = {100, 1000, 1000}, quarter = {150, 5000, 2000};
        printf("%d %d", (int)scaled_count(start, quarter), (int)scaled_count(start, start));
    """
    assert run_c(tmp_path, f'#include "{native_file("events.h")}"', body) == "200 0"


def test_the_numbers_are_those_of_the_kernels_header(tmp_path):
    def cache(name, result):
        read = "PERF_COUNT_HW_CACHE_OP_READ << 8"
        config = f"PERF_COUNT_HW_CACHE_{name} | {read} | PERF_COUNT_HW_CACHE_RESULT_{result} << 16"
        return f"PERF_TYPE_HW_CACHE, {config}"

    spelled = {
        "cycles": "PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES",
        "instructions": "PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS",
        "branches": "PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS",
        "mispredictions": "PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES",
        "accesses": cache("L1D", "ACCESS"),
        "l1_misses": cache("L1D", "MISS"),
        "last_level_accesses": cache("LL", "ACCESS"),
        "last_level_misses": cache("LL", "MISS"),
        "tlb_misses": cache("DTLB", "MISS"),
        "fetch_misses": cache("L1I", "MISS"),
        "fetch_tlb_misses": cache("ITLB", "MISS"),
    }
    body = "".join(f'printf("%d:%d ", {spelled[name]});' for name in HARDWARE_EVENTS)
    printed = run_c(tmp_path, "#include <linux/perf_event.h>", body).split()
    assert printed == [f"{one.type}:{one.config}" for one in HARDWARE_EVENTS.values()]
