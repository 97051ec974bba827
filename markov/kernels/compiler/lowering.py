"""Lower kernels to less LLVM code than Numba would, as compile time follows its volume.

Numba copies an array's whole descriptor for every element access, and passes a tuple of arrays as
up to a hundred scalars. LLVM removes all that again, slowly.
"""

from collections import Counter
from typing import Any

from numba import types
from numba.core import cgutils, datamodel, ir, lowering
from numba.np import arrayobj


class KernelLower(lowering.Lower):
    def init(self) -> None:
        super().init()
        self._values: dict[str, Any] = {}  # of the variables that need no stack slot
        self._constant_names: set[str] = set()
        if not self.context.enable_nrt:  # else a variable is released through its slot
            assigned = Counter(
                x.target.name for block in self.blocks.values() for x in block.find_insts(ir.Assign)
            )
            entry = self.blocks[min(self.blocks)].find_insts(ir.Assign)
            self._constant_names = {x.target.name for x in entry if assigned[x.target.name] == 1}

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._constant_names:
            self._values[name] = value
        else:
            super().storevar(value, name, argidx)

    def loadvar(self, name: str) -> Any:
        return self._values[name] if name in self._values else super().loadvar(name)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if (pointer := self._get_element_pointer(value, index)) is None:
            return super().lower_getitem(resty, expr, value, index, signature)
        array_type = self.typeof(value.name)
        element = arrayobj.load_item(self.context, self.builder, array_type, pointer)
        return self.context.cast(self.builder, element, array_type.dtype, resty)

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> Any:
        if (pointer := self._get_element_pointer(target_var, index_var)) is None:
            return super().lower_setitem(target_var, index_var, value_var, signature)
        array_type = self.typeof(target_var.name)
        element = self._cast_var(value_var, array_type.dtype)
        return arrayobj.store_item(self.context, self.builder, array_type, element, pointer)

    def _get_element_pointer(self, array: Any, index: Any) -> Any:
        """Return the address of `array[index]`; None unless it is one element of a C array.

        A negative index is not wrapped, which would double the instructions.
        """
        array_type, index_type = self.typeof(array.name), self.typeof(index.name)
        is_tuple = isinstance(index_type, types.BaseTuple)
        part_types = list(index_type) if is_tuple else [index_type]
        if not (
            isinstance(array_type, types.Buffer)
            and (array_type.layout, array_type.ndim) == ("C", len(part_types))
            and all(isinstance(part_type, types.Integer) for part_type in part_types)
        ):
            return None
        builder, model = self.builder, self.context.data_model_manager[array_type]
        descriptor, value = self.loadvar(array.name), self.loadvar(index.name)
        parts = cgutils.unpack_tuple(builder, value) if is_tuple else [value]
        offset, *others = (
            self.context.cast(builder, part, part_type, types.intp)
            for part, part_type in zip(parts, part_types, strict=True)
        )
        for axis, part in enumerate(others, 1):
            length = builder.extract_value(model.get(builder, descriptor, "shape"), axis)
            offset = builder.add(builder.mul(offset, length), part)
        return builder.gep(model.get(builder, descriptor, "data"), [offset])


def create_argument_packer(manager: Any, argument_types: Any) -> Any:
    """Return an `ArgPacker` that passes each named tuple as one LLVM value."""
    return datamodel.ArgPacker(_UnflattenedModels(manager), argument_types)


class _UnflattenedModels:
    def __init__(self, manager: Any) -> None:
        self._manager = manager

    def lookup(self, numba_type: Any) -> Any:
        model = self._manager.lookup(numba_type)
        if isinstance(numba_type, types.BaseNamedTuple):
            return datamodel.models.PrimitiveModel(
                self._manager, numba_type, model.get_value_type()
            )
        return model
