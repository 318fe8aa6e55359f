"""A made-up profile, with names that a terminal, a page or a URI could take for something else."""

from hotloop.report import ProfileReport, Target
from hotloop.report.profile import (
    CodeReport,
    LcpiReport,
    MixReport,
    Recommendation,
    VariableReport,
)

LOOP = CodeReport(
    file="my src/grid #2.cpp",
    line=12,
    last_line=20,
    function="Grid<b>::sweep",
    time_share=0.8,
    seconds=1.6,
    cause="memory",
    diagnosis="It waits for data: it walks through u[bold] in steps of 8 KiB.",
    instructions=1e9,
    flops=4e8,
    gflops=0.25,
    peak_share=0.005,
    packed_peak_share=0,
    scalar_peak_share=0.005,
    mix=MixReport(fp=0.4, load=0.3, store=0.1, branch=0.1),
    lcpi=LcpiReport(overall=4, data=123, branch=0.1, fp=1.5),
    variables=[VariableReport(name="u[bold]", blame=0.9, access_share=0.5, stride_bytes=8192)],
    recommendations=[
        Recommendation(
            id="interchange",
            title="Swap the loops",
            reason="See {0} and u[i](1) <script>.",
            before="for (i < n) {}",
            after="for (j < n) {}",
            automatic=True,
            gain=0.5,
        ),
        Recommendation(id="tile", title="Work on tiles", reason="It is large.", line=14, gain=0.01),
    ],
)
PROFILE = ProfileReport(
    target=Target(files=[LOOP.file]),
    wall_s=2,
    samples=2000,
    loops=[LOOP],
    functions=[LOOP.model_copy(update={"line": 10, "is_in_loops": True, "recommendations": []})],
    warnings=["It is small."],
)
