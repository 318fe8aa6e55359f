"""Learning a project's build, and repeating it with an edit."""

import json
import os
import shutil
from pathlib import Path

import pytest

from hotloop.errors import InputError
from hotloop.ir.dialect import Language
from hotloop.measure.program import BuildError
from hotloop.toolchain.symbols import locate
from projects import CMAKE, MAIN, copy_example, opened, printed, shell, sources, value, write

TWO = {"main.c": MAIN, "lib/v.c": value(1)}
EDIT = {"lib/v.c": value(2)}
MAKEFILE = "app: main.o lib/v.o\n\t$(CC) $(LDFLAGS) $^ -o $@\n"
GCC = shutil.which("gcc")


@pytest.mark.parametrize(
    "build",
    [
        "gcc main.c lib/v.c && mv a.out app",
        f"{GCC} -c main.c lib/v.c && mv v.o w.o && cc -oapp main.o w.o && rm *.o",
        "(cd lib && cc -c v.c && ar rc libv.a v.o && ranlib libv.a) && cc main.c -Llib -lv -o app",
        "cc -c lib/v.c -o a-rather-long-name.o && ar rcT v.a a-*.o && cc main.c v.a -o app",
        "cc -c lib/v.c && ar rc v.a v.o && "
        "cc -Wl,--whole-archive,v.a,--no-whole-archive main.c -o app",
        "echo \"'main.c' @more\" > list; echo lib/v.c > more; cc @list -o app; rm list more",
        "cc -O2 -flto -c lib/v.c && gcc-ar rc v.a v.o && cc -O2 -flto main.c v.a -o app",
        "cc -static main.c lib/v.c -o x && install -s x app",
        "cc -shared -fPIC lib/v.c -o libv.so && cc main.c -L. -lv -Wl,-rpath,'$ORIGIN' -o app",
        "clang-19 -Werror -MMD -c main.c lib/v.c && clang-19 main.o v.o -o app",
    ],
)
def test_ways_to_build(tmp_path, build):
    with opened(tmp_path / "my é", TWO, build) as program:
        assert sources(program) == ["lib/v.c", "main.c"]
        assert program.is_whole
        assert [printed(program, EDIT), printed(program)] == ["2", "1"]


def test_each_file_keeps_its_compiler_flags_and_folder(tmp_path):
    build = (
        "cc -O1 -c main.c -o m.o && cd lib && CPATH=/x g++ -DN=3 -c v.c && g++ v.o ../m.o -o app"
    )
    files = {"main.c": MAIN, "lib/v.c": 'extern "C" ' + value("N")}
    with opened(tmp_path, files, build, "cd lib && ./app") as program:
        found = {
            str(one.source): (one.language, one.folder.relative_to(program.root), one.flags)
            for one in program.compilations
        }
        assert printed(program) == "3"
    assert found == {
        "main.c": (Language.C, Path(), ("-O1",)),
        "lib/v.c": (Language.CXX, Path("lib"), ("-DN=3", "-I/x")),
    }


def test_a_caching_launcher_is_passed_by(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    shutil.copy(shutil.which("false"), tmp_path / "bin/ccache")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    with opened(tmp_path / "user", TWO | {"Makefile": MAKEFILE}, "make CC='ccache gcc'") as program:
        assert printed(program, EDIT) == "2"


@pytest.mark.parametrize(
    "makefile",
    [
        MAKEFILE,
        "app:\n\tcc main.c lib/v.c -o app\n",
        "app: main.c stamp\n\tcc main.c v.o -o app\nstamp: lib/v.c\n\tcc -c lib/v.c; touch stamp\n",
    ],
)
def test_a_tree_that_is_already_built(tmp_path, makefile):
    write(tmp_path, TWO | {"Makefile": makefile, "hotloop-out/x.c": "junk"})
    shell(tmp_path, "make")
    with opened(tmp_path, {}) as program:
        assert sources(program) == ["lib/v.c", "main.c"]
        assert printed(program, EDIT) == "2"


def test_a_library_without_source_is_kept_and_noticed(tmp_path):
    write(tmp_path, TWO)
    shell(tmp_path, "cc -c lib/v.c && ar rc libv.a v.o && rm -r v.o lib")
    with opened(tmp_path, {}, "cc main.c -L. -lv -o app") as program:
        assert (sources(program), program.is_whole, printed(program)) == (["main.c"], False, "1")


def test_a_compilation_database_explains_an_object_that_the_build_only_links(tmp_path):
    entry = {"directory": str(tmp_path / "lib"), "command": "cc -DN=4 -c v.c", "file": "v.c"}
    write(tmp_path, TWO | {"lib/v.c": value(1), "compile_commands.json": json.dumps([entry])})
    shell(tmp_path / "lib", entry["command"])
    with opened(tmp_path, {}, "cc main.c lib/v.o -o app") as program:
        assert printed(program, {"lib/v.c": value("N")}) == "4"


@pytest.mark.parametrize("built", [False, True])
def test_generated_files_are_never_the_users(tmp_path, built):
    files = {
        "main.c": MAIN,
        "tool.c": '#include <stdio.h>\nint main(void) { puts("#define N 5"); }',
        "v.txt": '#include "n.h"\n' + value("N"),
        "Makefile": "app: main.o v.o\n\tcc $^ -o $@\nn.h: tool\n\t./tool > $@\nv.o: n.h\n"
        "%.c: %.txt\n\tcp $< $@\n",
    }
    write(tmp_path, files)
    if built:
        shell(tmp_path, "make")
    with opened(tmp_path, {}) as program:
        assert (sources(program), printed(program)) == (["main.c", "v.c"], "5")
        names = ["main.c", "n.h", "v.c"]
        assert [program.is_users_file(Path(name)) for name in names] == [True, False, False]


def test_absolute_paths_lead_to_the_copy(tmp_path, monkeypatch):
    root = tmp_path / "user"
    monkeypatch.setenv("ABOVE", str(tmp_path))
    files = TWO | {
        "Makefile": f"app:\n\tcc -c {root}/main.c -o $(ABOVE)/user/main.o\n\t./more.sh\n",
        "more.sh": "#!/bin/sh\necho > $ABOVE/user/log; cd $ABOVE/user/lib\n"
        "cc $ABOVE/user/lib/v.c ../main.o -o ../app\n",
    }
    with opened(root, files, f"make -C {root}", f"{root}/app | tee {root}/out") as program:
        assert printed(program, EDIT) == "2"


def test_a_makefile_may_reach_above_the_folder(tmp_path):
    files = {"main.c": MAIN, "../common/v.c": value(6), "../rules.mk": "app: ; cc $(C) -o app"}
    files["Makefile"] = "C = main.c ../common/v.c\ninclude ../rules.mk\n"
    with opened(tmp_path / "user", files) as program:
        assert printed(program) == "6"
        assert not program.is_users_file(Path("../common/v.c"))


@pytest.mark.slow
@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_a_cmake_folder_that_was_configured_and_built_in_the_real_tree(tmp_path, generator):
    files = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.13)\nproject(p\n C Fortran)\n"
        "add_library(v SHARED v.F90 m.f90)\nadd_executable(app main.c)\n"
        "target_link_libraries(app v)\nadd_executable(other other.c)\n",
        "main.c": MAIN,
        "other.c": "int main(void) {}",
        "m.f90": "module m\ninteger, parameter :: n = 1\nend module\n",
        "v.F90": "integer function value() bind(c)\nuse m\nvalue = n\nend function\n",
    }
    write(tmp_path, files)
    shell(tmp_path, f"cmake -S . -B build -G '{generator}' && cmake --build build")
    with opened(tmp_path, {}, "cmake --build build", "build/app") as program:
        assert sources(program) == ["m.f90", "main.c", "v.F90"]
        assert printed(program, {"m.f90": files["m.f90"].replace("1", "8")}) == "8"
        assert [image.name for image in program.build().images] == ["libv.so"]
        advice = program.flag_advice(["-fopenmp"])
    assert "`add_link_options(-fopenmp)` after project() at CMakeLists.txt:3" in advice
    with (
        pytest.raises(InputError, match='run hotloop there, with --build "cmake --build build"'),
        opened(tmp_path / "build", {}),
    ):
        pass


@pytest.mark.slow
def test_the_cmake_example(tmp_path):
    copy_example("relax", tmp_path)
    with opened(tmp_path, {}, CMAKE, "build/relax 20 2") as program:
        assert sources(program) == ["src/main.cpp", "src/solver.cpp"]
        assert "checksum" in printed(program)
        assert not program.is_users_file(Path("build/include/settings.h"))


def test_a_shared_library_reaches_support_code_in_the_executable(tmp_path):
    write(tmp_path, {"ours.c": "int ours(void) { return 9; }"})
    build = "cc -shared -fPIC -Wl,--no-undefined lib/v.c -o libv.so && cc main.c -L. -lv -o app"
    with opened(tmp_path / "user", TWO, build, "LD_LIBRARY_PATH=. ./app") as program:
        edit = {"lib/v.c": "int ours(void);\n" + value("ours()")}
        assert printed(program, edit, support=[tmp_path / "ours.c"]) == "9"


def test_a_precompiled_header_does_not_hide_an_edit(tmp_path):
    files = {"main.c": MAIN, "v.h": "#define N 1\n", "v.c": '#include "v.h"\n' + value("N")}
    with opened(tmp_path, files, "gcc -g v.h && gcc -g main.c v.c -o app") as program:
        assert printed(program, {"v.h": "#define N 2\n"}) == "2"


def test_debug_information_survives_the_users_flags(tmp_path):
    build = "cc -O2 -g0 -s -Wl,-O1,--strip-all -ffile-prefix-map=$PWD=. main.c lib/v.c -o app"
    with opened(tmp_path, TWO, build) as program:
        path = program.build().path
        address = int(shell(path.parent, "nm app | grep ' value$'").split()[0], 16)
        assert locate(path, [address])[address][0].file == program.root / "lib/v.c"


@pytest.mark.parametrize(
    "build",
    [
        "make",
        "cc main.c lib/v.c -o app; echo done",
        "cc main.c lib/v.c -o app 2> /dev/null",
        "cc -c lib/v.c -o lib/v.o; cc main.c lib/v.o -o app",
    ],
)
def test_a_failing_build_shows_the_compilers_message(tmp_path, build):
    write(tmp_path, TWO | {"Makefile": MAKEFILE})
    shell(tmp_path, "make")
    with (
        pytest.raises(BuildError, match=r"\nlib/v.c:1:\d+: error: .absent. undeclared"),
        opened(tmp_path, {"lib/v.c": value("absent")}, build),
    ):
        pass


@pytest.mark.parametrize(
    ("build", "run", "error", "message"),
    [
        ("no-such-tool", "./app", BuildError, r"(?s)exit status 127.*no-such-tool"),
        ("true", "./app", InputError, "linked no program"),
        (
            "make",
            "./ap",
            InputError,
            r"(?s)none of the programs that the build makes: app\n.*\./ap",
        ),
    ],
)
def test_commands_that_do_not_fit(tmp_path, build, run, error, message):
    files = TWO | {"Makefile": MAKEFILE}
    with pytest.raises(error, match=message), opened(tmp_path, files, build, run):
        pass


@pytest.mark.parametrize(
    ("files", "build", "places"),
    [
        (
            {
                "Makefile": "ifdef X\nCFLAGS = -O0\nelse\nCFLAGS = -O2\nendif\nLDFLAGS =\n"
                + MAKEFILE
            },
            "make",
            "LDFLAGS (Makefile:6) and CFLAGS (Makefile:4),",
        ),
        (
            {
                "Makefile": "include make.inc\napp:\n\t$(CC) $(OPT) \\\n main.c lib/v.c -o app\n",
                "make.inc": "# Flags\nOPT := -O1\n",
            },
            "make",
            "OPT (make.inc:2),",
        ),
        (
            {"Makefile": "OPT = -O1\nFCOMP = $(CC) $(OPT)\napp:\n\t$(FCOMP) */v.c *.c -o app\n"},
            "make",
            "OPT (Makefile:1),",
        ),
        ({"Makefile": MAKEFILE}, "make CFLAGS=-O1 LDFLAGS=", "CFLAGS in the build command"),
        ({"b.sh": "#!/bin/sh\ngcc main.c lib/v.c -o app\n"}, "./b.sh", "the command at b.sh:2,"),
    ],
)
def test_advice_names_the_places_of_the_flags(tmp_path, files, build, places):
    with opened(tmp_path, TWO | files, build) as program:
        assert places in program.flag_advice(["-fopenmp"])
