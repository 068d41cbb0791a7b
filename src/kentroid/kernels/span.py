"""An array type for Numba that is only an address and a shape. It stands for NumPy's arrays in a compiled fit.

Numba's own arrays take three times the registers and far longer to compile, and cannot be returned without reference
counts. A span supports `len`, `shape`, and reading or writing one cell. Indices are not checked and do not wrap.
"""

import operator
from typing import Any

from numba import types
from numba.extending import lower_builtin, make_attribute_wrapper, models, register_model, type_callable

from kentroid.kernels.simd import operation, start_of


class Span(types.Type):
    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype, self.ndim = dtype, ndim
        super().__init__(f"Span({dtype}, {ndim})")


@register_model(Span)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, kind: Span) -> None:
        members = [("data", types.CPointer(kind.dtype)), ("shape", types.UniTuple(types.intp, kind.ndim))]
        super().__init__(manager, kind, members)


make_attribute_wrapper(Span, "shape", "shape")


@operation
def span(_: Any, memory: Any, shape: Any) -> Any:
    """The start of an array, a span or a pointer, seen in the given shape."""
    result = Span(memory.dtype, len(shape))

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        made = context.make_helper(builder, result)
        made.data, made.shape = start_of(context, builder, memory, values[0]), values[1]
        return made._getvalue()

    return result(memory, types.UniTuple(types.intp, len(shape))), emit


def _cell(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index_type = signature.args[:2]
    fields = context.make_helper(builder, kind, values[0])
    if kind.ndim == 1:
        return builder.gep(fields.data, [context.cast(builder, values[1], index_type, types.intp)])
    row, column = (
        context.cast(builder, builder.extract_value(values[1], i), index_type[i], types.intp) for i in (0, 1)
    )
    return builder.gep(fields.data, [builder.add(builder.mul(row, builder.extract_value(fields.shape, 1)), column)])


@type_callable(len)
def _type_len(_: Any) -> Any:
    return lambda kind: types.intp if isinstance(kind, Span) else None


@type_callable(operator.getitem)
def _type_read(_: Any) -> Any:
    return lambda kind, index: kind.dtype if isinstance(kind, Span) else None


@type_callable(operator.setitem)
def _type_write(_: Any) -> Any:
    return lambda kind, index, value: types.void(kind, index, kind.dtype) if isinstance(kind, Span) else None


@lower_builtin(len, Span)
def _len(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.extract_value(context.make_helper(builder, signature.args[0], values[0]).shape, 0)


@lower_builtin(operator.getitem, Span, types.Any)
def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_cell(context, builder, signature, values))


@lower_builtin(operator.setitem, Span, types.Any, types.Any)
def _write(context: Any, builder: Any, signature: Any, values: Any) -> None:
    builder.store(values[2], _cell(context, builder, signature, values))
