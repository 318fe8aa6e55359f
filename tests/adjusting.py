"""Applies adjustments, and compares the programs before and after."""

import subprocess


def adjusted(adjustments):
    edits = [edit for adjustment in adjustments for edit in adjustment.edits]
    return adjustments[0].file.edited(edits)


def output_of(folder, name, code, flags=()):
    compiler = {"c": "gcc", "cpp": "g++"}.get(name.rpartition(".")[2], "gfortran")
    (folder / name).write_bytes(code)
    subprocess.run([compiler, *flags, name, "-o", "program"], cwd=folder, check=True)
    return subprocess.check_output([folder / "program"])


def assert_same_output(folder, name, adjustments, flags=()):
    """The new program runs under AddressSanitizer, which also finds leaks."""
    old = output_of(folder, name, adjustments[0].file.data, flags)
    assert old
    assert output_of(folder, name, adjusted(adjustments), [*flags, "-fsanitize=address"]) == old
