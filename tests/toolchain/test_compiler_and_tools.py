import pytest

from hotloop.errors import InputError
from hotloop.toolchain.compiler import find_c_compiler
from hotloop.toolchain.flags import flag_words, parse_flags
from hotloop.toolchain.survey import find_tools


def test_cc_may_hold_several_words(monkeypatch):
    monkeypatch.setenv("CC", "gcc -DGREETING='a b'")
    compiler = find_c_compiler()
    assert compiler.command[0].endswith("/gcc")
    assert compiler.command[1:] == ("-DGREETING=a b",)
    assert compiler.version.startswith("gcc")
    assert not compiler.is_clang
    assert (compiler.builtin_include / "stddef.h").is_file()
    assert compiler.supports("-fopenmp")
    assert not compiler.supports("-fno-such-flag")


@pytest.mark.parametrize(
    ("cc", "message"),
    [
        ("no-such-cc", "CC names no-such-cc, which was not found: install gcc"),
        ("false", "does not answer --version"),
        ("gcc 'open", "cannot be read as a command"),
    ],
)
def test_a_bad_cc_is_explained(monkeypatch, cc, message):
    monkeypatch.setenv("CC", cc)
    with pytest.raises(InputError, match=message):
        find_c_compiler()


def test_every_tool_is_found_here():
    found = {tool.name: tool.found for tool in find_tools()}
    assert found.keys() >= {"C compiler", "C++ compiler", "Fortran compiler", "MPI", "cmake"}
    assert all(found.values())


def test_missing_tools_come_with_advice(monkeypatch, tmp_path):
    for variable in ("CC", "CXX", "FC"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    missing = {tool.name: tool for tool in find_tools() if tool.found is None}
    assert {name: tool.required for name, tool in missing.items()} == {
        "C compiler": True,
        **dict.fromkeys(["C++ compiler", "Fortran compiler", "OpenMP", "MPI"], False),
        **dict.fromkeys(["make", "cmake", "objdump"], False),
        "addr2line": True,
    }
    assert "apt install gcc" in missing["C compiler"].how_to_get
    assert "binutils" in missing["addr2line"].how_to_get


def test_flags_keep_their_values_and_find_their_step():
    words = "-O2 -I inc -l z -o out -mllvm -polly -Wl,-z,now x.a -isystem/s -D N=2 -s"
    flags = parse_flags(words.split())
    linking = flag_words(flag for flag in flags if flag.is_for_linker)
    others = flag_words(flag for flag in flags if not flag.is_for_linker)
    assert linking == ("-lz", "-Wl,-z,now", "x.a")
    assert others == ("-O2", "-Iinc", "-mllvm", "-polly", "-isystem", "/s", "-DN=2")
