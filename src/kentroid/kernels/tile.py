"""The register tile: integer dot products of TILE chosen rows with one panel of PANEL centres."""

from typing import Any, NamedTuple

import llvmlite.binding
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy import float32, int32

from kentroid.kernels.jit import I32, F32Table, I32Table, inline, trusting_kernel
from kentroid.kernels.quantized import BYTE_BIAS, NORMS, STEPS, Quantized
from kentroid.kernels.simd import (
    Pointer,
    call_llvm,
    convert,
    fma,
    load,
    operation,
    pointer,
    splat,
    stack,
    store,
)
from kentroid.kernels.target import AVX512, BYTE_DOT, REGISTER_LANES, REGISTERS, X86
from kentroid.kernels.team import begin, claimed, finish
from kentroid.kernels.vector import INT32, Vector, evens_and_odds, pick, repeat

PANEL = 32
TILE = 8
SCORES = TILE * PANEL
FAR = 3e38  # The squared length of a slot without a centre.
_VECTORS = PANEL // REGISTER_LANES
_ROWS_AT_ONCE = REGISTERS // 2 // _VECTORS  # Sums take half of the registers.
_WORDS = ir.VectorType(INT32, REGISTER_LANES)

llvmlite.binding.initialize_native_asmparser()


class Panels(NamedTuple):
    words: I32Table  # (panels, depth * PANEL)
    measures: F32Table  # The STEPS and NORMS of each slot.
    biases: I32  # Cancels the bias of bytewise rows.
    centers: I32  # The centre in each slot, or -1.


def _multiply_add(builder: Any, bytewise: bool, sums: Any, row: Any, centers: Any) -> Any:
    """Add to each lane of `sums` the dot product of the bytes or shorts packed in that lane."""
    if BYTE_DOT:
        # Assembly, because the intrinsics' signatures change between LLVM versions.
        text = f"{'' if AVX512 else '{vex} '}{'vpdpbusd' if bytewise else 'vpdpwssd'} $3, $2, $0"
        signature = ir.FunctionType(_WORDS, [_WORDS] * 3)
        return builder.asm(signature, text, "=v,0,v,v" if AVX512 else "=x,0,x,x", [sums, row, centers], False)
    shorts = [builder.bitcast(value, ir.VectorType(ir.IntType(16), 2 * REGISTER_LANES)) for value in (row, centers)]
    if X86:
        name = {16: "avx512.pmaddw.d.512", 8: "avx2.pmadd.wd", 4: "sse2.pmadd.wd"}[REGISTER_LANES]
        return builder.add(sums, call_llvm(builder, f"llvm.x86.{name}", _WORDS, *shorts))
    products = builder.mul(*(builder.sext(value, ir.VectorType(INT32, 2 * REGISTER_LANES)) for value in shorts))
    return builder.add(sums, builder.add(*evens_and_odds(builder, products)))


def _emit_dots(
    builder: Any, bytewise: bool, vectors: int, words: Any, depth: Any, chosen: Any, panel: Any, out: Any
) -> None:
    number = depth.type

    def vector_at(memory: Any, at: Any) -> Any:
        return builder.bitcast(builder.gep(memory, [at]), _WORDS.as_pointer())

    with cgutils.for_range_slice(builder, number(0), number(TILE), number(_ROWS_AT_ONCE)) as (first, _):
        places = [builder.add(first, number(r)) for r in range(_ROWS_AT_ONCE)]
        rows = [builder.sext(builder.load(builder.gep(chosen, [place])), number) for place in places]
        rows = [builder.gep(words, [builder.mul(row, depth)]) for row in rows]
        sums = [[cgutils.alloca_once_value(builder, _WORDS(None)) for _ in range(_VECTORS)] for _ in rows]
        with cgutils.for_range(builder, depth) as loop:
            line = builder.gep(panel, [builder.mul(loop.index, number(PANEL))])
            centers = [builder.load(vector_at(line, number(v * REGISTER_LANES)), align=4) for v in range(vectors)]
            for row, cells in zip(rows, sums, strict=True):
                word = repeat(builder, builder.load(builder.gep(row, [loop.index])), REGISTER_LANES)
                for cell, center in zip(cells, centers, strict=False):
                    builder.store(_multiply_add(builder, bytewise, builder.load(cell), word, center), cell)
        for place, cells in zip(places, sums, strict=True):
            line = builder.gep(out, [builder.mul(place, number(PANEL))])
            for v, cell in enumerate(cells):
                builder.store(builder.load(cell), vector_at(line, number(v * REGISTER_LANES)), align=4)


@operation
def _dots(_: Any, bytewise: Any, half: Any, words: Any, depth: Any, chosen: Any, panel: Any, out: Any) -> Any:
    """With `half`, the second half of the panel is empty, and its products are left at zero."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> None:
        with builder.if_else(values[0] if BYTE_DOT else cgutils.false_bit) as precisions:
            for precision, packs_bytes in zip(precisions, (True, False), strict=True):
                with precision, builder.if_else(values[1]) as widths:
                    for width, vectors in zip(widths, (_VECTORS // 2, _VECTORS), strict=True):
                        with width:
                            _emit_dots(builder, packs_bytes, vectors, *values[2:])

    return types.void(types.boolean, types.boolean, words, types.intp, chosen, panel, out), emit


@operation
def two_smallest(_: Any, low: Any, high: Any) -> Any:
    """The smallest and second smallest value in each of TILE equal segments, given lanes with low <= high."""
    result = types.UniTuple(Vector(low.dtype, TILE), 2)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first, second = values
        while first.type.count > TILE:
            a, b = evens_and_odds(builder, first)
            second = pick(builder, "<", pick(builder, ">", a, b), pick(builder, "<", *evens_and_odds(builder, second)))
            first = pick(builder, "<", a, b)
        return context.make_tuple(builder, result, [first, second])

    return result(low, high), emit


@inline
def score_tile(codes: Any, base: int, chosen: Pointer, panels: Any, panel: int, scores: Pointer) -> None:
    """Write the squared distances from the codes `base + chosen[:TILE]` to a panel's, as (TILE, PANEL)."""
    depth, dots, slot = codes.words.shape[1], stack(int32, SCORES), panel * PANEL
    words, half = pointer(codes.words, base * depth), pointer(panels.centers, slot)[PANEL // 2] < 0
    _dots(codes.bytewise, half, words, depth, chosen, pointer(panels.words, slot * depth), dots)
    slots, rows = panels.measures.shape[1], codes.measures.shape[1]
    steps = load(panels.measures, STEPS * slots + slot, PANEL) * -2
    norms, biases = load(panels.measures, NORMS * slots + slot, PANEL), load(panels.biases, slot, PANEL)
    for r in range(TILE):
        row = pointer(codes.measures, base + chosen[r])
        product = convert(load(dots, r * PANEL, PANEL) - biases, float32) * steps
        store(scores, r * PANEL, fma(product, row[STEPS * rows], norms + row[NORMS * rows]))


@trusting_kernel
def fill_panels(team: int, start: int, stop: int, centers: Quantized, panels: Panels) -> int:
    """Lay quantized centres out in their panels."""
    depth, flip = centers.words.shape[1], int32(-0x7F7F7F80 if centers.bytewise else 0)  # 0x80808080 unbiases bytes.
    work_state = begin(team, start, stop)
    for panel in claimed(work_state):
        for slot in range(panel * PANEL, panel * PANEL + PANEL):
            j = panels.centers[slot]
            if j < 0:
                panels.measures[STEPS, slot], panels.measures[NORMS, slot] = 0, FAR
                continue
            source, target = (
                pointer(centers.words, j * depth),
                pointer(panels.words, panel * PANEL * (depth - 1) + slot),
            )
            for t in range(depth):
                target[t * PANEL] = source[t] ^ flip
            panels.measures[STEPS, slot] = centers.measures[STEPS, j]
            panels.measures[NORMS, slot] = centers.measures[NORMS, j]
        sums = splat(0, int32, PANEL)
        for t in range(depth if centers.bytewise else 0):
            words = load(panels.words, (panel * depth + t) * PANEL, PANEL)
            sums += (words << 24 >> 24) + (words << 16 >> 24) + (words << 8 >> 24) + (words >> 24)
        store(panels.biases, panel * PANEL, sums * BYTE_BIAS)
    return finish(work_state, 0)
