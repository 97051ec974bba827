"""LLVM modules for kernels and their callees.

Numba optimises every function three times and emits machine code for it, and does so again in each
caller. Here a callee is only simplified, and a kernel is optimised once, with its callees inside.
"""

from typing import Any

from llvmlite import binding
from numba.core import codegen


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class CalleeLibrary(_Library):
    """Code that is linked into kernels, and never run by itself."""

    def _optimize_final_module(self) -> None:
        manager = binding.create_new_module_pass_manager()
        manager.add_always_inliner_pass()
        manager.add_sroa_pass()
        manager.add_instruction_combine_pass()
        manager.add_simplify_cfg_pass()
        manager.add_global_dead_code_eliminate_pass()
        manager.run(self._final_module, self._codegen._pass_builder())

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        # Only the wrapper that Python calls is exported, so that no function is emitted twice.
        for function in self._final_module.functions:
            if not (function.is_declaration or function.name.startswith("_ZN7cpython")):
                function.linkage = "internal"
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)
