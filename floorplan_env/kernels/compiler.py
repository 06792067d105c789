"""Numba's compiler, less the work that kernels do not need.

Numba optimises each function together with all that it calls, and makes machine code of that. So
the innermost ones go through LLVM again at every level above them. Here a function that only
kernels call is a *part*: it is typed and lowered once, and optimised with its entry.
"""

import dis
from collections.abc import Callable
from copy import copy
from functools import cache
from typing import Any

from llvmlite.binding import Linkage
from llvmlite.ir import LiteralStructType
from numba.core import compiler, event, ir, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions
from numba.core.registry import cpu_target
from numba.core.typed_passes import NopythonTypeInference
from numba.core.untyped_passes import IRProcessing

from floorplan_env.kernels.progress import PART_EVENT
from floorplan_env.kernels.references import check_result, unpackable
from floorplan_env.kernels.simd import short_loops

HIDDEN_ARGUMENTS = 2  # of every function: where to put its result, and its exception

# Numba's passes for what a part does not use: closures, `with`, reference counts and so on.
_IDLE_PASSES = frozenset(
    {
        "with_lifting",
        "inline_closure_likes",
        "rewrite_semantic_constants",
        "dead_branch_prune",
        "make_function_op_code_to_jit_function",
        "inline_inlinables",
        "find_literally",
        "literal_unroll",
        "LiteralPropagation",
        "nopython_rewrites",
        "nopython_supported_feature_validation",
        "ir_legalization",
        "annotate_types",
    }
)


class _Flags(compiler.Flags):  # type: ignore[misc]
    """They never change. Numba's own are hashed field by field, for each operator that it types."""

    __slots__ = ()
    __hash__ = object.__hash__

    def copy(self) -> "_Flags":
        return self


_FLAGS = _Flags()
_FLAGS.nrt = False
_FLAGS.error_model = "numpy"
_FLAGS.no_compile = True
_FLAGS.no_cpython_wrapper = True
_FLAGS.no_cfunc_wrapper = True


@cache
def compile_part(function: Callable[..., Any], arguments: tuple[Any, ...], is_inlined: bool) -> Any:
    """Numba's `CompileResult` for these types of arguments."""
    context = cpu_target.target_context
    library = _PartLibrary(context.codegen(), function, is_inlined)
    with event.trigger_event(PART_EVENT):
        return compiler.compile_extra(
            _typing(), context, function, arguments, None, _FLAGS, {}, library, Pipeline
        )


@cache
def _typing() -> Any:
    """Numba's typing context, with a memory. Inference asks the same questions over and over."""
    context = cpu_target.typing_context
    answers: dict[Any, Any] = {}

    def resolve_function_type(function: Any, positional: Any, named: Any) -> Any:
        if not isinstance(function, types.Type):  # the arguments may then be values
            return context.resolve_function_type(function, positional, named)
        key = function, *positional, *dict(named).items()
        if key not in answers:
            answers[key] = context.resolve_function_type(function, positional, named)
        return answers[key]

    remembering = copy(context)
    remembering.resolve_function_type = resolve_function_type
    remembering.resolve_getattr = cache(context.resolve_getattr)
    return remembering


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    """The passes for a function that allocates nothing."""

    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_Typing if step is NopythonTypeInference else step, title)
            for step, title in manager.passes
            if step.name() not in _IDLE_PASSES
        ]
        manager.add_pass_after(_Unpacking, IRProcessing)
        manager.finalize()
        return [manager]


@register_pass(mutates_CFG=True, analysis_only=False)
class _Typing(NopythonTypeInference):  # type: ignore[misc]
    """Lets a part return a slice. Without reference counts, Numba would refuse that."""

    _name = "floorplan_typing"

    def run_pass(self, state: Any) -> bool:
        context = state.targetctx
        state.targetctx = context.subtarget(enable_nrt=True)
        super().run_pass(state)
        state.targetctx = context
        check_result(state.return_type)
        return True


@register_pass(mutates_CFG=False, analysis_only=False)
class _Unpacking(FunctionPass):  # type: ignore[misc]
    """Lets a part unpack a `Reference`, as it would the tuple."""

    _name = "floorplan_unpacking"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            statements = block.body
            block.body = []
            for statement in statements:
                value = statement.value if isinstance(statement, ir.Assign) else None
                if isinstance(value, ir.Expr) and value.op == "exhaust_iter":
                    value.value = _call(block, unpackable, value.value)
                elif isinstance(value, ir.Expr) and value.op == "call" and value.vararg:
                    value.vararg = _call(block, unpackable, value.vararg)
                block.append(statement)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True


def _call(block: Any, function: Any, argument: Any) -> Any:
    """Append a call to a block, and give the variable of its result."""
    where = argument.loc
    callee = block.scope.make_temp(where)
    result = block.scope.make_temp(where)
    block.append(ir.Assign(ir.Global("function", function, where), callee, where))
    block.append(ir.Assign(ir.Expr.call(callee, [argument], (), where), result, where))
    return result


class _PartLibrary(JITCodeLibrary):  # type: ignore[misc]
    """One function's code, which becomes machine code only in the libraries that link it."""

    def __init__(self, codegen: Any, function: Callable[..., Any], is_inlined: bool) -> None:
        super().__init__(codegen, function.__qualname__)
        self._is_inlined = is_inlined
        self._has_long_loops = _has_long_loops(function)

    def add_ir_module(self, module: Any) -> None:
        for function in _defined(module):
            if self._is_inlined:
                function.attributes.add("alwaysinline")
            else:
                self._mark_references(function)
        super().add_ir_module(module)

    def _mark_references(self, function: Any) -> None:
        """No store changes what they point to, so loops need not load their fields again."""
        for argument in function.args[HIDDEN_ARGUMENTS:]:
            target = getattr(argument.type, "pointee", None)
            if isinstance(target, LiteralStructType):
                argument.add_attribute("noalias")
                argument.attributes.dereferenceable = target.get_abi_size(self.codegen.target_data)

    def finalize(self) -> None:
        if self._is_inlined and self._has_long_loops:
            # Once inside a caller with `short_loops`, they would no longer be vectorised.
            self._final_module = self._with_callees()
            self._linking_libraries.clear()
            self._optimize_final_module()
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        module = self._with_callees()
        _let_link_again(_defined(module))
        return module

    def _with_callees(self) -> Any:
        module = self._final_module.clone()
        own = {function.name for function in _defined(module)}
        callees = self._callees()
        # Parts go first: LLVM takes from the other libraries only what is already called.
        for library in callees:
            if isinstance(library, _PartLibrary):
                module.link_in(library._final_module, preserve=True)
        for library in callees:
            if not isinstance(library, _PartLibrary):
                module.link_in(library._get_module_for_linking(), preserve=True)
        _let_link_again([function for function in _defined(module) if function.name not in own])
        return module

    def _callees(self) -> list[Any]:
        """The libraries that it calls, also through other parts, once each."""
        found: dict[Any, None] = {}
        waiting = list(self._linking_libraries)
        while waiting:
            library = waiting.pop()
            if library not in found and isinstance(library, _PartLibrary):
                waiting += library._linking_libraries
            found[library] = None
        return list(found)


def _defined(module: Any) -> list[Any]:
    return [function for function in module.functions if not function.is_declaration]


def _let_link_again(functions: list[Any]) -> None:
    """LLVM then merges their copies, and drops those that it has inlined everywhere."""
    for function in functions:
        if function.linkage == Linkage.external:
            function.linkage = Linkage.linkonce_odr


def _has_long_loops(function: Callable[..., Any]) -> bool:
    loops = any("JUMP_BACKWARD" in step.opname for step in dis.get_instructions(function))
    return loops and short_loops.__name__ not in function.__code__.co_names
