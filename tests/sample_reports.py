"""Reports with every field in use, for the tests of storage, rendering and the command line."""

from hotloop.report import (
    CandidateReport,
    CheckReport,
    LoopReport,
    Obstacle,
    OptimizeReport,
    RewriteReport,
    Speedup,
    Target,
)

TARGET = Target(
    files=["heat.c"],
    cflags=["-O3", "-march=native"],
    arguments=["2000"],
    threads=2,
    compiler="gcc 12.2.0",
    cpu="Example CPU @ 2.90GHz",
)

PATCH = """\
--- a/heat.c
+++ b/heat.c
@@ -20,3 +20,5 @@
     for (int t = 0; t < steps; t++) {
+        /* hotloop: rows shared among threads. */
+        #pragma omp parallel for
         for (int i = 1; i < n - 1; i++)
-            for (int j = 1; j < n - 1; j++)
+            for (int j = 1; j <= n - 2; j++)
"""

OPTIMIZED = LoopReport(
    file="heat.c",
    line=20,
    last_line=31,
    function="diffuse",
    time_share=0.874,
    status="optimized",
    reason="Each step streamed both 32 MB grids through memory; now a tile stays in the cache.",
    rewrites=[
        RewriteReport(id="tile", description="Tiled t and i by 16 x 32, after skewing i by t."),
        RewriteReport(id="threads", description="Tiles on one diagonal run on separate threads."),
    ],
    guards=["u and v do not overlap."],
    speedup=3.412,
    candidates=[
        CandidateReport(description="threads on i", speedup=1.7, outcome="slower"),
        CandidateReport(description="time tiles, threads", speedup=3.412, outcome="timed"),
        CandidateReport(description="fused sweeps", outcome="unbuildable"),
    ],
)

REFUSED = LoopReport(
    file="heat.c",
    line=40,
    last_line=44,
    function="total",
    time_share=0.061,
    status="refused",
    reason="Every iteration depends on the one before.",
    obstacles=[
        Obstacle(
            file="heat.c",
            line=42,
            reason="sum += u[i] fixes the order.",
            remedy="Pass --reassociate.",
        )
    ],
    reassociate_speedup=2.5,
)

PATCHED = OptimizeReport(
    target=TARGET,
    outcome="patched",
    summary="One loop was rewritten, and the program is 2.61 times as fast.",
    patch="hotloop-out/hotloop.patch",
    patch_text=PATCH,
    build_flags=["-fopenmp"],
    speedup=Speedup(median=2.61, low=2.5, high=2.74),
    speedup_one_thread=Speedup(median=1.52, low=1.47, high=1.58),
    baseline_s=1.83,
    patched_s=0.701,
    rounds=5,
    check=CheckReport(
        kind="bit_for_bit", values_compared=8_000_000, calls_compared=1, calls=1, max_ulps=0
    ),
    notes=["The machine was busy while the builds were timed."],
    loops=[OPTIMIZED, REFUSED],
)

TOO_SHORT = OptimizeReport(
    target=TARGET, outcome="too_short", summary="The program is too short to measure."
)
