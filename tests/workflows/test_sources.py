from pathlib import Path

from hotloop.measure.program import Program, Target
from hotloop.workflows.common.sources import Sources


def test_a_recursive_function_gets_no_large_locals(tmp_path):
    (tmp_path / "main.c").write_text("""
    void odd(int);
    void leaf(void) {}
    void even(int n) { leaf(); if (n) odd(n - 1); }
    void odd(int n) { even(n - 1); }
    int main(void) { even(4); }""")
    with Program(Target(tmp_path, (Path("main.c"),), is_only_read=True)) as program:
        sources = Sources(program)
        functions = sources.functions_in([Path("main.c")])
        tight = {one.name for one in functions if sources.forbids_large_locals(one)}
    assert tight == {"even", "odd"}
