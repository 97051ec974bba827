"""Numba's pipeline, reduced to what kernels need.

Numba would optimise each called function and emit machine code for it, once for every combination
of constant arguments. Here a callee is lowered once, and optimised only inside its kernel.
"""

import functools
import inspect
from typing import Any

from numba import types
from numba.core import (
    compiler,
    compiler_machinery,
    ir,
    ir_utils,
    typed_passes,
    untyped_passes,
)
from numba.core.registry import cpu_target
from numba.core.typing import templates

from markov.kernels import registry
from markov.kernels.compiler.intrinsics import BINARY_REPLACEMENTS, REPLACEMENTS
from markov.kernels.compiler.libraries import CalleeLibrary, KernelLibrary
from markov.kernels.compiler.lowering import KernelLower, create_argument_packer
from markov.kernels.registry import Callee


@functools.cache
def _compile_callee(callee: Callee, argument_types: tuple[Any, ...]) -> Any:
    """Lower a callee, and return its signature."""
    flags: Any = compiler.Flags()
    flags.nrt, flags.forceinline, flags.error_model = callee.allocates, callee.is_inlined, "numpy"
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.enable_ssa = True
    contexts = cpu_target.typing_context, cpu_target.target_context
    library = CalleeLibrary(cpu_target.target_context.codegen(), callee.function.__name__)
    result = compiler.compile_extra(
        *contexts, callee.function, argument_types, None, flags, {}, library, Pipeline
    )
    cpu_target.target_context.insert_user_function(callee, result.fndesc, [library])
    return result.signature.replace(pysig=inspect.signature(callee.function))


@functools.cache
class _TypedCallee:
    """A value that Numba treats as a function, and compiles with `_compile_callee`."""

    def __init__(self, callee: Callee) -> None:
        class Template(templates.AbstractTemplate):
            key = callee

            def generic(self, arguments: Any, keywords: Any) -> Any:
                return _compile_callee(callee, tuple(map(_widen_type, arguments)))

        self._numba_type_ = types.Function(Template)


def _widen_type(numba_type: Any) -> Any:
    """Pass narrow integers and constants as int64, so that a callee needs one signature."""
    numba_type = types.unliteral(numba_type)
    is_narrow = numba_type in types.integer_domain - {types.int64, types.uint64}
    return types.int64 if is_narrow else numba_type


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _ResolveCalls(compiler_machinery.FunctionPass):
    """Redirects calls of registered functions, registered methods and intrinsics."""

    _name = "markov_resolve_calls"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function_ir = state.func_ir
        # By identity: IR nodes compare by content, and CPython copies the call in
        # `f(a if c else b)` into both branches, so several calls can share one definition.
        assignments = {
            id(statement.value): statement
            for block in function_ir.blocks.values()
            for statement in block.find_insts(ir.Assign)
        }
        replacements = []
        for block in function_ir.blocks.values():
            for call in list(block.find_exprs("call")):
                definition = ir_utils.guard(ir_utils.get_definition, function_ir, call.func)
                target = _get_global_value(function_ir, definition)
                if target in registry.FUNCTIONS:
                    replacement = _TypedCallee(registry.FUNCTIONS[target])
                elif target in REPLACEMENTS:
                    replacement = REPLACEMENTS[target]
                elif target in BINARY_REPLACEMENTS and len(call.args) == 2:
                    replacement = BINARY_REPLACEMENTS[target]
                elif target is None and getattr(definition, "attr", None) in registry.METHODS:
                    replacement = _TypedCallee(registry.METHODS[definition.attr])
                    call.args = [definition.value, *call.args]
                else:
                    continue
                replacements.append((assignments[id(definition)], replacement))
        for statement, replacement in replacements:
            statement.value = ir.Global("callee", replacement, statement.loc)
        function_ir._definitions = ir_utils.build_definitions(function_ir.blocks)
        return True


def _get_global_value(function_ir: Any, definition: Any) -> Any:
    """Return the value of a global, a free variable or a module's attribute; otherwise None."""
    if isinstance(definition, ir.Global | ir.FreeVar):
        return definition.value
    if getattr(definition, "op", None) == "getattr":
        owner = ir_utils.guard(ir_utils.get_definition, function_ir, definition.value)
        if inspect.ismodule(module := _get_global_value(function_ir, owner)):
            return getattr(module, definition.attr)
    return None


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _LowerKernel(typed_passes.BaseNativeLowering):
    _name: Any = "markov_lower_kernel"
    lowering_class = KernelLower

    def run_pass(self, state: Any) -> bool:
        context = state.targetctx = state.targetctx.subtarget()
        context.get_arg_packer = functools.partial(
            create_argument_packer, context.data_model_manager
        )
        if state.library is None:
            state.library = KernelLibrary(context.codegen(), state.func_id.func_qualname)
            state.library.enable_object_caching()
        return super().run_pass(state)


class Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler_machinery.PassManager("markov")
        for compiler_pass in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            _ResolveCalls,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            # This inserts deletions, which do nothing without reference counts.
            *([typed_passes.IRLegalization] if self.state.flags.nrt else []),
            _LowerKernel,
            typed_passes.NoPythonBackend,
        ):
            pipeline.add_pass(compiler_pass)
        pipeline.finalize()
        return [pipeline]
