"""A data set's images as bytes on each GPU, where batches are gathered, resized and scaled."""

import mxnet as mx
import numpy as np
from mxnet import nd
from mxnet.ndarray import NDArray

# The card holds a data set twice: in its own order and in the epoch's. A larger one stays on the
# host, to leave the card to the model.
MAX_BYTES = 2**28


class DeviceImages:
    """Uploads `images` to a context when a batch is first requested there."""

    def __init__(self, images: np.ndarray) -> None:
        self.images = images
        self._copies: dict[mx.Context, NDArray] = {}

    def get_images(self, ctx: mx.Context) -> NDArray:
        if ctx not in self._copies:
            self._copies[ctx] = nd.array(self.images[..., None], ctx, "uint8")
        return self._copies[ctx]


class DeviceEpoch:
    """One pass over `source` in the given `order`. `size` is `(width, height)`, or None."""

    def __init__(
        self,
        source: DeviceImages,
        labels: np.ndarray,
        order: np.ndarray,
        size: tuple[int, int] | None,
    ) -> None:
        self.source, self.size, self.table = source, size, np.stack([order, labels[order]])
        self._tables: dict[mx.Context, NDArray] = {}
        self._ordered_images: dict[mx.Context, NDArray] = {}

    def make_features(self, rows: slice, ctx: mx.Context) -> NDArray:
        if ctx not in self._ordered_images:  # In the epoch's order, so that a batch is a slice.
            self._ordered_images[ctx] = self.source.get_images(ctx).take(self._get_table(ctx)[0])
        pixels = self._ordered_images[ctx][rows]
        return nd.image.to_tensor(nd.image.resize(pixels, self.size) if self.size else pixels)

    def make_labels(self, rows: slice, ctx: mx.Context) -> NDArray:
        return self._get_table(ctx)[1, rows].copy()

    def _get_table(self, ctx: mx.Context) -> NDArray:
        """Return the epoch's image indexes and their labels, as two rows."""
        if ctx not in self._tables:
            self._tables[ctx] = nd.array(self.table, ctx, "int32")
        return self._tables[ctx]
