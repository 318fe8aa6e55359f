from c_reading import read
from hotloop.advice.ranking import Adviser
from hotloop.advice.rules import shipped_rules
from hotloop.analysis.model import build_model
from hotloop.schedule.candidates import Proposer
from hotloop.schedule.recipe import Recipe
from hotloop.workflows.optimizing.advised import in_advised_order

TRANSPOSITION = """
double a[999][999], b[999][999];
void f(int n) { for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] = b[j][i]; }
"""


def test_the_advised_rewrite_goes_first_among_its_kind(tmp_path):
    model = build_model(read(tmp_path, TRANSPOSITION).nest)
    recipes = [Recipe("keep", threads=True), Recipe("tile", (32,), threads=True)]
    recipes += [Recipe("jam", (4,)), Recipe("tile", (32,))]
    made = list(map(Proposer(model).make, recipes))
    ordered = in_advised_order(model, made, Adviser(shipped_rules()))
    assert [made.index(one) for one in ordered] == [1, 0, 3, 2]
    assert in_advised_order(model, made, Adviser([])) == made
