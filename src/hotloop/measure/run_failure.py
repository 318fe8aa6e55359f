"""Tells the user why their program did not finish."""

import signal

from hotloop.toolchain.process import SPOOLED_BYTES, Finished, Stop

_TAIL_LINES = 10
_TAIL_BYTES = 2000


def explain_failure(result: Finished, timeout_s: float, idle_s: float) -> str:
    if result.stopped is Stop.TIMEOUT:
        return (
            f"the program was stopped after {round(timeout_s, 2):g} s: "
            "give it a smaller input, or more time with --timeout"
        )
    if result.stopped is Stop.FLOOD:
        return f"the program was stopped after it had printed over {SPOOLED_BYTES >> 30} GB"
    if result.stopped is Stop.IDLE:
        what = f"seems to hang: it was stopped after waiting {idle_s:g} s without using a CPU"
    elif result.status < 0:
        what = _describe_signal(-result.status)
    else:
        what = f"failed with exit status {result.status}"
    # Many programs print their usage or their complaint on standard output.
    output = result.stderr.strip() or result.stdout.strip()
    tail = output[-_TAIL_BYTES:].decode(errors="replace").splitlines()[-_TAIL_LINES:]
    if not tail:
        return f"the program {what}"
    return "\n  ".join([f"the program {what}. Its last output was:", *tail])


def _describe_signal(number: int) -> str:
    if number == signal.SIGKILL:
        return "was killed (SIGKILL), perhaps because memory ran out"
    name = next((known.name for known in signal.Signals if known == number), f"signal {number}")
    return f"crashed with {name} ({signal.strsignal(number)})"
