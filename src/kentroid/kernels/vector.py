"""A vector type for Numba, with Python's operators, so that SIMD kernels read as plain Python.

A Vector is one LLVM vector of any width. LLVM splits it over the registers that the CPU has, so one kernel compiles
for AVX-512, AVX2 and NEON. A scalar operand is converted to the lane type and repeated. Comparisons give a mask,
which is a Vector of booleans.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

INT32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        self.floating = isinstance(dtype, types.Float)
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.width))


def shuffle(builder: Any, value: Any, lanes: Any, other: Any = None) -> Any:
    """The given lanes of `value` followed by `other`."""
    picks = ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(value, value if other is None else other, picks)


def evens_and_odds(builder: Any, value: Any) -> list[Any]:
    return [shuffle(builder, value, range(first, value.type.count, 2)) for first in (0, 1)]


def repeat(builder: Any, scalar: Any, width: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, INT32(0))
    return shuffle(builder, single, [0] * width)


def as_vectors(context: Any, builder: Any, kinds: Any, values: Any, vector: Vector) -> list[Any]:
    return [
        value
        if isinstance(kind, Vector)
        else repeat(builder, context.cast(builder, value, kind, vector.dtype), vector.width)
        for kind, value in zip(kinds, values, strict=True)
    ]


def common_vector(*kinds: Any) -> Vector | None:
    """The one Vector type among the operands, if there is exactly one."""
    found = {kind for kind in kinds if isinstance(kind, Vector)}
    return found.pop() if len(found) == 1 else None


def compare(builder: Any, symbol: str, a: Any, b: Any) -> Any:
    if isinstance(a.type.element, ir.IntType):
        return builder.icmp_signed(symbol, a, b)
    return builder.fcmp_ordered(symbol, a, b)


def pick(builder: Any, symbol: str, a: Any, b: Any) -> Any:
    """`a` where `a symbol b` holds, else `b`: so `b` where either is NaN."""
    return builder.select(compare(builder, symbol, a, b), a, b)


def _define(function: Any, emit: Any, gives_mask: bool = False) -> None:
    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, kinds: Any, _: Any) -> Any:
            vector = common_vector(*kinds)
            if vector is None or len(kinds) != 2:
                return None
            return (Vector(types.boolean, vector.width) if gives_mask else vector)(*map(types.unliteral, kinds))

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = next(kind for kind in signature.args if isinstance(kind, Vector))
        return emit(builder, vector, *as_vectors(context, builder, signature.args, values, vector))


def _arithmetic(integer: str, floating: str) -> Any:
    return lambda builder, vector, a, b: getattr(builder, floating if vector.floating else integer)(a, b)


for _name, _integer, _floating in [
    ("add", "add", "fadd"),
    ("sub", "sub", "fsub"),
    ("mul", "mul", "fmul"),
    ("truediv", "", "fdiv"),
    ("and", "and_", ""),
    ("or", "or_", ""),
    ("lshift", "shl", ""),
    ("rshift", "ashr", ""),
]:
    _define(getattr(operator, f"__{_name}__"), _arithmetic(_integer, _floating))
    _define(getattr(operator, f"__i{_name}__"), _arithmetic(_integer, _floating))

for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), lambda builder, _, a, b, s=_symbol: compare(builder, s, a, b), gives_mask=True)
