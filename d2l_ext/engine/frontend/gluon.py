"""Shortcuts in Gluon: a layer's call, and updating all parameters together."""

import functools
import os
import sys
from typing import Any

from mxnet import ndarray, numpy, optimizer
from mxnet.context import current_context
from mxnet.gluon import HybridBlock, block
from mxnet.ndarray import NDArray

from d2l_ext.engine.dispatch import batch_updates

# The update of each is one in-place operator, which can wait for those of the other parameters.
_SINGLE_OPERATOR_OPTIMIZERS = (optimizer.Adam, optimizer.NAG, optimizer.RMSProp, optimizer.Signum)


def shorten_block_calls() -> None:
    stock_forward = HybridBlock.forward

    @functools.wraps(stock_forward)
    def forward(self: Any, x: Any, *args: Any) -> Any:
        if args or self._active or not isinstance(x, NDArray):
            return stock_forward(self, x, *args)
        own, context = x.handle.context, current_context()
        if own.kind != context.device_typeid or own.index != context.device_id:
            with x.context:
                return forward(self, x)
        params = {}
        for name, param in self._reg_params.items():
            if param._data is None:  # Its initialisation is deferred, or missing.
                return stock_forward(self, x)
            params[name] = param.data(context)
        return self.hybrid_forward(ndarray, x, **params)

    def check_outputs(out: Any) -> None:
        if type(out) is not numpy.ndarray:
            stock_check(out)  # It has four imports.

    stock_check = block._check_all_np_ndarrays
    HybridBlock.forward, block._check_all_np_ndarrays = forward, check_outputs


def fuse_updates() -> None:
    stock_init, stock_update = optimizer.SGD.__init__, optimizer.Updater.__call__

    @functools.wraps(stock_init)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        stock_init(self, *args, **kwargs)
        if "MXNET_OPTIMIZER_AGGREGATION_SIZE" not in os.environ:
            self.aggregate_num = sys.maxsize  # Parameters in one call. MXNet's default is 4.

    @functools.wraps(stock_update)
    def update(self: Any, index: Any, grad: Any, weight: Any) -> None:
        if (
            type(self.optimizer) in _SINGLE_OPERATOR_OPTIMIZERS
            and not self.optimizer.multi_precision
        ):
            with batch_updates():
                stock_update(self, index, grad, weight)
        else:
            stock_update(self, index, grad, weight)

    optimizer.SGD.__init__, optimizer.Updater.__call__ = __init__, update
