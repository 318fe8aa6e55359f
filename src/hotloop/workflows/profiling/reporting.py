"""What the steps found, as the report."""

from collections.abc import Mapping, Sequence

from hotloop.advice.metrics import Metric
from hotloop.report import MachineReport, Origin
from hotloop.report.profile import CodeReport, ProfileReport, Recommendation, VariableReport
from hotloop.workflows.common.ranks import mpi_report
from hotloop.workflows.profiling.study import HotCode, Study


def profile_report(
    study: Study,
    hot: Sequence[HotCode],
    advice: Mapping[HotCode, Sequence[Recommendation]],
    threshold: float,
) -> ProfileReport:
    reports = {code: _code_report(code, advice.get(code, ())) for code in hot}
    return ProfileReport(
        target=study.asked,
        threshold=threshold,
        wall_s=study.profile.wall_s,
        samples=study.profile.sample_count,
        loops=[one for code, one in reports.items() if code.loop],
        functions=[one for code, one in reports.items() if not code.loop],
        notes=[*study.sources.notes, *study.notes],
        mpi=mpi_report(study.profile),
        machine=MachineReport.of(study.machine),
        **_rows(study.metrics, ""),
    )


def _code_report(code: HotCode, recommendations: Sequence[Recommendation]) -> CodeReport:
    names = dict.fromkeys(one.variable for one in code.metrics if one.variable)
    return CodeReport(
        file=str(code.function.file.path),
        line=code.line,
        last_line=code.last_line,
        function=code.function.name,
        time_share=code.share,
        seconds=code.seconds,
        variables=[VariableReport(name=name, **_rows(code.metrics, name)) for name in names],
        recommendations=recommendations,
        **_rows(code.metrics, ""),
    )


def _rows(metrics: Sequence[Metric], variable: str) -> dict:
    own = [one for one in metrics if one.variable == variable]
    return {
        "metrics": {one.name: one.value for one in own},
        "metric_sources": {one.name: Origin(one.source) for one in own},
    }
