"""Reject training labels outside the model's outputs, without stalling the device.

Gluon's losses clip such a label to the nearest class, and train on it without an error.
"""

from mxnet import nd
from mxnet.ndarray import NDArray

from d2l_ext.classifier.metrics import Batches
from d2l_ext.datasets.accelerator import is_on_host
from d2l_ext.datasets.batches import ImageBatches


class LabelValidator:
    """Checks the labels of `batches` where they already are, so that no step waits for a GPU.

    Call `update` for every batch, and `validate` wherever the loop synchronizes anyway.
    """

    def __init__(self, batches: Batches) -> None:
        self._all_labels = batches.labels if type(batches) is ImageBatches else None
        self._num_outputs = 0
        self._device_range: tuple[NDArray, NDArray] | None = None  # The running minimum, maximum.

    def update(self, y: NDArray, num_outputs: int) -> None:
        """Check labels in host memory now. For labels on a device, only extend their range."""
        is_first_batch, self._num_outputs = not self._num_outputs, num_outputs
        if self._all_labels is not None:
            if is_first_batch:
                self._check_range(self._all_labels.min(), self._all_labels.max())
        elif is_on_host(y.context):
            labels = y.asnumpy()
            self._check_range(labels.min(), labels.max())
        else:
            labels = y.as_nd_ndarray().astype("float32", copy=False)
            low, high = labels.min(), labels.max()
            if self._device_range:
                low = nd.minimum(low, self._device_range[0].as_in_context(y.context))
                high = nd.maximum(high, self._device_range[1].as_in_context(y.context))
            self._device_range = low, high
            if is_first_batch:
                self.validate()

    def validate(self) -> None:
        """Read the range of the labels on a device, and check it. Blocks until it is computed."""
        if self._device_range:
            self._check_range(*(bound.asscalar() for bound in self._device_range))

    def _check_range(self, low: float, high: float) -> None:
        if not 0 <= low <= high <= self._num_outputs - 1:
            raise ValueError(
                f"the model has {self._num_outputs} outputs, so labels must be in "
                f"[0, {self._num_outputs - 1}]; got label {float(high if low >= 0 else low):g}"
            )
