"""Rewrites programs: by the recipes of `optimize`, and by single rewrites in any order."""

import re
import traceback
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from c_reading import parsed
from fortran_rewriting import GFORTRAN, HOST
from generated.programs import C_HEAD, Program
from hotloop.analysis.limits import within_limit
from hotloop.analysis.model import build_model
from hotloop.analysis.scope import Scope
from hotloop.emit.loops.scan import make_loops
from hotloop.emit.printers import printer_for
from hotloop.frontends.fortran import FortranReader
from hotloop.ir.dialect import Language
from hotloop.ir.replacement import FALLBACK, Change
from hotloop.ir.schedule import Leaf, Sweep, nested, perfect_chain
from hotloop.ir.source import Refusal
from hotloop.measure.sites import Site, Variant
from hotloop.measure.splicing import on_threads
from hotloop.schedule.candidates import Proposer
from hotloop.schedule.recipe import Tail, first_recipes, neighbours
from hotloop.toolchain.compilation import Compilation
from hotloop.transforms.concurrent import parallelize, vectorize
from hotloop.transforms.distribute import distribute
from hotloop.transforms.fuse import fuse
from hotloop.transforms.interchange import interchange
from hotloop.transforms.skew import as_perfect_nest, permutable_band, skew
from hotloop.transforms.tile import tile
from hotloop.transforms.unroll_and_jam import unroll_and_jam
from hotloop.transforms.wavefront import wavefront

THREADS = 3


@dataclass(frozen=True)
class Version:
    program: Program
    text: str
    """The whole function, after the definitions that it needs."""
    origin: str = ""
    sizes: tuple[int, ...] = ()
    """Of its tiles, strips and blocks."""
    rewrites: tuple[str, ...] = ()

    @property
    def has_threads(self):
        return "omp parallel" in self.text


@dataclass(frozen=True)
class Finding:
    version: Version
    message: str

    def __str__(self):
        version = self.version
        return f"Seed {version.program.seed}, {version.origin}\n{self.message}\n{version.text}"


def rewritten(folder: Path, programs, count):
    """Yields up to `count` versions of each program, or a finding where hotloop itself fails."""
    texts = "\n".join(program.text() for program in programs)
    if programs[0].suffix == ".c":
        reader = parsed(folder, C_HEAD + texts, ["-O2", "-fopenmp"])
        functions = reader.functions
    else:
        (folder / "a.f90").write_text(texts)
        flags = ("-O2", "-fopenmp")
        reader = FortranReader(
            folder, [Compilation(Path("a.f90"), folder, Language.FORTRAN, GFORTRAN, flags)]
        )
        functions = reader.functions_in(Path("a.f90"))
    for program, function in zip(programs, functions, strict=True):
        try:
            yield from _Rewriter(program, function).versions(reader, count)
        except Exception:
            yield Finding(Version(program, program.text()), traceback.format_exc())


class _Rewriter:
    def __init__(self, program, function):
        self._program, self._function = program, function
        self._random = Random(f"versions {program.seed}")

    def versions(self, reader, count):
        self._model = self._first_model(reader)
        if self._model is None:
            return
        proposer, random = Proposer(self._model), self._random
        if random.random() < 0.25 and (version := self._by_single_rewrites()):
            count -= 1
            yield version
        for recipe in self._recipes():
            if count and (made := proposer.make(recipe)):
                if made.code and recipe.threads and random.random() < 0.1:
                    made = proposer.only_with_threads(made)
                count -= 1
                sizes = (*recipe.sizes, *recipe.band_tiles, *(recipe.tail or ()), recipe.straight)
                rewrites = sorted({str(step.id) for step in made.steps})
                if recipe.shape == "block":
                    rewrites.append("register block" + " with tables" * recipe.tabulate)
                yield self._version(made.replacement, repr(recipe), sizes, tuple(rewrites))

    def _first_model(self, reader):
        """Mostly of all the loops. Else of one inside, whose outer counters are then symbols."""
        loops = self._function.loops
        inner = [[one] for one in loops[0].inner if one.inner]
        choices = [list(loops), *([one] for one in loops if loops[1:]), *inner]
        if self._random.random() < 0.15:
            self._random.shuffle(choices)
        for choice in choices:
            nest = reader.read(self._function, choice)
            model = nest if isinstance(nest, Refusal) else build_model(nest)
            if not isinstance(model, Refusal):
                return model
        return None

    def _recipes(self):
        """Shuffled so that the elaborate ones tend to come first."""
        random, recipes = self._random, []
        wide = replace(HOST, vector_bytes=64, vector_registers=32)
        host = random.choice([HOST, wide, replace(HOST, vector_bytes=16)])
        for recipe in first_recipes(self._model, host, True, random.random() < 0.15):
            if random.random() < 0.25:
                recipe = random.choice(list(neighbours(recipe)))
            if random.random() < 0.08 and recipe.shape != "block":
                recipe = self._on_copies(recipe)
            recipes.append(self._shrunk(recipe) if random.random() < 0.8 else recipe)

        def plainness(recipe):
            weight = 1 + 2 * bool(recipe.band_tiles or recipe.tail)
            weight += (recipe.shape == "block") * (15 if recipe.tabulate else 5)
            weight += 10 * recipe.privatize
            return random.expovariate(weight * (1 + recipe.threads))

        return sorted(recipes, key=plainness)

    def _shrunk(self, recipe):
        random = self._random

        def small(sizes):
            return tuple(random.randint(2, 5) for _ in sizes)

        sizes = small(recipe.sizes)
        if recipe.shape == "block":
            rows, columns = random.randint(2, 3), random.randint(2, 4)
            sizes = (rows, columns, rows * columns * random.randint(1, 2), *sizes[3:])
        return replace(
            recipe,
            sizes=sizes,
            band_tiles=small(recipe.band_tiles),
            tail=recipe.tail and random.choice([Tail(1, 4), Tail(2, 12), Tail(3, 40)]),
            straight=recipe.straight and random.randint(2, 5),
        )

    def _on_copies(self, recipe):
        """`optimize` asks the cache model, which would see no use in them at these sizes."""
        if recipe.shape == "tile":
            return replace(recipe, pack=True)
        arrays = [one.variable for one in self._model.footprints if len(one.variable.axes) > 1]
        copies = tuple(
            (one.key, tuple(self._random.sample(range(len(one.axes)), len(one.axes))))
            for one in self._random.sample(arrays, min(2, len(arrays)))
        )
        return replace(recipe, copies=copies)

    def _by_single_rewrites(self):
        model, random = self._model, self._random
        names = random.choices(list(REWRITES), k=random.randint(2, 6))
        names.sort(key=lambda name: name in _LAST and 1 + _LAST.index(name))
        steps = [
            (name, random.choices(range(3), k=random.randint(1, 3)), random.randint(2, 5))
            for name in names
        ]

        agreed = set()

        def follow():
            order = model.order
            for name, path, size in steps:
                before, order = order, _rewritten_at(Scope.of(model), order, path, name, size)
                agreed.update([f"single {name}"] * (order != before))
            return order

        order = within_limit(follow, 0)
        if isinstance(order, Refusal) or order == model.order:
            return None
        code = make_loops(model, order, False)
        if isinstance(code, Refusal):
            return None
        printed = printer_for(model.nest).print_nest(model, code, "test")
        if isinstance(printed, Refusal):
            return None
        return self._version(printed, repr(steps), rewrites=tuple(sorted(agreed)))

    def _version(self, replacement, origin, sizes=(), rewrites=()):
        nest, function = self._model.nest, self._function
        # The sizes here are too small to be worth threads, but must meet them all the same.
        site = Site(nest.file, nest.span, 0, (), "", (), (), nest.dialect)
        forced = replace(
            replacement, text=on_threads(site, Variant(replacement.text), THREADS).code
        )
        change = Change(nest, forced, function.preamble_at)
        data = nest.file.edited(printer_for(nest).file_edits([change]))
        after = len(nest.file.data) - function.span.end
        text = data[function.preamble_at : len(data) - after].decode() + "\n"
        call = "call fell_back" if nest.dialect.is_fortran else "fell_back_();"
        text = re.sub(rf"(/\*|!) {FALLBACK}.*", call, text)
        return Version(self._program, text, origin, tuple(filter(None, sizes)), rewrites)


def _banded(scope, sweep, size):
    band = permutable_band(scope, sweep)
    if isinstance(band, Refusal):
        return band
    return as_perfect_nest(scope, band) if size % 2 else nested(band[:2], (sweep,))


REWRITES = {
    "interchange": lambda scope, sweep, _: interchange(scope, sweep, (1, 0)),
    "rotate": lambda scope, sweep, _: interchange(scope, sweep, (2, 0, 1)),
    "distribute": lambda scope, sweep, size: distribute(scope, sweep, size % 2 == 0),
    "strip": lambda scope, sweep, size: tile(scope, sweep, [size]),
    "tile": lambda scope, sweep, size: tile(scope, sweep, [size, 2 * size]),
    "skew": lambda scope, sweep, size: skew(scope, sweep, size % 2 + 1),
    "band": _banded,
    "jam": lambda scope, sweep, size: unroll_and_jam(scope, sweep, {0: size}, size % 2),
    "block": lambda scope, sweep, size: unroll_and_jam(scope, sweep, {0: 2, 1: size}),
    "wavefront": lambda scope, sweep, _: wavefront(scope, sweep),
    "threads": lambda scope, sweep, _: parallelize(scope, sweep),
    "vectors": lambda scope, sweep, _: vectorize(scope, sweep),
    "fuse": None,
}
_LAST = ("wavefront", "threads", "vectors")
"""These mark a finished shape, so they are applied after the others."""


def _rewritten_at(scope, items, path, name, size):
    """Rewrites the loop that the path leads to, if the rewrite agrees."""
    at = path[0] % len(items)
    sweep, taken = items[at], 1
    if isinstance(sweep, Leaf):
        return items
    is_plain = not any(loop.is_tiles or loop.unrolled_from for loop in perfect_chain(sweep))
    if path[1:] and not all(isinstance(inner, Leaf) for inner in sweep.body):
        body = _rewritten_at(scope.inside(sweep), sweep.body, path[1:], name, size)
        result = replace(sweep, body=body)
    elif name not in (*_LAST, "distribute") and not is_plain:
        return items
    elif name != "fuse":
        result = REWRITES[name](scope, sweep, size)
    elif items[at + 1 :] and isinstance(items[at + 1], Sweep) and not items[at + 1].is_tiles:
        result, taken = fuse(scope, sweep, items[at + 1]), 2
    else:
        return items
    if isinstance(result, Refusal):
        return items
    return (*items[:at], *(result if isinstance(result, list) else [result]), *items[at + taken :])
