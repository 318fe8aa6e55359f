"""Each case ends in a call of one kernel. A slow test shows that the aliasing ones do alias."""

import subprocess

import pytest

from hotloop.frontends.c.origins import instances
from origin_programs import Analysed

HEAD = """
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define NEW ((double *)calloc(8, sizeof(double)))
static int overlaps;
static void kernel(double *x, double *y) { y[0] += x[0]; overlaps |= x == y; }
typedef struct { int n; double *p, *q; } Pair;
"""


def program(case):
    before, _, body = case.rpartition("@")
    return f"{HEAD}{before}\nint main(int argc, char **argv) {{ {body}; return !overlaps; }}\n"


ALIASING = {
    "swap in the time loop": """double *a = NEW, *b = NEW, *first = a;
        for (int t = 0; t < 2; t++) { kernel(first, b); double *s = a; a = b; b = s; }""",
    "one block carved": "double *a = NEW; kernel(a + 2, &a[1] + 1)",
    "struct copy": "Pair s = {1, NEW, NEW}, t; t = s; kernel(s.q, t.q)",
    "struct by value": """static Pair flip(Pair s) { return (Pair){.q = s.p, .p = s.q}; }
        @ Pair s = {1, NEW, NEW}; kernel(flip(s).q, s.p)""",
    "memcpy of a struct": "Pair s = {1, NEW, NEW}, t; memcpy(&t, &s, sizeof s); kernel(s.p, t.p)",
    "memcpy between fields": """Pair s = {1, NEW, NEW}, t;
        memcpy(&t.p, &s.p, 2 * sizeof s.p); kernel(s.q, t.q)""",
    "memcpy through void": """static void put(void *d, void *s, size_t n) { memcpy(d, s, n); }
        @ double *a = NEW, *b = NEW; put(&b, &a, sizeof a); kernel(a, b)""",
    "copy by bytes": """double *a = NEW, *b = NEW;
        for (size_t i = 0; i < sizeof a; i++) ((char *)&b)[i] = ((char *)&a)[i]; kernel(a, b)""",
    "memcpy through an integer": """double *a = NEW, *b; long bits;
        memcpy(&bits, &a, sizeof a); long c = bits; memcpy(&b, &c, sizeof b); kernel(a, b)""",
    "integer": "double *a = NEW; uintptr_t u = (uintptr_t)a ^ 5; kernel(a, (double *)(u ^ 5))",
    "union": """union { double *p; uintptr_t u; } v, w; double *a = NEW;
        v.p = a; w.u = v.u; kernel(a, w.p)""",
    "union of pointers": "union { double *p, *q; } v = {NEW}; v.q = v.p; kernel(v.p, v.q)",
    "anonymous union": """struct { int n; union { struct { double *p, *q; }; double *all[2]; }; } s;
        double *a = NEW; s.all[1] = a; s.p = NEW; kernel(a, s.q)""",
    "stepping between fields": "Pair s = {1, NEW, NEW}; double *a = NEW; (&s.p)[1] = a;"
    "kernel(a, s.q)",
    "offsetof": """Pair s = {1, NEW, NEW}; double *a = NEW;
        *(double **)((char *)&s + offsetof(Pair, q)) = a; kernel(a, s.q)""",
    "container_of": """struct outer { double *p; Pair in; } o = {NEW}; Pair *in = &o.in;
        kernel(o.p, ((struct outer *)((char *)in - offsetof(struct outer, in)))->p)""",
    "first member as base": """struct d { Pair base; int k; } *o = malloc(sizeof *o);
        double *a = NEW; o->base.p = NEW; ((Pair *)o)->p = a; kernel(a, o->base.p)""",
    "two structs alike": """struct t { int n; double *u, *v; }; Pair s = {1, NEW, NEW};
        kernel(s.q, ((struct t *)&s)->v)""",
    "callback": """static double *kept; static void keep(double *p) { kept = p; }
        static void each(void (*f)(double *), double *p) { (*f)(p); }
        @ double *a = NEW; kept = NEW; each(keep, a); kernel(a, kept)""",
    "table of functions": """static double g[8]; static double *get(void) { return g; }
        static struct { double *(*f)(void); } table[] = {{get}}; @ kernel(g, table[0].f())""",
    "qsort's comparator": """static double *seen;
        static int by(const void *a, const void *b) { seen = ((Pair *)a)->p; return 0; }
        @ double *a = NEW; Pair v[2] = {{1, a}, {2, a}}; seen = NEW;
        qsort(v, 2, sizeof *v, by); kernel(a, seen)""",
    "varargs": """static double *pick(int n, ...) { va_list l; va_start(l, n);
        double *p = va_arg(l, double *); va_end(l); return p; }
        @ double *a = NEW; kernel(a, pick(1, a))""",
    "assembly": 'double *a = NEW, *b = NEW; __asm__("" : "=r"(b) : "0"(a)); kernel(a, b)',
    "realloc keeps contents": """double **t = malloc(8), *a = NEW; t[0] = a;
        double **u = realloc(t, 800); u[1] = NEW; kernel(a, u[0])""",
    "static in a wrapper": """static double *get(void) { static double *p; if (!p) p = NEW;
        return p; } @ kernel(get(), get())""",
    "pool": """static char pool[999]; static void *take(int at) { return pool + at; }
        @ kernel(take(0), take(0))""",
    "global's initializer": "static double g[8], *h = g + 1, **k = &h; @ kernel(&g[1], *k)",
    "recursion": """static double *down(int n, double *a, double *b) {
        return n ? down(n - 1, b, a) : a; } @ double *a = NEW; kernel(a, down(3, NEW, a))""",
    "array parameters": """static void f(double a[], double b[8]) { __typeof__(a) t = a; a = b;
        b = t; kernel(t, b + 0); } @ f(NEW, NEW)""",
    "rows": """static void f(int n, double m[][n], double *r) { kernel(m[1], r); }
        @ double m[2][4]; f(4, m, &m[1][0])""",
    "missing braces": "double *a = NEW; Pair v[2] = {1, NEW, NEW, 2, NEW, a}; kernel(a, v[1].q)",
    "designators": """double *a = NEW;
        struct { Pair s; double *t[3]; } o = {.s.q = a, .t = {[2] = a}}; kernel(o.s.q, o.t[2])""",
    "after a designator": "double *a = NEW; Pair s = {.p = NEW, a}; kernel(a, s.q)",
    "statement expression": "double *a = NEW; kernel(a, ({ double *t = a; t; }))",
    "short conditional": "double *a = NEW; kernel(a, a ?: NEW)",
    "comma and assignment": "double *a = NEW, *b; kernel(a, (argc++, b = argc ? a : NEW))",
    "generic selection": "double *a = NEW; kernel(a, _Generic(1, int: a, default: NEW))",
    "atomics": """double *a = NEW, *_Atomic b = NEW, *c = NEW; b = a;
        __atomic_store_n(&c, b, __ATOMIC_SEQ_CST); kernel(a, c)""",
    "printed and scanned": """double *a = NEW; void *b; char s[40]; sprintf(s, "%p", (void *)a);
        sscanf(s, "%p", &b); kernel(a, b)""",
    "written and read": """double *a = NEW, *b = NEW; FILE *f = tmpfile(); fwrite(&a, 8, 1, f);
        rewind(f); if (fread(&b, 8, 1, f)) kernel(a, b)""",
    "end of a number": """double *a = NEW; char *end; strtod((char *)a, &end);
        kernel(a, (double *)end)""",
    "returned by the library": "double *a = NEW; kernel(a, memchr(a, 0, 8))",
    "kept by the library": """#include <pthread.h>
        static void *run(void *p) { return p; }
        @ pthread_t t; double *a = NEW; void *b; pthread_create(&t, 0, run, a);
        pthread_join(t, &b); kernel(a, b)""",
    "before main": """static double *a, *b;
        __attribute__((constructor)) static void early(void) { a = b = NEW; } @ kernel(a, b)""",
    "without a prototype": """static double *same(p) double *p; { return p; }
        @ double *a = NEW; kernel(a, same(a))""",
}

APART = {
    "two allocations": "kernel(malloc(8), aligned_alloc(64, 64))",
    "fields": "Pair *s = malloc(sizeof *s); s->p = NEW; s->q = NEW; kernel(s->p, s->q)",
    "struct copy": "Pair s = {1, NEW, NEW}, t = s, u; memcpy(&u, &t, sizeof t); kernel(u.p, s.q)",
    "zeroed struct": "Pair s = {0}; memset(&s, 0, sizeof s); s.p = NEW; s.q = NEW;kernel(s.p, s.q)",
    "wrappers": """static void *xmalloc(size_t n) { void *p = malloc(n);
        if (!p) { fprintf(stderr, "no %zu", n); exit(1); } return p; }
        static double *vector(int n) { return xmalloc(n * 8); } @ kernel(vector(1), vector(1))""",
    "out-parameter": """static void get(double **p) { posix_memalign((void **)p, 64, 64); }
        @ double *a, *b; get(&a); get(&b); kernel(a, b)""",
    "builder": """static double **matrix(int n) { double **m = malloc(n * sizeof *m);
        for (int i = 0; i < n; i++) m[i] = NEW; return m; }
        @ double **a = matrix(2), **b = matrix(2); kernel(a[1], b[0])""",
    "builder by value": """static Pair make(void) { Pair s; s.p = NEW; s.q = NEW; return s; }
        @ Pair a = make(), b = make(); kernel(a.p, b.p)""",
    "input and output": """struct { char name[9]; int n; double *p, *q; } s = {"", 0, NEW, NEW};
        strcpy(s.name, argv[0]); scanf("%d", &s.n); fread(s.p, 8, 1, stdin); printf("%s", s.name);
        memcpy(s.q, s.p, 8 * argc); kernel(s.p, s.q); free(s.p)""",
    "one of them escapes": """double *library(double *);
        @ double *a = NEW, *b = NEW; kernel(library(a), b)""",
    "both escape": "void library(double *); @ double *a = NEW, b[8]; library(a); library(b);"
    "kernel(a, b)",
    "MPI's buffers": """typedef struct request *MPI_Request;
        int MPI_Irecv(void *, int, MPI_Request *);
        @ struct { MPI_Request r[2]; double *p, *q; } s; s.p = NEW; s.q = NEW;
        MPI_Irecv(s.p, 8, &s.r[0]); MPI_Irecv(s.q, 8, &s.r[1]); kernel(s.p, s.q)""",
    "sorted": """static int by(const void *a, const void *b) {
        return ((const Pair *)a)->n - ((const Pair *)b)->n; }
        @ Pair v[2] = {{1, NEW, NEW}, {2, NEW, NEW}}; qsort(v, 2, sizeof *v, by);
        kernel(v[0].p, v[1].q)""",
    "function pointer": "void (*f)(double *, double *) = kernel; f(NEW, NEW)",
    "left out by #if": "double *a = NEW, *b = NEW;\n#ifdef SAME\nb = a;\n#endif\nkernel(a, b)",
    "list": """struct node { struct node *next; double *p, *q; } *head = NULL;
        for (int i = 0; i < 3; i++) { struct node *n = malloc(sizeof *n);
        *n = (struct node){head, NEW, NEW}; head = n; } kernel(head->next->p, head->q)""",
}


@pytest.mark.parametrize("name", ALIASING)
def test_pointers_that_alias_meet(tmp_path, name):
    assert Analysed(tmp_path, {"a.c": program(ALIASING[name])}).meet("x[0]", "y[0]")


@pytest.mark.slow
@pytest.mark.parametrize("name", ALIASING)
def test_the_aliasing_cases_do_alias(tmp_path, name):
    (tmp_path / "a.c").write_text(program(ALIASING[name]))
    subprocess.run(["gcc", "-w", "-pthread", "a.c"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"], check=False).returncode == 0


@pytest.mark.parametrize("name", APART)
def test_separate_pointers_stay_apart(tmp_path, name):
    assert not Analysed(tmp_path, {"a.c": program(APART[name])}).meet("x[0]", "y[0]")


SPARSE = {
    "csr.h": """typedef struct { int rows, *start, *column; double *value; } Csr;
        Csr *build(int n); double *vector(int n); void product(const Csr *, double *, double *);""",
    "build.c": """#include <stdlib.h>
        #include "csr.h"
        static void *get(int n) { return calloc(n, 8); }
        double *vector(int n) { return get(n); }
        Csr *build(int n) { Csr *a = get(9); a->rows = n; a->start = get(n + 1);
            a->column = get(n); a->value = get(n); return a; }""",
    "product.c": """#include "csr.h"
        #define AT(v, k) (v[(k) + 0 * i])
        #define X(k) x[(k) + 0 * i]
        #define Y(k) y[(k) + 0 * i]
        void product(const Csr *a, double *x, double *y) {
            for (int i = 0; i < a->rows; i++)
                for (int j = a->start[i]; j < a->start[i + 1]; j++)
                    y[i] += a->value[j] * x[a->column[j]], Y(i) += X(j) * AT(x, j); }""",
    "main.c": """#include "csr.h"
        int main(void) { product(build(9), vector(9), vector(9)); }""",
}


def test_a_sparse_product_across_files(tmp_path):
    analysed = Analysed(tmp_path, SPARSE)
    for other in ("x[a->column[j]]", "a->value[j]", "a->column[j]", "a->rows", "a->start[i]"):
        assert not analysed.meet("y[i]", other)
    assert analysed.of("Y(i)") == analysed.of("y[i]")
    assert analysed.of("X(j)") == analysed.of("x[a->column[j]]")


def test_unseen_code_may_call_what_is_visible(tmp_path):
    assert Analysed(tmp_path, SPARSE, is_whole=False).meet("y[i]", "x[a->column[j]]")


def test_a_library_without_main_is_not_whole(tmp_path):
    files = {name: text for name, text in SPARSE.items() if name != "main.c"}
    assert Analysed(tmp_path, files).meet("y[i]", "a->value[j]")


def test_unseen_code_may_change_visible_globals_only(tmp_path):
    case = "double *g; static double *h; @ double *a = NEW; g = NEW; h = NEW; kernel(a, h);"
    analysed = Analysed(tmp_path, {"a.c": program(f"{case} g[1] = argv[0][1]")}, is_whole=False)
    assert not analysed.meet("x[0]", "y[0]")
    assert analysed.meet("g[1]", "argv[0][1]")


def test_a_file_with_an_error_counts_as_unseen(tmp_path):
    broken = '#include "csr.h"\nvoid f(Csr *a) { mystery_t v = 0; product(a, v, v); a->rows++; }'
    analysed = Analysed(tmp_path, {"broken.c": broken, **SPARSE}, may_have_errors=True)
    assert analysed.meet("y[i]", "x[a->column[j]]")
    assert analysed.of("a->rows", "f") is None


def test_a_function_in_a_header_answers_for_all_its_copies(tmp_path):
    files = {
        "k.h": "static inline void k(double *x, double *y) { y[0] += x[0]; }",
        "a.c": '#include "k.h"\nvoid f(void); int main(void) { double a[1], b[1]; k(a, b); f(); }',
        "b.c": '#include "k.h"\nvoid f(void) { double c[1]; k(c, c); }',
    }
    assert Analysed(tmp_path, files).meet("x[0]", "y[0]")


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ('double g[8]; extern double h[8] __attribute__((alias("g"))); @ kernel(g, h)', "alias"),
        ("void f(double **); @ __attribute__((cleanup(f))) double *a = NEW; kernel(a, a)", "clean"),
        ('double *far; @ __asm__("movq $0, far(%rip)"); kernel(far, NEW)', "assembly"),
    ],
)
def test_what_has_no_bounds_gives_no_answers(tmp_path, case, reason):
    analysed = Analysed(tmp_path, {"a.c": program(case)})
    assert analysed.of("y[0]") is None
    assert reason in analysed.origins.obstacle


@pytest.mark.parametrize(("call", "meets"), [("", False), ("MPI_Op_create(add);", True)])
def test_an_operation_of_the_users_is_given_the_buffers(tmp_path, call, meets):
    case = f"""void MPI_Op_create(void (*)(double *)), MPI_Allreduce(void *, void *); double g[8];
        void add(double *p) {{ kernel(p, g); }} @ {call} add(NEW); MPI_Allreduce(g, NEW)"""
    assert Analysed(tmp_path, {"a.c": program(case)}).meet("x[0]", "y[0]") is meets


def test_past_the_limit_there_are_no_answers(tmp_path, monkeypatch):
    monkeypatch.setattr(instances, "MAX_CONSTRAINTS", 20)
    analysed = Analysed(tmp_path, SPARSE)
    assert analysed.of("y[i]") is None
    assert "too large" in analysed.origins.obstacle


def test_a_function_that_never_runs_has_no_answers(tmp_path):
    assert Analysed(tmp_path, {"a.c": program("")}).of("y[0]") is None


@pytest.mark.slow
def test_a_long_sum_and_a_deep_tree_of_calls(tmp_path):
    calls = "".join(f"double *f{n + 1}(void) {{ return g ? f{n}() : f{n}(); }}" for n in range(40))
    case = f"int g; double *f0(void) {{ return NEW; }} {calls} @ g = {'g + ' * 1500}g;"
    analysed = Analysed(tmp_path, {"a.c": program(case + "kernel(f40(), NEW)")})
    first, second = (analysed.of(text, "kernel") for text in ("x[0]", "y[0]"))
    assert first.isdisjoint(second)
