"""A region as one C file, whose function `launch` takes a tuple from Python and returns one.

It takes the thread count, NumPy's table of functions, and the objects that `inputs` names. It
returns the floating-point flags and the region's `made` values, or an int that says why not.
"""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hotloop.frontends.python.program import (
    LARGEST_SYMBOL,
    ONE,
    ZERO,
    Allocate,
    Apply,
    Storage,
    axis_key,
    index_text,
    moved,
    read_by,
    walk_steps,
    written_by,
)
from hotloop.frontends.python.regions import Region, kept_storages
from hotloop.frontends.python.values import Scalar, View
from hotloop.ir.index import Index
from hotloop.runtime.c_elements import Formulas, borrowed_name, c_type, offset, stride
from hotloop.runtime.c_nests import block
from hotloop.runtime.c_steps import (
    Functions,
    Work,
    borrowed_calls,
    check_lines,
    dense_strides,
    orders_floats,
    own_names,
)

_FIRST_INPUT = 2


class KernelSource(NamedTuple):
    text: str
    inputs: list[str]
    """Expressions of the region's prologue."""


def kernel_source(region: Region) -> KernelSource:
    return _Kernel(region).source()


@cache
def _header() -> str:
    sizes = f"#define HL_HEAD {object.__basicsize__}\n#define HL_LARGEST {LARGEST_SYMBOL}\n"
    return sizes + Path(__file__).with_name("kernel.h").read_text()


class _Kernel:
    def __init__(self, region: Region) -> None:
        self._region = region
        self._prologue = region.prologue
        self._functions = Functions()
        self._inputs: list[str] = []
        self._kept = [s for s in kept_storages(region.made) if not s.is_input]
        allocated = [s.storage for s in walk_steps(region.steps) if isinstance(s, Allocate)]
        used = {*read_by(region.steps), *written_by(region.steps), *allocated, *self._kept}
        self._own = sorted((s for s in used if not s.is_input), key=lambda s: s.name)

    def source(self) -> KernelSource:
        steps, functions = self._region.steps, self._functions
        for storage in (*self._prologue.arrays, *self._prologue.scalars, *self._own):
            functions.declare_storage(storage)
        extents = [key for s in self._prologue.arrays for n in s.shape for key in n.keys]
        for name in (*extents, *self._prologue.integers, *own_names(steps)):
            functions.declare(name)
        for name in ("threads", "first", "last"):
            functions.declare(name)
        for call in borrowed_calls(steps):
            functions.declare(borrowed_name(call), "hl_borrowed")
        check = functions.add("check", "int", [*check_lines(steps), "return 1;"], own_names(steps))
        rest = [f"if (!{check}) return PyLong_FromLong(HL_OUT_OF_RANGE);", *self._run()]
        body = [*self._read_inputs(set(re.findall(r"\w+", "\n".join(rest)))), *rest]
        launch = block("hl_object *launch(hl_object *inputs)", body)
        return KernelSource("\n".join([_header(), *functions.lines, *launch, ""]), self._inputs)

    def _take(self, text: str) -> str:
        self._inputs.append(text)
        return f"PyTuple_GetItem(inputs, {_FIRST_INPUT + len(self._inputs) - 1})"

    def _read_inputs(self, mentioned: set[str]) -> list[str]:
        lines = [
            "long threads;",
            "hl_read_integer(PyTuple_GetItem(inputs, 0), &threads);",
            "if (!threads) threads = omp_get_max_threads();",
            "void **api = PyCapsule_GetPointer(PyTuple_GetItem(inputs, 1), NULL);",
        ]
        for storage, variable in self._prologue.arrays.items():
            lines += _read_array(storage, self._take(variable))
        for storage, host in self._prologue.scalars.items():
            kind, item = c_type(storage.dtype), self._take(host.variable)
            is_bool = storage.dtype.kind == "b"
            value = f"PyObject_IsTrue({item})" if is_bool else f"HL_VALUE({kind}, {item})"
            lines.append(f"const {kind} {storage.name} = {value};")
        for name in filter(mentioned.__contains__, self._prologue.integers):
            read = f"hl_read_integer({self._take(name)}, &{name})"
            lines += [f"long {name};", _unless(read, "HL_OUT_OF_RANGE")]
        for call in borrowed_calls(self._region.steps):
            lines += self._read_loop(call)
        return lines + self._overlap_tests()

    def _read_loop(self, call: Apply) -> list[str]:
        ufunc = getattr(np._core.umath, call.function)  # type: ignore[attr-defined]
        types = "".join(operand.dtype.char for operand in call.operands)
        number, name = ufunc.types.index(f"{types}->{call.dtype.char}"), borrowed_name(call)
        owner = f"{name}_ufunc"
        data = f"{owner}->data ? {owner}->data[{number}] : NULL"
        return [
            f"const hl_ufunc *{owner} = {self._take(self._prologue.constant(ufunc).variable)};",
            f"const hl_borrowed {name} = {{{owner}->loops[{number}], {data}}};",
            _unless(f"{name}.loop", "HL_OUT_OF_RANGE"),
        ]

    def _overlap_tests(self) -> list[str]:
        arrays, written = list(self._prologue.arrays), set(written_by(self._region.steps))
        tests = []
        for number, one in enumerate(arrays):
            this = f"{one.name}_array, {one.dtype.itemsize}"
            if one in written:
                tests.append(f"hl_is_writable({this}, {one.shape.count(ONE)}, {one.name}_order)")
            tests += [
                f"hl_are_apart({this}, {other.name}_array, {other.dtype.itemsize})"
                for other in arrays[:number]
                if written & {one, other}
            ]
        return [_unless(test, "HL_OVERLAP") for test in tests]

    def _run(self) -> list[str]:
        arrays = [storage for storage in self._kept if storage.shape]
        scalars = [storage for storage in self._kept if not storage.shape]
        lines = [f"hl_array *{storage.name}_array = NULL;" for storage in arrays]
        lines += ["hl_object *results = NULL;", *(_declaration(s) for s in self._kept)]
        for storage in arrays:
            lines += _new_array(storage)
        lines += [
            "void *python = PyEval_SaveThread();",
            f"const int raised = {self._work_function(scalars)};",
            "PyEval_RestoreThread(python);",
            f"results = raised < 0 ? PyErr_NoMemory() : PyTuple_New({len(self._region.made) + 1});",
            "HL_GIVE(0, PyLong_FromLong(raised))",
        ]
        for number, part in enumerate(self._region.made, 1):
            lines += _give(number, part)
        releases = [f"Py_DecRef({storage.name}_array);" for storage in arrays]
        return [*lines, "done:", *releases, "return results;"]

    def _work_function(self, scalars: list[Storage]) -> str:
        """It returns the flags that were raised, or -1 if memory ran out."""
        steps = self._region.steps
        local = [
            storage for storage in self._own if storage not in self._kept or storage in scalars
        ]
        declarations = [_declaration(storage) for storage in local]
        frees = [f"free({storage.name});" for storage in local if storage.shape]
        body = [
            *declarations,
            "int raised = 0;",
            "hl_take_flags();",
            *Work(self._functions, self._kept).lines(steps),
            *(f"*{storage.name}_result = {storage.name};" for storage in scalars),
            f"return (raised | hl_take_flags()){' & ~HL_INVALID' * orders_floats(steps)};",
            "no_memory:",
            *frees,
            "return -1;",
        ]
        for storage in scalars:
            self._functions.declare(f"{storage.name}_result", f"{c_type(storage.dtype)} *")
        own = {"first", "last", *own_names(steps), *re.findall(r"\w+", " ".join(declarations))}
        call = self._functions.add("work", "int", body, own)
        return re.sub(r"(\w+)_result", r"&\1", call)


def _unless(test: str, reason: str) -> str:
    return f"if (!{test}) return PyLong_FromLong({reason});"


def _longs(items: list[str]) -> str:
    return f"((long[]){{{', '.join(items)}}})"


def _variable_strides(storage: Storage) -> dict[int, str]:
    names = (stride(storage, number) for number in range(len(storage.shape)))
    return {number: name for number, name in enumerate(names) if name.isidentifier()}


def _declaration(storage: Storage) -> str:
    first = f"{c_type(storage.dtype)} {'*' if storage.shape else ''}{storage.name} = 0;"
    return first + "".join(f" long {name};" for name in _variable_strides(storage).values())


def _read_array(storage: Storage, item: str) -> list[str]:
    name, size, kind = storage.name, storage.dtype.itemsize, c_type(storage.dtype)
    layout = f"{len(storage.shape)}, {storage.shape.count(ONE)}, {name}_order"
    types = f"'{storage.dtype.char}', {size}"
    fits = f"hl_fits(api, {name}_array, {types}, {layout}, {storage.has_unit_stride:d})"
    extents = {n: extent for n, extent in enumerate(storage.shape) if extent != ONE}
    return [
        f"hl_array *{name}_array = {item};",
        f"static const int {name}_order[] = {{{', '.join(map(str, storage.order))}}};",
        _unless(fits, "HL_OTHER_TYPES"),
        f"{kind} *{name} = ({kind} *){name}_array->data;",
        *(f"const long {index_text(e)} = {name}_array->shape[{n}];" for n, e in extents.items()),
        *(
            f"const long {step} = {name}_array->strides[{n}] / {size};"
            for n, step in _variable_strides(storage).items()
        ),
    ]


def _new_array(storage: Storage) -> list[str]:
    name, size, rank = storage.name, storage.dtype.itemsize, len(storage.shape)
    shape = _longs([index_text(extent) for extent in storage.shape])
    steps = [stride(storage, number) for number in range(rank)]
    strides = _longs([f"{size} * {'1' if step == '0' else step}" for step in steps])
    layout = "NULL" if storage.order == tuple(range(rank)) else strides
    new = f"hl_new(api, {storage.dtype.num}, {rank}, {shape}, {layout})"
    return [
        *dense_strides(storage),
        f"if (!({name}_array = {new})) goto done;",
        f"{name} = ({c_type(storage.dtype)} *){name}_array->data;",
    ]


def _give(number: int, part: View | Scalar) -> list[str]:
    if isinstance(part, Scalar):
        formulas = Formulas()
        scalar = f"hl_scalar(api, {part.element.dtype.num}, &{formulas.name(part.element)})"
        return block("", [*formulas.lines, f"HL_GIVE({number}, {scalar})"])
    storage, rank = part.load.storage, len(part.shape)
    if part.is_whole:
        return [f"HL_GIVE({number}, hl_whole({storage.name}_array))"]
    start = f"{storage.name} + {offset(storage, moved(part.load, [ZERO] * rank).subscripts)}"
    steps = ([Index.of(i.factor(axis_key(n))) for i in part.load.subscripts] for n in range(rank))
    strides = _longs([f"{storage.dtype.itemsize} * ({offset(storage, step)})" for step in steps])
    shape = _longs([index_text(extent) for extent in part.shape])
    view = f"hl_view(api, {storage.name}_array, {start}, {rank}, {shape}, {strides})"
    return [f"HL_GIVE({number}, {view})"]
