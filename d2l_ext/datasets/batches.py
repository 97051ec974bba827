"""Mini-batch iterators, and moving or splitting a batch across devices."""

import math
import random
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import starmap

import mxnet as mx
import numpy as np
from mxnet import nd
from mxnet.gluon.utils import split_and_load
from mxnet.ndarray import NDArray

from d2l_ext import settings
from d2l_ext.datasets import accelerator, fashion_mnist
from d2l_ext.datasets.buffers import PREFETCH_DEPTH, BufferPool, allocate, prefetch
from d2l_ext.datasets.device_images import MAX_BYTES, DeviceEpoch, DeviceImages
from d2l_ext.datasets.validation import validate_positive_integer

type Size = int | Sequence[int]


class ImageBatches:
    """Batches `[X, y]` over uint8 `images` `(n, height, width)` and `labels` `(n,)`.

    `X` is float32 in [0, 1], shaped `(batch, 1, height, width)`; `y` is int32. Each iteration is
    one epoch, and batches do not share memory.
    """

    def __init__(
        self,
        images: np.ndarray,
        labels: np.ndarray,
        batch_size: int,
        shuffle: bool = False,
        resize: Size | None = None,
        ctx: mx.Context | None = None,
    ) -> None:
        validate_positive_integer("batch_size", batch_size)
        if resize:
            for side in resize if isinstance(resize, Sequence) and len(resize) == 2 else [resize]:
                validate_positive_integer("resize", side)
        if images.dtype != np.uint8 or images.ndim != 3 or labels.shape != images.shape[:1]:
            raise ValueError(
                "expected uint8 images (n, height, width) and labels (n,), "
                f"got {images.dtype} images {images.shape} and labels {labels.shape}"
            )
        if labels.dtype.kind not in "biu":
            raise ValueError(f"labels must have an integer dtype; got {labels.dtype}")
        self.images, self.labels = images, labels
        self.batch_size, self.shuffle, self.resize = batch_size, shuffle, resize
        self.ctx = ctx or mx.cpu()
        self._device_images = DeviceImages(images)

    def __len__(self) -> int:
        return settings.limit_length(math.ceil(len(self.labels) / self.batch_size))

    def __iter__(self) -> Iterator[list[NDArray]]:
        order, slices = self._plan_epoch()
        if accelerator.has_engine_gpu() and self.images.nbytes <= MAX_BYTES:
            batches = self._iter_on_devices(order, slices)
        else:
            batches = self._iter_on_host(order[rows] for rows in slices)
        if mx.is_np_array():
            return ([array.as_np_ndarray() for array in batch] for batch in batches)
        return batches

    def iter_rows(self) -> Iterator[np.ndarray]:
        """Return one epoch as the indices of each batch's examples."""
        order, slices = self._plan_epoch()
        return (order[rows] for rows in slices)

    def _plan_epoch(self) -> tuple[np.ndarray, Iterator[slice]]:
        count = len(self.labels)
        order = np.random.permutation(count) if self.shuffle else np.arange(count)
        starts = settings.limit_batches(range(0, count, self.batch_size))
        return order, (slice(start, start + self.batch_size) for start in starts)

    def _iter_on_devices(
        self, order: np.ndarray, slices: Iterator[slice]
    ) -> Iterator[list[NDArray]]:
        """Yield batches that are computed on whichever device they are first moved to."""
        if self.images.flags.writeable or self._device_images.images is not self.images:
            self._device_images = DeviceImages(self.images)  # They may have changed.
        epoch = DeviceEpoch(self._device_images, self.labels, order, self._get_size())
        width, height = self._get_size() or self.images.shape[:0:-1]
        for rows in slices:
            count = len(order[rows])
            shape = count, 1, height, width
            X = accelerator.make_lazy_array(shape, "float32", partial(epoch.make_features, rows))
            y = accelerator.make_lazy_array((count,), "int32", partial(epoch.make_labels, rows))
            yield [X.as_in_context(self.ctx), y.as_in_context(self.ctx)]

    def _get_size(self) -> tuple[int, int] | None:
        """Return `resize` as `(width, height)`."""
        return tuple(np.broadcast_to(np.asarray(self.resize), 2).tolist()) if self.resize else None

    def _iter_on_host(self, batches: Iterator[np.ndarray]) -> Iterator[list[NDArray]]:
        for rows, pixels in (
            self._resize_batches(batches) if self.resize else self._gather_batches(batches)
        ):
            X, memory = allocate((len(rows), 1, *pixels.shape[1:]), np.float32)
            np.divide(pixels, np.float32(255), out=memory[:, 0])
            y, memory = allocate(rows.shape, np.int32)
            memory[:] = self.labels[rows]
            yield [X, y] if self.ctx == mx.cpu() else [X.copyto(self.ctx), y.copyto(self.ctx)]

    def _gather_batches(
        self, batches: Iterator[np.ndarray]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return ((rows, self.images.take(rows, axis=0)) for rows in batches)

    def _resize_batches(
        self, batches: Iterator[np.ndarray]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield `(rows, pixels)`, resized by the same operator as Gluon's `Resize` transform."""
        width, height = self._get_size() or (0, 0)
        scratch = BufferPool(PREFETCH_DEPTH + 1)

        def start_resize(
            rows: np.ndarray, pixels: np.ndarray
        ) -> tuple[np.ndarray, NDArray, np.ndarray]:
            resized, memory = scratch((len(rows), height, width, 1), np.uint8)
            source = nd.array(pixels[..., None], mx.cpu(), "uint8")
            return rows, nd.image.resize(source, (width, height), out=resized), memory

        for rows, resized, memory in prefetch(starmap(start_resize, self._gather_batches(batches))):
            resized.wait_to_read()
            yield rows, memory[..., 0]


def load_data_fashion_mnist(
    batch_size: int,
    resize: Size | None = None,
    root: fashion_mnist.Directory | None = None,
    ctx: mx.Context | None = None,
) -> tuple[ImageBatches, ImageBatches]:
    """Return Fashion-MNIST's training batches, reshuffled every epoch, and its test batches.

    `resize` is a side length or `(width, height)`. `root` is a directory with the four IDX files,
    by default the bundled one. Batches are placed on `ctx`.
    """

    def load_split(train: bool) -> ImageBatches:
        return ImageBatches(*fashion_mnist.read_split(train, root), batch_size, train, resize, ctx)

    return load_split(train=True), load_split(train=False)


def data_iter(
    batch_size: int, features: NDArray, labels: NDArray
) -> Iterator[tuple[NDArray, NDArray]]:
    """Yield one epoch of batches, shuffled by Python's `random`, on the arrays' own devices."""
    order = list(range(len(features)))
    random.shuffle(order)
    yield from iter_batches(order, batch_size, features, labels)


def iter_batches(
    order: Sequence[int] | np.ndarray, batch_size: int, features: NDArray, labels: NDArray
) -> Iterator[tuple[NDArray, NDArray]]:
    """Yield batches of the rows of `features` and `labels` at the indexes in `order`."""
    validate_positive_integer("batch_size", batch_size)
    if len(features) != len(labels):
        raise ValueError(
            f"features and labels must match in length; got {len(features)} and {len(labels)}"
        )
    for start in settings.limit_batches(range(0, len(order), batch_size)):
        rows = nd.array(order[start : start + batch_size], features.context, "int32")
        yield features.take(rows), labels.take(rows.as_in_context(labels.context))


def move_batch(batch: Sequence[NDArray], ctx: mx.Context | None) -> tuple[NDArray, NDArray]:
    """Return `(features, labels)` on `ctx`, or on the features' device if `ctx` is None."""
    X, y = batch
    ctx = ctx or X.context
    return X.as_in_context(ctx), y.as_in_context(ctx)


def split_batch(
    batch: Sequence[NDArray], ctx: Sequence[mx.Context]
) -> tuple[list[NDArray], list[NDArray], int]:
    """Split `batch` across the devices `ctx`; return feature parts, label parts and batch size."""
    features, labels = batch
    if accelerator.has_engine_gpu():  # Our batches are computed there, and split from there.
        features, labels = move_batch(batch, ctx[0])
    if labels.dtype != features.dtype:  # Not to features.dtype: uint8 turns 300 into 44.
        labels = labels.astype("float64" if features.dtype == np.float64 else "float32", copy=False)
    ctx = ctx[: len(features)]
    return (
        split_and_load(features, ctx, even_split=False),
        split_and_load(labels, ctx, even_split=False),
        len(features),
    )
