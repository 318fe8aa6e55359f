"""Makes a transformer program of a Python entry point, or of `module:function`."""

import os
import sys
from contextlib import redirect_stdout
from importlib.metadata import EntryPoint, entry_points

GROUP = "hotloop.transformers"


def main(name: str) -> int:
    found = [EntryPoint(name, name, GROUP)] if ":" in name else entry_points(group=GROUP, name=name)
    if not found:
        print(f"no installed package has the entry point {name} in {GROUP}", file=sys.stderr)
        return 2
    loop = sys.stdin.buffer.read().decode("utf-8", "surrogateescape")
    with redirect_stdout(sys.stderr):  # What it prints is not its answer.
        text = next(iter(found)).load()(loop, os.environ["HOTLOOP_LANGUAGE"])
    if text is None:
        return 1
    sys.stdout.buffer.write(text.encode("utf-8", "surrogateescape"))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
