"""Reads the hot code's source while a compiler or the program has the other cores."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from hotloop.advice.metrics import Metric
from hotloop.workflows.profiling.source_facts import SourceFacts
from hotloop.workflows.profiling.study import HotCode, Study


@contextmanager
def reading_sources(study: Study, hot: Sequence[HotCode]) -> Iterator[Callable[[], object]]:
    """Adds the source's metrics at the end of the block, which must not use `study.sources`.

    Gives what to call before a run: threads and ranks that spin must not have to share a core.
    """
    facts, is_abandoned = SourceFacts(study), threading.Event()

    def read() -> dict[HotCode, list[Metric]]:
        advised = (code for code in hot if code.is_advised and not is_abandoned.is_set())
        return {code: list(facts.of(code)) for code in advised}

    busy = {thread for point in study.profile.points for thread in point.thread_s}
    has_room = len(busy) == 1 and study.asked.ranks == 1
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(read)
        try:
            yield (lambda: None) if has_room else job.result
            for code, metrics in job.result().items():
                code.metrics += metrics
        finally:
            is_abandoned.set()
