"""The two ways to run a symbol: as a hybridized block does, and bound to fixed arrays."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from torch import Tensor

from d2l_ext.engine.arrays import Array, normalize_tensor
from d2l_ext.engine.c_api.arrays import NEW_ARRAYS, get_optional_arrays
from d2l_ext.engine.c_api.autograd import ADD_GRADIENT, NO_GRADIENT
from d2l_ext.engine.c_api.library import (
    ERRORS,
    HandleTable,
    Ref,
    c_function,
    get_value,
    put_list,
    put_value,
    raise_mxnet_error,
)
from d2l_ext.engine.c_api.symbols import SYMBOLS, format_graph
from d2l_ext.engine.devices import HOST, DeviceContext, get_context
from d2l_ext.engine.frontend.calls import (
    call_kernel,
    call_kernel_into,
    get_array_type,
    unwrap_arrays,
)
from d2l_ext.engine.operators import Kernel
from d2l_ext.engine.state import UnsupportedError
from d2l_ext.engine.symbolic.evaluation import Observer, bind_graph
from d2l_ext.engine.symbolic.executor import Executor
from d2l_ext.engine.symbolic.graphs import Graph, Node

Monitor = Callable[[bytes, bytes, int], None]  # An array's name, its operator's, and its handle.

EXECUTORS: HandleTable[Executor] = HandleTable()
c_function("MXExecutorFree")(EXECUTORS.free)


class CachedGraph(dict[DeviceContext, Kernel]):
    """A hybridized block's graph, as a kernel for each context."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.monitor: tuple[Monitor, bool] | None = None

    def __missing__(self, context: DeviceContext) -> Kernel:
        observer = self.monitor and _make_observer(*self.monitor, context, reports_variables=False)
        try:
            self[context] = kernel = bind_graph(self.graph, context, observer)
        except ERRORS as error:
            raise_mxnet_error(error)
        return kernel


def replace_cached_op(mx: ModuleType) -> None:
    """A `CachedOp`'s flags only tune MXNet's use of memory, so they are ignored."""

    def __init__(self: Any, sym: Any, flags: object = ()) -> None:
        self.handle, self._monitor_callback = CachedGraph(SYMBOLS.lookup(sym.handle).copy()), None
        self.is_np_sym = isinstance(sym, mx.sym.np._Symbol)

    def __call__(self: Any, *args: Any, out: Any = None) -> Any:
        arrays = unwrap_arrays(args)
        kernel = self.handle[arrays[0].context if arrays else HOST]
        if out is None:
            return call_kernel(kernel, arrays, get_array_type(self.is_np_sym))
        return call_kernel_into(kernel, arrays, out)

    mx.nd.CachedOp.__init__, mx.nd.CachedOp.__call__ = __init__, __call__
    del mx.nd.CachedOp.__del__


@c_function("MXCachedOpRegisterOpHook")
def set_cached_op_monitor(cached: CachedGraph, callback: Any, includes_inputs: Any) -> None:
    cached.monitor = (lambda *args: callback(*args, None)), bool(get_value(includes_inputs))
    cached.clear()


@c_function("MXExecutorSetMonitorCallbackEX")
def set_executor_monitor(handle: Any, callback: Any, data: Any, includes_inputs: Any) -> None:
    def monitor(name: bytes, operator_name: bytes, array_handle: int) -> None:
        callback(name, array_handle, data)

    executor = EXECUTORS.lookup(handle)
    executor.set_observer(_make_observer(monitor, get_value(includes_inputs), executor.context))


def _make_observer(
    monitor: Monitor, includes_inputs: bool, context: DeviceContext, reports_variables: bool = True
) -> Observer:
    def observe(node: Node, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        assert node.operator is not None
        named = []
        if includes_inputs:
            names = node.input_names or [f"arg{index}" for index in range(len(inputs))]
            if node.operator.name.endswith("Activation"):  # Its input has no name in MXNet.
                names = ["input0"]
            for name, source, tensor in zip(names, node.inputs, inputs, strict=True):
                if source.node.operator is None and reports_variables:
                    named.append((source.name, tensor))
                named.append((f"{node.name}_{name}", tensor))
        named += zip((output.name for output in node.outputs), outputs, strict=True)
        for name, tensor in named:
            handle = NEW_ARRAYS.add(Array(normalize_tensor(tensor.data), context))
            monitor(name.encode(), node.operator.name.encode(), handle)
            NEW_ARRAYS.pop(handle, None)  # Unless the callback has made an NDArray of it.

    return observe


@c_function("MXExecutorBindEX")
def bind_executor(handle: Any, kind: Any, index: Any, group_count: Any, *rest: Any) -> None:
    _, _, _, count, arguments, gradient_handles, requests, _, auxiliary, _, out = rest
    if get_value(group_count):
        raise UnsupportedError("group2ctx")
    graph = SYMBOLS.lookup(handle).copy()
    arrays = dict(zip([*graph.arguments, *graph.auxiliary], [*arguments, *auxiliary], strict=True))
    buffers = get_optional_arrays(gradient_handles, get_value(count))
    gradients = {
        node: (buffer, request == ADD_GRADIENT)
        for node, buffer, request in zip(graph.arguments, buffers, requests, strict=False)
        if buffer is not None and request != NO_GRADIENT
    }
    context = get_context(get_value(kind), get_value(index))
    EXECUTORS.put(out, Executor(graph, context, arrays, gradients))


@c_function("MXExecutorOutputs")
def get_outputs(handle: Any, size: Ref, out: Ref) -> None:
    executor = EXECUTORS.lookup(handle)
    arrays = [Array(tensor.data, executor.context) for tensor in executor.outputs]
    put_list(size, out, list(map(NEW_ARRAYS.add, arrays)))


@c_function("MXExecutorForward")
def run_forward(handle: Any, is_training: Any) -> None:
    EXECUTORS.lookup(handle).run_forward(bool(get_value(is_training)))


@c_function("MXExecutorBackwardEx")
def run_backward(handle: Any, count: Any, head_gradients: Any, is_training: Any) -> None:
    EXECUTORS.lookup(handle).run_backward(get_optional_arrays(head_gradients, get_value(count)))


@c_function("MXExecutorPrint")
def format_executor(handle: Any, out: Ref) -> None:
    """`Module` parses the last lines. Nothing but the outputs stays allocated between passes."""
    executor = EXECUTORS.lookup(handle)
    megabytes = sum(output.nbytes for output in executor.outputs) >> 20
    totals = f"Total {megabytes} MB allocated\nTotal 0 TempSpace resource requested\n"
    put_value(out, (format_graph(executor.graph) + totals).encode())


@c_function("MXExecutorGetOptimizedSymbol")
def get_symbol(handle: Any, out: Ref) -> None:
    SYMBOLS.put(out, EXECUTORS.lookup(handle).graph.copy())
