"""How kernels are compiled and cached."""

import ctypes
import gc
import hashlib
import inspect
import pickle
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from floorplan_env.errors import warn
from floorplan_env.kernels.compiler import Pipeline, compile_part
from floorplan_env.kernels.disk_cache import CheckedCache
from floorplan_env.kernels.progress import showing_progress
from floorplan_env.kernels.references import passed_as
from floorplan_env.kernels.simd import short_loops
from floorplan_env.model import breaches, orientation, score

F = TypeVar("F", bound=Callable[..., Any])

# Kernels allocate nothing, so they run without Numba's reference counts, whose atomic
# operations would cost more than a step and would make threads contend.
_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": Pipeline,
}

_LINK_SYMBOL = "floorplan_link"
_LINK_ERRORS = (KeyboardInterrupt, RuntimeError)  # whose places `_link` gives for an address
_LINKED_SOURCES: dict[Callable[..., Any], tuple[ModuleType, ...]] = {}

# Arithmetic that mixes signed and unsigned integers gives floats, so kernels convert first.
signed = cast(Callable[[Any], int], np.int64)


def kernel(function: F) -> F:
    """Let compiled code inline a function. To Python it stays what it was."""
    return _register(function, is_inlined=True)


def subroutine(function: F) -> F:
    """A kernel that is compiled once and called. Inlining a large one only slows compiling."""
    return _register(function, is_inlined=False)


def _register(function: F, is_inlined: bool) -> F:
    def part(arguments: tuple[Any, ...]) -> Any:
        return compile_part(function, arguments, is_inlined)

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compiled = part(signature.args)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, values)

    return _declare(function, lambda arguments: part(arguments).signature.return_type, call)


def linked(result: Any, also: Iterable[ModuleType] = ()) -> Callable[[F], F]:
    """A kernel that is compiled by itself, and only once a running kernel first calls it.

    So large code that few designs need does not slow the compiling of all. `result` is an example
    of what it returns.
    """

    def register(function: F) -> F:
        _LINKED_SOURCES[function] = tuple(also)
        return _declare(function, lambda _: numba.typeof(result), partial(_call_linked, function))

    return register


def _declare(function: F, result_of: Callable[[Any], Any], call: Callable[..., Any]) -> F:
    """Tell Numba what a function returns for the types of its arguments, and how to call it."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, positional: Any, named: Any) -> Any:
            parameters = inspect.signature(function)
            given = parameters.bind(*positional, **named).arguments
            arguments = tuple(
                passed_as(given[name]) if name in given else numba.typeof(parameter.default)
                for name, parameter in parameters.parameters.items()
            )
            return result_of(arguments)(*arguments).replace(pysig=parameters)

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(call)
    return function


def _call_linked(
    function: Callable[..., Any], context: Any, builder: Any, signature: Any, values: Any
) -> Any:
    """Generate a call through a pointer, which `_link` fills at the first call."""
    module = builder.module
    request = pickle.dumps((function, signature.return_type(*signature.args)))
    slot = cgutils.add_global_variable(module, cgutils.intp_t, module.get_unique_name("linked"))
    slot.linkage = "internal"
    slot.initializer = cgutils.intp_t(0)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(slot))):
        kind = ir.FunctionType(cgutils.intp_t, [cgutils.voidptr_t, cgutils.intp_t])
        text = context.insert_const_bytes(module, request)
        link = cgutils.get_or_insert_function(module, kind, _LINK_SYMBOL)
        found = builder.call(
            link, [builder.bitcast(text, cgutils.voidptr_t), cgutils.intp_t(len(request))]
        )
        for code, error in enumerate(_LINK_ERRORS):
            with cgutils.if_unlikely(builder, builder.icmp_signed("==", found, found.type(code))):
                context.call_conv.return_user_exc(builder, error, ())
        builder.store(found, slot)
    kind = context.call_conv.get_function_type(signature.return_type, signature.args)
    status, value = context.call_conv.call_function(
        builder,
        builder.inttoptr(builder.load(slot), kind.as_pointer()),
        signature.return_type,
        signature.args,
        values,
    )
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return value


@ctypes.CFUNCTYPE(ctypes.c_ssize_t, ctypes.c_void_p, ctypes.c_ssize_t)  # type: ignore[untyped-decorator]
def _link(request: int, length: int) -> int:
    """A linked kernel's address. No exception can leave a callback, so its caller raises them."""
    try:
        compiled = _compile_linked(*pickle.loads(ctypes.string_at(request, length)))
        return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))
    except KeyboardInterrupt:
        return _LINK_ERRORS.index(KeyboardInterrupt)
    except BaseException:
        traceback.print_exc()
        return _LINK_ERRORS.index(RuntimeError)


@cache  # which also keeps its machine code alive
def _compile_linked(function: Callable[..., Any], signature: Any) -> Any:
    digest = _source_digest(Path(function.__code__.co_filename).parent, _LINKED_SOURCES[function])
    options = _OPTIONS | {"no_cpython_wrapper": True}
    return _dispatcher(function, signature, digest, options).overloads[signature.args]


binding.add_symbol(_LINK_SYMBOL, ctypes.cast(_link, ctypes.c_void_p).value)

for _function in breaches.INLINED:
    kernel(_function)
for _function in breaches.CALLED:
    subroutine(_function)
linked(breaches.Breach(0, False, 0.0, 0.0, 0.0))(breaches.breach_of)


class LazyKernel:
    """`compile_entry`, put off until the first call, whose arguments serve as the examples."""

    def __init__(self, function: Callable[..., None], also: Iterable[ModuleType] = ()) -> None:
        self.function = function
        self.compiled: Callable[..., None] | None = None
        self._also = tuple(also)

    def __call__(self, *arguments: Any) -> None:
        if self.compiled is None:
            self.compiled = compile_entry(self.function, arguments, self._also)
        self.compiled(*arguments)


def compile_entry(
    function: Callable[..., None], examples: tuple[Any, ...], also: Iterable[ModuleType] = ()
) -> Callable[..., None]:
    """Compile a five-argument kernel for arguments like `examples`, or load it from disk.

    The kernel may call others in its own folder, in this one, and in the modules of `also`. The
    result releases the GIL, and does not check its arguments' types.
    """
    digest = _source_digest(Path(function.__code__.co_filename).parent, also)

    def entry(a: Any, b: Any, c: Any, d: Any, e: Any) -> None:
        # Numba misses edits to callees in other files, but it keys its cache on closure variables.
        digest  # noqa: B018
        short_loops()
        function(a, b, c, d, e)

    entry.__module__ = function.__module__
    entry.__name__ = function.__name__
    entry.__qualname__ = f"{function.__module__}.{function.__name__}"  # names its cache files
    return compile_cached(entry, examples, **_OPTIONS)


def compile_cached(
    function: Callable[..., None], examples: tuple[Any, ...], **options: Any
) -> Callable[..., None]:
    """Compile for arguments like `examples` and say so, or load the result from disk."""
    if numba.config.DISABLE_JIT:
        return function
    signature = tuple(map(numba.typeof, examples))
    # Any kernel may call `breaches`, and Numba would see only edits to the kernel's own file.
    digest = hashlib.sha256(Path(breaches.__file__).read_bytes()).hexdigest()
    compiled = _dispatcher(function, signature, digest, options).overloads[signature]
    return cast(Callable[..., None], compiled.entry_point)


def _dispatcher(
    function: Callable[..., Any], signature: Any, digest: str, options: dict[str, Any]
) -> Any:
    """One that holds the function compiled for a signature. A new `digest` empties its cache."""
    dispatcher = numba.njit(nogil=True, **options)(function)
    with ExitStack() as stack:
        stack.enter_context(global_compiler_lock)
        stack.enter_context(collector_paused())
        stack.enter_context(showing_progress(function))
        try:
            dispatcher._cache = CheckedCache(function, digest, stack)
        except RuntimeError:
            warn(
                "no folder for compiled kernels is writable; "
                "set NUMBA_CACHE_DIR to compile only once"
            )
        dispatcher.compile(signature)
    return dispatcher


def _source_digest(folder: Path, also: Iterable[ModuleType]) -> str:
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    sources += [Path(str(module.__file__)) for module in (breaches, orientation, score, *also)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Around work that makes many objects and keeps them, which the collector searches in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
