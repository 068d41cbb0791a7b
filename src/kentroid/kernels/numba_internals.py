"""All that Kentroid uses of Numba's private parts: cheaper compiling of callees, and a sturdier cache."""

import contextlib
import inspect
import pickle
import zlib
from collections.abc import Callable
from typing import Any

from numba import njit, types
from numba.core import caching, codegen, compiler, compiler_machinery, typed_passes, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import lower_builtin, typeof_impl

COMPILER_LOCK = global_compiler_lock
TARGET = cpu_target.target_context.codegen().magic_tuple()  # The triple, the CPU's name and its features.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SCALARS: dict[Any, Any] = {int: types.int64, float: types.float64, bool: types.boolean}
_callees: dict[Any, Any] = {}  # The typing template of each function that compiled code may call.


class _KernelLibrary(codegen.JITCodeLibrary):
    """Optimised once, as a whole. Numba's earlier rounds serve to prune reference counts, and kernels have none."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":  # A callee. LLVM may drop it once it is inlined.
                function.linkage = "internal"
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)

    def finalize(self) -> None:
        for library in self._linking_libraries:  # The list grows to hold the callees' callees.
            if isinstance(library, _CalleeLibrary):
                self._linking_libraries += [
                    other for other in library._linking_libraries if other not in self._linking_libraries
                ]
        super().finalize()


class _CalleeLibrary(_KernelLibrary):
    """Only ever linked into kernels. Numba would link, optimise and make machine code of it at each level of calls."""

    attribute: str  # LLVM's, for the function.

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration and not function.attributes:
                function.attributes.add(self.attribute)
        super().add_ir_module(module)

    def finalize(self) -> None:
        self._finalized = True


class _Compiler(compiler.CompilerBase):
    """Numba's passes without those for what kernels lack: closures, `with`, array expressions and reference counts."""

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler_machinery.PassManager("kernel")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.GenericRewrites,
            untyped_passes.InlineInlinables,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.AnnotateTypes,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            pipeline.add_pass(step, step.name())
        pipeline.finalize()
        return [pipeline]


class _KernelCompiler(_Compiler):
    def __init__(self, typing_context: Any, context: Any, _: Any, *others: Any) -> None:
        library = _KernelLibrary(context.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing_context, context, library, *others)


def _compile_callee(source: Callable[..., Any], arguments: tuple[Any, ...], attribute: str) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.error_model = False, "numpy"
    context = cpu_target.target_context
    library = _CalleeLibrary(context.codegen(), source.__name__)
    library.attribute = attribute
    return _Compiler(cpu_target.typing_context, context, library, arguments, None, flags, {}).compile_extra(source)


def register_callee(name: Any, source: Callable[..., Any], attribute: str = "optsize") -> None:
    """Let compiled code call `name`, as a function or as a method of a NamedTuple, by compiling `source`.

    The default LLVM `attribute` means no unrolling and little inlining. The hot loops are explicit SIMD anyway.
    """
    results: dict[tuple[Any, ...], Any] = {}

    def compiled(arguments: tuple[Any, ...]) -> Any:
        if arguments not in results:
            results[arguments] = _compile_callee(source, arguments, attribute)
        return results[arguments]

    class Template(templates.AbstractTemplate):
        key = staticmethod(name)

        def generic(self, positional: Any, keywords: Any) -> Any:
            python_signature, receiver = inspect.signature(source), getattr(self, "this", None)
            given = python_signature.bind(*[receiver] * (receiver is not None), *positional, **keywords).arguments
            # Scalars are widened to their annotations, so that a function is seldom compiled twice.
            hints = source.__annotations__
            arguments = tuple(
                _SCALARS.get(hints.get(key, object)) or types.unliteral(kind) for key, kind in given.items()
            )
            signature = compiled(arguments).signature.replace(pysig=python_signature)
            return signature if receiver is None else signature.as_method()

    @lower_builtin(name, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = compiled(tuple(signature.args))
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    _callees[name] = Template
    if inspect.isfunction(name):
        templates.infer_global(name, types.Function(Template))


def register_callable_class(kind: type) -> None:
    """Let compiled code see those instances of a class that are registered callees."""
    typeof_impl.register(kind)(lambda value, _: types.Function(_callees[value]))


@templates.infer_getattr
class _Methods(templates.AttributeTemplate):
    key = types.NamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        method = vars(owner.instance_class).get(name)
        return types.BoundFunction(_callees[method], owner) if inspect.isfunction(method) else None


def emit_call(context: Any, builder: Any, callee: Any, arguments: tuple[Any, ...], values: Any) -> Any:
    """Call a registered function from code that is generated by hand."""
    signature = _callees[callee](context.typing_context).generic(arguments, {})
    return context.get_function(callee, signature)(builder, values)


class _CheckedResult(caching.CompileResultCacheImpl):
    """Machine code with a checksum, since running damaged code would crash the process or give wrong results."""

    def reduce(self, result: Any) -> bytes:
        return zlib.compress(caching.dumps(super().reduce(result)), 1)

    def rebuild(self, context: Any, payload: bytes) -> Any:
        return super().rebuild(context, pickle.loads(zlib.decompress(payload)))


class Cache(caching.FunctionCache):
    """Numba's cache, stale when `stamp` changes and never a reason to fail."""

    _impl_class = _CheckedResult

    def __init__(self, function: Callable[..., Any], stamp: bytes) -> None:
        super().__init__(function)
        # One index for each CPU, because processes that add to the same index at once can swap their entries.
        name = f"{self._impl.filename_base}.{zlib.crc32(repr(TARGET).encode()):x}"
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, name, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first loads all of Numba's compiler, which costs 0.2 s and which cached kernels do not use.
        try:
            return self._load_overload(signature, context)
        except Exception:
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, result)


def load_dispatcher(
    function: Callable[..., Any], signature: tuple[Any, ...], cache: Cache | None, *, compiling: bool
) -> Any:
    """A dispatcher of this one signature, from the cache or else by `compiling`. None if neither gave one."""
    dispatcher = njit(nogil=True, pipeline_class=_KernelCompiler, **OPTIONS)(function)
    dispatcher._cache = cache or dispatcher._cache
    if cached := dispatcher._cache.load_overload(signature, dispatcher.targetctx):
        dispatcher.add_overload(cached)
    elif compiling:
        dispatcher.compile(signature)
    else:
        return None
    dispatcher.disable_compile()
    return dispatcher


def unchecked_entry(dispatcher: Any) -> Callable[..., Any]:
    """The compiled function itself, which checks no types."""
    [result] = dispatcher.overloads.values()
    return result.entry_point
