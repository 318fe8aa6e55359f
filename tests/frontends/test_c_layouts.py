import pytest

from hotloop.ir.layout import Pad, Permute
from relaying import PAD, SPLIT, TRANSPOSE, Sample

HEAD = "#include <assert.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n"
GRID = """
#define N 5
#define M 1 << 3
#define MAX(a, b) ((a) > (b) ? (a) : (b))
static double a[N][M] = {0}, b[N][M];
static void kernel(double to[][M], double (*restrict from)[M]);
static void kernel(double a[][M], double (*restrict from)[M])
{
#pragma omp parallel for shared(a, from)
    for (int j = 1; j < (M); j++)
        for (int i = 0; i < N; i++)
            a[i][j] = MAX(a[i][j - 1], from[i][j]) + i * j;
}
int main(void)
{
    memset(b, 0, sizeof b);
    for (int j = 0; j < (M); j++)
        b[0][j] = j;
    kernel(a, b);
    kernel(b, a);
    printf("%g %g\\n", a[3][6], b[4][2]);
}
"""
HEAP = """
static void kernel(int n, int m, double (*a)[m], double b[n][m])
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            a[i][j] = b[i][j] + i * j + b[i][(j + 1) % m];
}
int main(int count, char **words)
{
    int rows = 3, columns = 7;
    if (count > 1)
        rows = atoi(words[1]);
    double (*u)[columns] = malloc(sizeof(double) * (size_t)rows * columns);
    double (*v)[columns] = (double (*)[columns])calloc(rows, sizeof *v);
    double (*w)[columns] = malloc(sizeof(double[rows][columns]));
    if (!u || v == NULL)
        return 1;
    assert(w);
    for (int step = 0; step < 3; step++) {
        kernel(rows, columns, u, v);
        double (*held)[columns] = u;
        u = v;
        v = held;
    }
    kernel(rows, columns, w, v);
    printf("%g\\n", w[2][5]);
    free(u), free(v);
    free(w);
}
"""
BODIES = """
typedef double real;
struct vec { real x, y; };
typedef struct body { real x, v; int id; struct vec at; float past[3]; char name[40]; } body;
static body pool[6];
static void kernel(int n, struct body *a)
{
    for (int i = 0; i < n; i++) {
        body *one = &a[i];
        one->x += one->v;
        a[i].past[i % 3] += a[a[i].id].x;
    }
}
static void fill(int n, body p[])
{
    for (int i = 0; i < n; i++) {
        struct vec here = {i, 2};
        p[i].x = i, p[i].v = 2 * i, p[i].id = n - 1 - i, p[i].at = here;
        for (int k = 0; k < 3; k++)
            p[i].past[k] = p[i].at.y;
    }
}
int main(void)
{
    int n = 9;
    body *p = malloc(n * sizeof *p), *q = NULL;
    q = (body *)calloc(n, sizeof(body));
    if (!p || q == NULL)
        return 1;
    fill(n, p), fill(n, q), fill(6, pool);
    body *held = p;
    p = q;
    q = held;
    kernel(n, p), kernel(6, pool);
    printf("%g %g %g\\n", p[4].past[1], q[2].x, pool[5].past[2]);
    if (p)
        free(p);
    free(q);
}
"""
VECTOR = """
#include <stdio.h>
#include <vector>
struct Body { double x, v, spare; int id; };
static void kernel(std::vector<Body> &a)
{
    for (std::size_t i = 0; i < a.size(); i++) {
        Body &one = a[i];
        one.x += one.v + i;
    }
}
static double total(const std::vector<Body> &bodies)
{
    double sum = 0;
    for (const auto &body : bodies)
        sum += body.x;
    return sum;
}
int main()
{
    std::vector<Body> p(4);
    p.resize(7);
    for (auto &b : p)
        b.v = 2;
    kernel(p);
    printf("%g\\n", total(p));
}
"""


def sample(folder, code, name="main.c", **options):
    return Sample(folder, {name: HEAD + code}, **options)


def test_pads_each_declaration_and_no_use(tmp_path):
    text = sample(tmp_path, GRID).agrees(PAD)
    assert "static double a[N][(M) + 8] = {0}, b[N][M];" not in text
    assert "kernel(double a[][(M) + 8], double (*restrict from)[(M) + 8])" in text
    assert "MAX(a[i][j - 1], from[i][j])" in text


def test_transposes_through_prototypes_and_macro_arguments(tmp_path):
    text = sample(tmp_path, GRID).agrees(TRANSPOSE)
    assert "static double a[M][N] = {0}, b[M][N];" in text
    assert "a[j][i] = MAX(a[j - 1][i], from[j][i])" in text


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (PAD, "double (*u)[columns + 8] = malloc(rows * sizeof *u);"),
        (TRANSPOSE, "double (*v)[rows] = (double (*)[rows])calloc(columns, sizeof *v);"),
    ],
)
def test_follows_heap_arrays_that_are_swapped(tmp_path, change, expected):
    assert expected in sample(tmp_path, HEAP).agrees(change)


def test_permutes_three_dimensions_across_files(tmp_path):
    files = {
        "grid.h": "enum { L = 2, N = 3, M = 4 };\nextern float a[L][N][M];\nvoid kernel(void);\n",
        "main.c": HEAD + '#include "grid.h"\nfloat a[L][N][M];\n'
        'int main(void) { kernel(); printf("%g %g", a[1][0][3], a[0][2][1]); }',
        "kernel.c": """#include "grid.h"
            void kernel(void) {
                for (int k = 0; k < L; k++) for (int i = 0; i < N; i++) for (int j = 0; j < M; j++)
                    a[k][i][j] = 100 * k + 10 * i + j;
            }""",
    }
    text = Sample(tmp_path, files).agrees(Permute((2, 0, 1)))
    assert "extern float a[M][L][N];" in text
    assert "a[j][k][i] = " in text
    assert "a[L][N + 1][M + 16]" in Sample(tmp_path, files).changed(Pad((0, 1, 16)))["main.c"]


def test_splits_structs_and_passes_only_the_members_in_use(tmp_path):
    text = sample(tmp_path, BODIES).agrees(SPLIT)
    assert "kernel(int n, real *a_x, real *a_v, int *a_id, float (*a_past)[3])" in text
    assert "const long one = i;\n        a_x[one] += a_v[one];" in text
    assert "a_past[i][i % 3] += a_x[a_id[i]];" in text
    assert "static struct vec pool_at[6];" in text
    assert "_name" not in text


def test_splits_a_vector(tmp_path):
    text = Sample(tmp_path, {"main.cpp": VECTOR}).agrees(SPLIT)
    assert "kernel(std::vector<double> &a_x, std::vector<double> &a_v)" in text
    assert "for (std::size_t body = 0; body < bodies_x.size(); ++body)" in text


NEW = """
#include <stdio.h>
const int N = 3, M = 5;
struct cell { double t; float flux[2]; };
static void add(double &to, const double &more) { to += more; }
void kernel(double (*a)[M], cell *p) {
    for (int i = 0; i < N; i++) for (int j = 0; j < M; j++)
        add(a[i][j], p[i].t + j), p[i].flux[1]++;
}
int main() {
    double (*u)[M] = new double[N][M]();
    cell *c = new cell[N]();
    kernel(u, c);
    printf("%g %g", u[2][4], c[1].flux[1]);
    delete[] u;
    delete[] c;
}
"""


@pytest.mark.parametrize(
    ("change", "array", "expected"),
    [(TRANSPOSE, "a", "new double[M][N]()"), (SPLIT, "p", "(*c_flux)[2] = new float[N][2]()")],
)
def test_follows_new_and_references(tmp_path, change, array, expected):
    assert expected in Sample(tmp_path, {"main.cpp": NEW}).agrees(change, array)


def grid_with(statement, before="", declaration="static double a[N][N];"):
    return f"""#define N 8
{declaration}
{before}
void kernel(int n) {{ for (int j = 0; j < N; j++) for (int i = 0; i < N; i++) a[i][j] += n; }}
int main(int n, char **words) {{
{statement}
}}
"""


@pytest.mark.parametrize(
    ("statement", "before", "reason"),
    [
        ("double *p = &a[0][0]; /*!*/", "", "address"),
        ("double *p = a[1]; /*!*/", "", "without all its subscripts"),
        ("double *p = (double *)a; /*!*/", "", "without all its subscripts"),
        ("n = **a; /*!*/", "", "without all its subscripts"),
        ("n = (1[a])[2]; /*!*/", "", "without all its subscripts"),
        ("double (*p)[N] = a + 1; /*!*/", "", "without all its subscripts"),
        ("void *p = a; /*!*/", "", "another type"),
        ("n = sizeof a; /*!*/", "", "sizeof"),
        ("n = sizeof a[0] / sizeof a[0][0]; /*!*/", "", "sizeof"),
        ("__typeof__(a) b; /*!*/", "", "not all written"),
        ("memset(a, 0, N * sizeof(double)); /*!*/", "", "passed whole to `memset`"),
        ("memcpy(a, words, sizeof a); /*!*/", "", "`a`"),
        ("fwrite(a, 8, N * N, stdout); /*!*/", "", "passed whole to `fwrite`"),
        ("fread(&a[0][0], 8, N * N, stdin); /*!*/", "", "address"),
        ("for (int k = 0; k < N * N; k++)\n a[0][k] = 0; /*!*/", "", "past the end"),
        ("for (int k = 0; k < n; k++)\n a[0][k] = 0; /*!*/", "", "past the end"),
        ("while (n--)\n a[0][n] = 0; /*!*/", "", "past the end"),
        ("for (int j = 0; j < N; j++)\n a[n][j + 1] = 0; /*!*/", "", "past the end"),
        ("for (int j = 0; j < N; j++)\n a[n][j - 1] = 0; /*!*/", "", "past the end"),
        ("a[n][N] = 0; /*!*/", "", "past the end"),
        ("#ifdef DEBUG\ndump(a); /*!*/\n#endif", "", "leaves out"),
        ("AT(1, 2) = 0;", "#define AT(i, j) a[i][j] /*!*/", "macro `AT`"),
        ("", "#ifdef DEBUG\n#define DUMP dump(a) /*!*/\n#endif", "macro `DUMP`"),
        ("AT(a, 1) = 0; /*!*/", "#define AT(x, i) x[i][i]", "hides the subscripts"),
        ("SHOW(a[1][2]); /*!*/", '#define SHOW(x) printf(#x " %g", x)', "macro `SHOW`"),
        ("DUMP(a); /*!*/", "#define DUMP(x)", "not in sight"),
        ("JOIN(, a)[1][2] = 0; /*!*/", "#define JOIN(x, y) x##y", "macro"),
        ("#pragma omp target map(a[0:4]) /*!*/\n;", "", "directive"),
        ('_Pragma("omp target map(a[0:4])"); /*!*/', "", "directive"),
        ("MAP;", '#define MAP _Pragma("omp target map(a[0:4])") /*!*/', "macro `MAP`"),
        ("", "double *first = a[0]; /*!*/", "without all its subscripts"),
        ("f(a); /*!*/", "void f(double x[][N]);", "source was not read"),
        ("f(a);", "void f(double [][N]); /*!*/\nvoid f(double x[][N]) {}", "unnamed"),
        ("f(a); /*!*/", "void f(double *x) {}", "another type"),
        ("f(4, a); /*!*/", "void f(int m, double x[][m]) { x[1][1] = 0; }", "sizes may be others"),
        ("f(a); f(a + 1); /*!*/", "void f(double x[][N]) {}", "whole array by name"),
        ("f(a);\nf(0); /*!*/", "void f(double x[][N]) {}", "whole array by name"),
        ("f(a);\natexit((void *)f); /*!*/", "void f(double x[][N]) {}", "through a pointer"),
        ("f(a);\n#if 0\nf(b); /*!*/\n#endif", "void f(double x[][N]) {}", "leaves out"),
        ("f(1, a); /*!*/", "void f(int m, ...) {}", "passed whole to `f`"),
        ("f(a);", "void *f(double x[][N]) {\n return x; /*!*/\n}", "without all its subscripts"),
        ("s.p = a; /*!*/", "struct { double (*p)[N]; } s;", "is stored"),
        ("f(a);", "typedef double row[N];\nvoid f(row *x) {} /*!*/", "not all written"),
        ("double (*p)[N] = a;\np++; /*!*/", "", "without all its subscripts"),
        ("double (*p)[N] = a;\np = g(); /*!*/", "void *g(void);", "not in sight"),
        ('__asm__("" : "+m"(a[0][0])); /*!*/', "", "address"),
    ],
)
def test_refuses_a_use_that_depends_on_the_layout(tmp_path, statement, before, reason):
    said, line = sample(tmp_path, grid_with(statement, before)).refusal(PAD)
    assert reason in said
    assert "/*!*/" in line or reason == "another type"


@pytest.mark.parametrize(
    ("declaration", "reason"),
    [
        ("double a[N][N] = {1, 2};", "initialiser"),
        ("double a[][N] = {{0}, {0}};", "initialiser"),
        ("volatile double a[N][N];", "volatile"),
        ("double *a[N];", "dimensions of numbers"),
        ('double a[N][N] __attribute__((section("s")));', "attributes"),
        ("#define MAKE(x) double x[N][N]\nMAKE(a);", "macro declares"),
        ("#ifdef BIG\ndouble a[99][99];\n#else\ndouble a[N][N];\n#endif", "leaves out"),
    ],
)
def test_refuses_an_unusual_declaration(tmp_path, declaration, reason):
    assert reason in sample(tmp_path, grid_with("", declaration=declaration)).refusal(PAD)[0]


@pytest.mark.parametrize(
    ("statement", "before", "reason"),
    [
        ("a[rand() % N][rand() % N] = 1;", "", "effects"),
        ("a[(int)a[1][2]][n] = 1;", "", "inside another"),
        ("f(n, a);", "void f(int m, double x[m][N]) {}", "sizes may be others"),
        ("f(a);", "#define K 8\nvoid f(double x[K][N]) {}", "sizes may be others"),
    ],
)
def test_refuses_what_only_a_permutation_would_break(tmp_path, statement, before, reason):
    found = sample(tmp_path, grid_with(statement, before))
    assert reason in found.refusal(TRANSPOSE)[0]
    assert isinstance(found.changed(PAD), dict)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("assert(w);", "columns--;", "may change"),
        ("assert(w);", "int *at = &columns;", "may change"),
        ("kernel(rows, columns, w, v)", "kernel(columns, rows, w, v)", "sizes may be others"),
        ("(size_t)rows * columns", "(rows * columns + 1)", "how many rows"),
        ("assert(w);", "w = realloc(w, 800);", "not in sight"),
        ("assert(w);", "{ int columns = 2; kernel(rows, columns, u, v); }", "may change"),
    ],
)
def test_refuses_sizes_that_are_not_proved_equal(tmp_path, old, new, reason):
    assert reason in sample(tmp_path, HEAP.replace(old, new)).refusal(PAD)[0]


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        ("p[0] = p[1];", "whole element"),
        ("fill(1, &p[2]);", "whole"),
        ("double *x = &p[0].x;", "address"),
        ("puts(p[0].name);", "address"),
        ("qsort(p, n, sizeof *p, 0);", "passed whole"),
        ("n = p->id;", "without all its subscripts"),
        ("body *b = &p[1]; b[1].x = 0;", "`p`"),
        ("body *b = &p[1]; b++; b->x = 0;", "address"),
        ("{ body *b = &p[1]; p = q; b->x = 0; }", "address"),
        ("q = malloc(rand() * sizeof *q);", "not known"),
        ("q = malloc(n * 96);", "how many elements"),
        ("body one, *r = p;", "another type"),
        ("for (int k = 0; k < 6; k++) p[1].past[k] = 0;", "past the end"),
        ("memset(p, 0, 80);", "passed whole"),
        ("memset(p, 0, sizeof p);", "`p`"),
        ("memset(p, 0, n * sizeof(double));", "passed whole"),
        ("memset(p, n++, sizeof *p);", "`p`"),
    ],
)
def test_refuses_to_split_where_a_struct_is_used_whole(tmp_path, new, reason):
    code = BODIES.replace("body *held = p;", f"{new}\n    body *held = p;")
    assert reason in sample(tmp_path, code).refusal(SPLIT)[0]


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        ('const double &r = u[0][0]; printf("%g", (&r)[7]);', "address"),
        ("auto &row = u[1]; row[0] = 1;", "without all its subscripts"),
        ("auto p = u;", "not all written"),
        ("double *p = &(u[0][0] = 1);", "address"),
        ("double *p = &(N ? u[0][0] : u[0][1]);", "address"),
        ("[=] { u[0][0] = 1; return u; }();", "`u`"),
    ],
)
def test_refuses_references_that_get_out(tmp_path, new, reason):
    code = NEW.replace("kernel(u, c);", f"kernel(u, c); {new}")
    assert reason in Sample(tmp_path, {"main.cpp": code}).refusal(PAD)[0]


def test_refuses_where_other_code_may_reach_it(tmp_path):
    files = {
        "kernel.c": "double a[4][4];\nvoid kernel(void) { a[1][2] = 1; }",
        "main.c": "void kernel(void);\nint main(void) { kernel(); }",
    }
    assert "was not read" in Sample(tmp_path, files, is_whole=False).refusal(PAD)[0]
    pasted = "#define J(x, y) x##y\nextern double a[16];\nint main(void) { return J(,a)[5]; }"
    assert "another type" in Sample(tmp_path, files | {"main.c": pasted}).refusal(PAD)[0]
    files["test.c"] = "extern double a[4][4];"
    assert "another source" in Sample(tmp_path, files, unbuilt=["test.c"]).refusal(PAD)[0]


def test_keeps_static_namesakes_apart(tmp_path):
    own = "static double a[4][4];\nstatic void fill(double x[][4]) { x[1][2] = %d; }\n"
    files = {
        "kernel.c": own % 1 + "double kernel(void) { fill(a); return a[1][2]; }",
        "main.c": HEAD + own % 2 + "double kernel(void);\n"
        'int main(void) { fill(a); printf("%g %g", kernel(), ((double *)a)[6]); }',
    }
    assert "main" not in Sample(tmp_path, files).agrees(TRANSPOSE)


def test_follows_an_external_array_that_a_static_one_shares_a_callee_with(tmp_path):
    files = {
        "kernel.c": "static double a[4][4];\nvoid fill(double x[][4]) { x[1][2] = 1; }\n"
        "void kernel(void) { fill(a); }",
        "main.c": "double a[4][4];\nvoid fill(double x[][4]);\n"
        "int main(void) { fill(a);\nreturn ((double *)a)[6]; }",
    }
    assert Sample(tmp_path, files).refusal(PAD)[1] == "return ((double *)a)[6]; }"


def test_refuses_to_move_a_size_to_where_its_name_is_taken(tmp_path):
    code = """enum { N = 3, M = 5 };
        double (*a)[M];
        void kernel(void) { enum { M = 1 }; a = malloc(N * sizeof *a); a[2][4] = 1; }"""
    assert "something else" in sample(tmp_path, code).refusal(TRANSPOSE)[0]


@pytest.mark.parametrize(("row", "change"), [("6", TRANSPOSE), ("n", PAD)])
def test_refuses_a_size_that_changes_while_a_static_pointer_keeps_its_memory(tmp_path, row, change):
    code = f"""void kernel(int n) {{
        static double (*a)[{row}];
        if (!a) a = calloc(n, sizeof *a);
        a[1][2] += n;
    }}"""
    assert "may change" in sample(tmp_path, code).refusal(change)[0]


def test_keeps_apart_two_sizes_that_happen_to_be_equal(tmp_path):
    code = """enum { N = 6, M = 6 };
        void kernel(int m, int n, double a[][m]) { a[n - 1][0] = m; }
        int main(void) {
            const int rows = N, columns = M;
            double (*u)[columns] = malloc(columns * rows * sizeof(double));
            kernel(columns, rows, u);
        }"""
    found = sample(tmp_path, code)
    assert "malloc(rows * sizeof *u)" in found.changed(PAD)["main.c"]
    assert "double a[][n]" in found.changed(TRANSPOSE)["main.c"]


@pytest.mark.parametrize(
    ("code", "old", "new", "change"),
    [
        (HEAP, "malloc(sizeof(double[", "aligned_alloc(16, sizeof(double[", PAD),
        (BODIES, "malloc(n *", "aligned_alloc(1 << 5, n *", SPLIT),
    ],
    ids=["padded", "split"],
)
def test_an_aligned_size_stays_a_multiple_of_the_alignment(tmp_path, code, old, new, change):
    assert " - 1) / " in sample(tmp_path, code.replace(old, new)).agrees(change)


def test_clears_each_member_under_a_name_of_its_own(tmp_path):
    code = """struct body { double x, xs; };
        static struct body a[4];
        static void reset(int n, struct body *p) { memset(p, 0, n * sizeof(struct body)); }
        void kernel(void) { for (int i = 0; i < 4; i++) a[i].x += 1, a[i].xs += 2; }
        int main(void) {
            int a_x = 2;
            kernel();
            memset(a, 0, sizeof a);
            kernel();
            reset(a_x, a);
            kernel();
            printf("%g %g %g %g", a[1].x, a[1].xs, a[2].x, a[2].xs);
        }"""
    text = sample(tmp_path, code).agrees(SPLIT)
    assert "memset(a_xss, 0, sizeof a_xss);" in text
    assert "memset(p_xs, 0, n * sizeof *p_xs);" in text


def test_follows_swapped_vectors(tmp_path):
    trade = "static void trade(std::vector<Body> &u, std::vector<Body> &w) { u.swap(w); }\n"
    more = "std::vector<Body> q(3); std::swap(p, q); kernel(q); trade(p, q); kernel(p);"
    code = VECTOR.replace("kernel(p);", more).replace("int main", f"{trade}int main")
    text = Sample(tmp_path, {"main.cpp": code}).agrees(SPLIT)
    assert "std::swap(p_x, q_x);" in text
    assert "u_v.swap(w_v);" in text


@pytest.mark.parametrize(
    "statement",
    [
        "struct Mass { double x; Mass(const Body &b) : x(2 * b.x) {} };"
        'for (const Mass &one : p) printf("%g", one.x);',
        "std::vector<Body> q(3); { Body &one = p[0]; p.swap(q); one.x = 1; }",
    ],
)
def test_refuses_a_reference_that_is_not_to_the_element(tmp_path, statement):
    found = Sample(tmp_path, {"main.cpp": VECTOR.replace("kernel(p);", f"kernel(p); {statement}")})
    assert statement in found.refusal(SPLIT)[1]


@pytest.mark.parametrize(
    ("storage", "name", "text", "is_in_the_way"),
    [
        ("", "vtk.c", "extern double a[4][4];", True),
        ("", "more/vtk.cuh", "extern double a[4][4];", True),
        ("", "vtk.f90", "real(8), bind(c) :: A(4, 4)", True),
        ("", "other.c", "double a[9];\nint main(void) { return a[1]; }", False),
        ("", "util.c", "/* a helper */ int A;", False),
        ("", ".old/vtk.c", "extern double a[4][4];", False),
        ("static", "vtk.c", "extern double a[4][4];", False),
        ("static", "test.c", '#include "main.c"\nint main(void) { return a[0][1]; }', True),
    ],
)
def test_looks_at_the_files_that_another_build_may_link(
    tmp_path, storage, name, text, is_in_the_way
):
    code = f"{storage} double a[4][4];\nvoid kernel(void) {{ a[1][2] = 1; }}\nint main(void) {{}}"
    (tmp_path / name).parent.mkdir(exist_ok=True)
    found = Sample(tmp_path, {"main.c": code, name: text}, unbuilt=[name])
    if is_in_the_way:
        assert "another source" in found.refusal(PAD)[0]
    else:
        assert "a[4][4 + 8]" in found.changed(PAD)["main.c"]


def test_refuses_a_struct_that_another_build_defines_otherwise(tmp_path):
    code = """#ifdef SINGLE
        typedef struct { float x; } body;
        #else
        typedef struct { double x; } body;
        #endif
        void kernel(void) { static body a[4]; a[1].x = 0.1; }"""
    assert "float x" in sample(tmp_path, code).refusal(SPLIT)[1]
