"""The steps from a built program to its assessment and the advice."""

from collections.abc import Callable

from hotloop import report
from hotloop.ir.outline import FunctionOutline
from hotloop.machine.model import Machine
from hotloop.measure.attribution import Places, attribute
from hotloop.measure.counters import HARDWARE_EVENTS
from hotloop.measure.program import Program
from hotloop.measure.sampling import UNWINDABLE, sample
from hotloop.report.profile import ProfileReport
from hotloop.workflows.common.sources import Sources
from hotloop.workflows.profiling.assessment import assess
from hotloop.workflows.profiling.background import reading_sources
from hotloop.workflows.profiling.hot_code import find_hot_code
from hotloop.workflows.profiling.recommending import Counsel, recommend
from hotloop.workflows.profiling.reporting import profile_report
from hotloop.workflows.profiling.study import HotCode, Study
from hotloop.workflows.profiling.variables import add_variable_metrics

_LEAST_FILE_SHARE = 0.001


def run_profile(
    program: Program,
    machine: Machine,
    asked: report.Target,
    threshold: float,
    counsel: Counsel,
    progress: Callable[[str], None],
) -> ProfileReport:
    study, known, hot = start_study(program, machine, asked, threshold, progress)

    add_variable_metrics(study, known, hot)
    places = Places(program.mirror, known)
    with reading_sources(study, hot) as before_run:
        assess(study, places, hot, before_run)

    progress("Looking for what to change")
    advice = recommend(study, places, hot, counsel)
    return profile_report(study, hot, advice, threshold)


def start_study(
    program: Program,
    machine: Machine,
    asked: report.Target,
    threshold: float,
    progress: Callable[[str], None],
) -> tuple[Study, list[FunctionOutline], list[HotCode]]:
    """Samples the program. Also gives the functions that time is charged to, and the hot code."""
    progress("Building the program")
    executable = program.build(flags=UNWINDABLE)  # The sampled build then only has to link.
    sources = Sources(program)
    focus = None if asked.function is None else sources.named(asked.function)

    progress("Finding the hot code")
    environment = {"OMP_NUM_THREADS": str(asked.threads)}
    profile = sample(program, executable, environment, HARDWARE_EVENTS, settles_clock=False)
    sampled = sources.functions_in(
        path for path, share in profile.files().items() if share >= _LEAST_FILE_SHARE
    )
    functions = sources.reached_from(focus) if focus else sampled
    known = list(dict.fromkeys([*sampled, *functions]))
    shares = attribute(profile, known)
    study = Study(program, executable, asked, machine, sources, profile, shares, progress)
    least = threshold * (shares.function_share(focus) if focus else 1)
    return study, known, find_hot_code(study, functions, least)
