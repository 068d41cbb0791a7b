"""Operations on vectors and pointers, for use inside kernels.

Memory is a contiguous array, a span or a pointer, and `at` counts elements from its start. Nothing is bounds-checked.
Pointers are cheaper than arrays to compile and to index, so kernels take them with `pointer`.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kentroid.kernels.target import AVX512
from kentroid.kernels.vector import INT32, Vector, as_vectors, common_vector, pick, repeat

Lanes = Any  # How kernels annotate a Vector.
Pointer = Any


def operation(define: Callable[..., Any]) -> Any:
    """Like Numba's `intrinsic`, with widths passed as literals."""
    return intrinsic(prefer_literal=True)(define)


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _suffix(vector: Vector) -> str:
    return f"v{vector.width}{'f' if vector.floating else 'i'}{vector.dtype.bitwidth}"


def start_of(context: Any, builder: Any, memory: Any, value: Any) -> Any:
    return value if isinstance(memory, types.CPointer) else context.make_helper(builder, memory, value).data


def _address(context: Any, builder: Any, memory: Any, values: Any, target: Any = None) -> Any:
    address = builder.gep(start_of(context, builder, memory, values[0]), [values[1]])
    return builder.bitcast(address, context.get_value_type(target).as_pointer()) if target else address


def _first_lanes(builder: Any, count: Any, width: int) -> Any:
    count = builder.trunc(
        builder.select(builder.icmp_signed("<", count, count.type(width)), count, count.type(width)), INT32
    )
    return builder.icmp_signed(
        "<", ir.Constant(ir.VectorType(INT32, width), list(range(width))), repeat(builder, count, width)
    )


@operation
def pointer(_: Any, memory: Any, at: Any) -> Any:
    return types.CPointer(memory.dtype)(memory, types.intp), lambda c, b, _, v: _address(c, b, memory, v)


@operation
def pointer_as(_: Any, memory: Any, at: Any, kind: Any) -> Any:
    """A pointer to `memory[at]` that reads it as another type."""
    target = kind.instance_type
    return types.CPointer(target)(memory, types.intp, kind), lambda c, b, _, v: _address(c, b, memory, v, target)


@operation
def address_of(_: Any, memory: Any) -> Any:
    return types.int64(memory), lambda c, b, _, v: b.ptrtoint(start_of(c, b, memory, v[0]), ir.IntType(64))


@operation
def stack(_: Any, kind: Any, size: Any) -> Any:
    """Uninitialised scratch space of a constant size, valid until the function returns."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        with builder.goto_entry_block():
            space = builder.alloca(context.get_data_type(kind.instance_type), size.literal_value)
        space.align = 64
        return space

    return types.CPointer(kind.instance_type)(kind, size), emit


@operation
def prefetch(_: Any, memory: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, memory, values, types.uint8)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, INT32(0), INT32(3), INT32(1))

    return types.void(memory, types.intp), emit


@operation
def load(_: Any, memory: Any, at: Any, width: Any) -> Any:
    vector = Vector(memory.dtype, width.literal_value)
    return vector(memory, types.intp, width), lambda c, b, _, v: b.load(_address(c, b, memory, v, vector), align=1)


@operation
def store(_: Any, memory: Any, at: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, memory, values, vector), align=1)

    return types.void(memory, types.intp, vector), emit


@operation
def load_strided(_: Any, memory: Any, at: Any, width: Any, stride: Any) -> Any:
    """Every `stride`th element. Single loads are faster than a gather instruction on most CPUs."""
    vector = Vector(memory.dtype, width.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        result, address = context.get_value_type(vector)(None), _address(context, builder, memory, values)
        for lane in range(vector.width):
            result = builder.insert_element(result, builder.load(address), INT32(lane))
            address = builder.gep(address, [values[3]])
        return result

    return vector(memory, types.intp, width, types.intp), emit


def masked_load(context: Any, builder: Any, address: Any, vector: Vector, count: Any) -> Any:
    zero, mask = context.get_value_type(vector)(None), _first_lanes(builder, count, vector.width)
    address = builder.bitcast(address, zero.type.as_pointer())
    return call_llvm(builder, f"llvm.masked.load.{_suffix(vector)}.p0", zero.type, address, INT32(1), mask, zero)


@operation
def load_first(_: Any, memory: Any, at: Any, width: Any, count: Any) -> Any:
    """Like `load`, but touch only the first `count` lanes. The others are zero."""
    vector = Vector(memory.dtype, width.literal_value)
    signature = vector(memory, types.intp, width, types.intp)
    return signature, lambda c, b, _, v: masked_load(c, b, _address(c, b, memory, v), vector, v[3])


@operation
def store_first(_: Any, memory: Any, at: Any, vector: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address, mask = (
            _address(context, builder, memory, values, vector),
            _first_lanes(builder, values[3], vector.width),
        )
        call_llvm(builder, f"llvm.masked.store.{_suffix(vector)}.p0", ir.VoidType(), values[2], address, INT32(1), mask)

    return types.void(memory, types.intp, vector, types.intp), emit


@operation
def splat(_: Any, value: Any, kind: Any, width: Any) -> Any:
    vector = Vector(kind.instance_type, width.literal_value)
    return vector(vector.dtype, kind, width), lambda c, b, _, v: repeat(b, v[0], vector.width)


@operation
def lane_numbers(_: Any, width: Any) -> Any:
    vector = Vector(types.int32, width.literal_value)
    return vector(width), lambda c, *_: ir.Constant(c.get_value_type(vector), list(range(vector.width)))


@operation
def convert(_: Any, vector: Any, kind: Any) -> Any:
    """The same numbers in another type. Floats round to the nearest integer, which must fit."""
    result = Vector(kind.instance_type, vector.width)
    growth = result.dtype.bitwidth - vector.dtype.bitwidth

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        value, target = values[0], context.get_value_type(result)
        if vector.floating and not result.floating:
            return builder.fptosi(call_llvm(builder, f"llvm.rint.{_suffix(vector)}", value.type, value), target)
        if vector.floating:
            return (builder.fpext if growth > 0 else builder.fptrunc)(value, target)
        return (builder.sitofp if result.floating else builder.sext if growth > 0 else builder.trunc)(value, target)

    return result(vector, kind), emit


@operation
def reinterpret(_: Any, vector: Any, kind: Any) -> Any:
    """The same bits as another type of the same size."""
    result = Vector(kind.instance_type, vector.width)
    return result(vector, kind), lambda c, b, _, v: b.bitcast(v[0], c.get_value_type(result))


def _lanewise(kinds: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    vector = common_vector(*kinds)
    if vector is None:
        return None
    signature = vector(*map(types.unliteral, kinds))
    return signature, lambda c, b, s, v: emit(b, _suffix(vector), *as_vectors(c, b, s.args, v, vector))


@operation
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the CPU can."""
    return _lanewise((a, b, c), lambda builder, name, *v: call_llvm(builder, f"llvm.fmuladd.{name}", v[0].type, *v))


@operation
def sqrt(_: Any, a: Any) -> Any:
    return _lanewise((a,), lambda builder, name, v: call_llvm(builder, f"llvm.sqrt.{name}", v.type, v))


@operation
def absolute(_: Any, a: Any) -> Any:
    return _lanewise((a,), lambda builder, name, v: call_llvm(builder, f"llvm.fabs.{name}", v.type, v))


@operation
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The smaller of each pair, and `b` where either is NaN."""
    return _lanewise((a, b), lambda builder, _, *v: pick(builder, "<", *v))


@operation
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _lanewise((a, b), lambda builder, _, *v: pick(builder, ">", *v))


@operation
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    vector = common_vector(yes, no)
    if vector is None:
        return None
    signature = vector(mask, types.unliteral(yes), types.unliteral(no))
    return signature, lambda c, b, s, v: b.select(v[0], *as_vectors(c, b, s.args[1:], v[1:], vector))


@operation
def bits(_: Any, mask: Any) -> Any:
    """A mask of up to 64 lanes as an int64, with lane 0 in the lowest bit."""
    return types.int64(mask), lambda c, b, _, v: b.zext(b.bitcast(v[0], ir.IntType(mask.width)), ir.IntType(64))


@operation
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a nonzero int64. `word &= word - 1` clears it."""
    return types.int64(types.int64), lambda c, b, _, v: b.cttz(v[0], cgutils.true_bit)


@operation
def append_lanes(_: Any, memory: Any, at: Any, word: Any, first: Any) -> Any:
    """Write `first` plus the position of each set bit to int32 `memory`, from `at` on. Returns the new end.

    It may scribble on the 16 cells after that.
    """

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        append = _append_by_compressing if AVX512 else _append_by_looping
        append(builder, _address(context, builder, memory, values), values[2], builder.trunc(values[3], INT32))
        return builder.add(values[1], builder.ctpop(values[2]))

    return types.intp(memory, types.intp, types.int64, types.intp), emit


def _append_by_looping(builder: Any, start: Any, word: Any, first: Any) -> None:
    left = cgutils.alloca_once_value(builder, word)
    with cgutils.for_range(builder, builder.ctpop(word)) as loop:
        rest = builder.load(left)
        position = builder.trunc(builder.cttz(rest, cgutils.true_bit), INT32)
        builder.store(builder.add(first, position), builder.gep(start, [loop.index]))
        builder.store(builder.and_(rest, builder.sub(rest, rest.type(1))), left)


def _append_by_compressing(builder: Any, start: Any, word: Any, first: Any) -> None:
    lanes = ir.VectorType(INT32, 16)
    for lane in range(0, 64, 16):
        quarter = builder.trunc(builder.lshr(word, word.type(lane)), ir.IntType(16))
        mask = builder.bitcast(quarter, ir.VectorType(ir.IntType(1), 16))
        numbers = builder.add(repeat(builder, first, 16), lanes(list(range(lane, lane + 16))))
        packed = call_llvm(builder, "llvm.x86.avx512.mask.compress.v16i32", lanes, numbers, numbers, mask)
        builder.store(packed, builder.bitcast(start, lanes.as_pointer()), align=4)
        start = builder.gep(start, [builder.zext(builder.ctpop(quarter), word.type)])
