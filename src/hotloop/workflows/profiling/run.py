"""The steps from a built program to its assessment and the advice."""

from collections.abc import Callable, Mapping, Sequence

from hotloop import report
from hotloop.machine.model import Machine
from hotloop.measure.attribution import attribute
from hotloop.measure.program import Program
from hotloop.measure.sampling import sample
from hotloop.report.profile import ProfileReport, Recommendation
from hotloop.workflows.common.sources import Sources
from hotloop.workflows.profiling.hot_code import find_hot_code
from hotloop.workflows.profiling.reporting import profile_report
from hotloop.workflows.profiling.study import HotCode, Study

_LEAST_FILE_SHARE = 0.001


def run_profile(
    program: Program,
    machine: Machine,
    asked: report.Target,
    threshold: float,
    progress: Callable[[str], None],
) -> ProfileReport:
    progress("Building the program")
    executable = program.build()
    sources = Sources(program)
    focus = None if asked.function is None else sources.named(asked.function)

    progress("Finding the hot code")
    profile = sample(program, executable, {"OMP_NUM_THREADS": str(asked.threads)})
    sampled = sources.functions_in(
        path for path, share in profile.files().items() if share >= _LEAST_FILE_SHARE
    )
    functions = sources.reached_from(focus) if focus else sampled
    shares = attribute(profile, list(dict.fromkeys([*sampled, *functions])))
    study = Study(program, executable, asked, machine, sources, profile, shares, progress)
    least = threshold * (shares.function_share(focus) if focus else 1)
    hot = find_hot_code(study, functions, least)

    # TRACE: add each variable's rows to `code.metrics` here.

    # ASSESS: the assessment's rows.

    # RULES: the recommendations, best first.
    advice: Mapping[HotCode, Sequence[Recommendation]] = {}
    return profile_report(study, hot, advice, threshold)
