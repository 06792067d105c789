"""How kernels are compiled and cached."""

import ctypes
import hashlib
import io
import pickle
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import intrinsic, overload, register_jitable

from floorplan_env.errors import warn
from floorplan_env.files import read_checked, with_checksum
from floorplan_env.kernels.simd import short_loops
from floorplan_env.model import breaches, orientation, score

F = TypeVar("F", bound=Callable[..., Any])

# Kernels allocate nothing, so they run without Numba's reference counts, whose atomic
# operations would cost more than a step and would make threads contend.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_LINK_SYMBOL = "floorplan_link"
_LINK_ERRORS = (KeyboardInterrupt, RuntimeError)  # whose places `_link` gives for an address
_LINKED_SOURCES: dict[Callable[..., Any], tuple[ModuleType, ...]] = {}

# Arithmetic that mixes signed and unsigned integers gives floats, so kernels convert first.
signed = cast(Callable[[Any], int], np.int64)


def kernel(function: F) -> F:
    """Let compiled code inline a function. To Python it stays what it was."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))


def subroutine(function: F) -> F:
    """A kernel that is compiled once and called. Inlining a large one only slows compiling."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def slicer(function: F) -> F:
    """A kernel that returns part of an array, which Numba allows only with reference counts.

    An entry's arrays have none, so it counts nothing.
    """
    return cast(F, register_jitable(forceinline=True, **_OPTIONS | {"_nrt": True})(function))


def linked(result: Any, also: Iterable[ModuleType] = ()) -> Callable[[F], F]:
    """A kernel that is compiled by itself, and only once a running kernel first calls it.

    Numba optimises a subroutine again with every function above it. So large code that few designs
    need would otherwise slow the compiling of all. `result` is an example of what it returns.
    """

    def register(function: F) -> F:
        _LINKED_SOURCES[function] = tuple(also)
        returned = numba.typeof(result)

        @intrinsic  # type: ignore[untyped-decorator]
        def call(_: Any, arguments: Any) -> Any:
            signature = returned(*map(types.unliteral, arguments))
            return returned(types.Tuple(signature.args)), partial(_call_linked, function, signature)

        @overload(function, jit_options=_OPTIONS | {"forceinline": True})  # type: ignore[untyped-decorator]
        def typed(*arguments: Any) -> Any:
            def run(*arguments: Any) -> Any:
                return call(arguments)

            return run

        return function

    return register


def _call_linked(
    function: Callable[..., Any], signature: Any, context: Any, builder: Any, _: Any, values: Any
) -> Any:
    """Generate a call through a pointer, which `_link` fills at the first call."""
    module = builder.module
    request = pickle.dumps((function, signature))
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
        cgutils.unpack_tuple(builder, values[0]),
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
    return _dispatcher(function, signature, digest, _OPTIONS).overloads[signature.args]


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

    entry.__qualname__ = function.__qualname__  # which names its cache files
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
    try:
        dispatcher._cache = CheckedCache(function, digest)
    except RuntimeError:
        warn("no folder for compiled kernels is writable; set NUMBA_CACHE_DIR to compile only once")
    with event.install_listener("numba:compile", _Announcer()):
        dispatcher.compile(signature)
    return dispatcher


def _source_digest(folder: Path, also: Iterable[ModuleType]) -> str:
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    sources += [Path(str(module.__file__)) for module in (breaches, orientation, score, *also)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class _Announcer(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, _: Any) -> None:
        if not _Announcer.said:
            _Announcer.said = True
            message = (
                "Compiling floorplan kernels for this machine; later runs load them from disk."
            )
            print(message, file=sys.stderr, flush=True)

    def on_end(self, _: Any) -> None:
        pass


class CheckedCache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache with a checksum on each file, so that a damaged one is compiled again.

    Numba trusts its files: a damaged index raises on every run, and damaged machine code is run.
    """

    def __init__(self, function: Callable[..., None], digest: str = "") -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), digest
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            warn(
                f"{self.cache_path}: a compiled kernel is not kept: {error.strerror}; "
                "set NUMBA_CACHE_DIR to compile only once"
            )


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """The checksum comes last, where unpickling passes over it."""

    def _load_index(self) -> Any:
        try:
            return super()._load_index() if read_checked(Path(self._index_path)) else {}
        except (AttributeError, ImportError):  # it names an argument's class that has since moved
            return {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if read_checked(Path(self._data_path(name))) else None

    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[io.BytesIO]:
        content = io.BytesIO()
        yield content
        with super()._open_for_write(filepath) as stream:
            stream.write(with_checksum(content.getvalue()))
