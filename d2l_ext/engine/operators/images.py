"""Reading, resizing and augmenting images, shaped (height, width, channels) or batches of those.

MXNet uses OpenCV. Pillow and PyTorch give the same pixels to within one level of 255.
"""

import io
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from d2l_ext.engine.operators.registry import Floats, Shape, operator

Interpolation = Literal[0, 1, 2, 3, 4]  # Nearest, linear, cubic, by area, Lanczos.

_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_LUMA_WEIGHTS = 0.299, 0.587, 0.114
# The principal components of ImageNet's colours, each times its eigenvalue.
_PRINCIPAL_COMPONENTS = np.array(
    [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]
) * [55.46, 4.794, 1.148]


def _decode(content: bytes, flag: int, to_rgb: bool) -> Tensor:
    from PIL import Image

    if content.startswith(_JPEG_START):  # OpenCV accepts a truncated file, and Pillow would not.
        content += _JPEG_END
    with Image.open(io.BytesIO(content)) as image:
        if image.mode.startswith("I;16"):  # Pillow would clip these, where OpenCV scales them.
            image = Image.fromarray((np.array(image) >> 8).astype(np.uint8))  # type: ignore[assignment]
        pixels = torch.from_numpy(np.atleast_3d(np.array(image.convert("RGB" if flag else "L"))))
    return pixels if to_rgb else pixels.flip(2)


@operator("_cvimread")
def read(*, filename: str, flag: Literal[0, 1] = 1, to_rgb: bool = True) -> Tensor:
    return _decode(Path(filename).read_bytes(), flag, to_rgb)


@operator("_cvimdecode")
def decode(buf: Tensor, *, flag: Literal[0, 1] = 1, to_rgb: bool = True) -> Tensor:
    return _decode(buf.cpu().numpy().tobytes(), flag, to_rgb).to(buf.device)


def _cast_like(values: Tensor, image: Tensor) -> Tensor:
    return (values.clamp(0, 255) if image.dtype is torch.uint8 else values).to(image.dtype)


def _to_floats(image: Tensor) -> Tensor:
    return image if image.is_floating_point() else image.float()


def _compute_area_weights(old: int, new: int, is_shrinking: bool) -> np.ndarray:
    """(new, old): how much of each new pixel each old one covers."""
    edges, pixels = np.arange(new + 1)[:, None] * old / new, np.arange(old)
    if not is_shrinking:  # If either axis grows, OpenCV blends just two neighbours on both.
        first = np.floor(edges[:-1])
        fraction = np.maximum(np.arange(1, new + 1)[:, None] - (first + 1) * new / old, 0) % 1
        return (pixels == first) * (1 - fraction) + (
            pixels == np.minimum(first + 1, old - 1)
        ) * fraction
    covered = np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)
    return covered.clip(0) * new / old


def _compute_lanczos_weights(old: int, new: int, is_shrinking: bool) -> np.ndarray:
    """(new, old): a windowed sinc over the eight nearest pixels, with the border repeated."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres) + np.arange(-3, 5)
    values = np.sinc(centres - taps) * np.sinc((centres - taps) / 4)
    weights = np.zeros((new, old))
    np.add.at(weights, (np.arange(new)[:, None], taps.clip(0, old - 1).astype(int)), values)
    return weights / weights.sum(axis=1, keepdims=True)


@operator("_cvimresize")
def resize_to(src: Tensor, *, w: int, h: int, interp: Interpolation = 1) -> Tensor:
    planes = _to_floats(src).movedim(-1, -3)
    height, width = planes.shape[-2:]
    if interp <= 2:
        batch = planes if src.ndim == 4 else planes[None]
        mode = ["nearest", "bilinear", "bicubic"][interp]
        planes = F.interpolate(batch, (h, w), mode=mode).reshape(*planes.shape[:-2], h, w)
    else:
        compute_weights = _compute_area_weights if interp == 3 else _compute_lanczos_weights
        is_shrinking = h <= height and w <= width
        row_weights, column_weights = (
            planes.new_tensor(compute_weights(*n, is_shrinking)) for n in [(height, h), (width, w)]
        )
        planes = row_weights @ planes @ column_weights.T
    resized = planes.movedim(-3, -1)
    return _cast_like(resized if src.is_floating_point() else resized.round_(), src)


@operator("_image_resize")
def resize(
    data: Tensor, *, size: Shape, keep_ratio: bool = False, interp: Interpolation = 1
) -> Tensor:
    """`size` is (width, height) or one side: with `keep_ratio`, the shorter."""
    height, width = data.shape[-3:-1]
    if len(size) == 1 and keep_ratio:
        size = tuple(side * size[0] // min(height, width) for side in (width, height))
    return resize_to(data, w=size[0], h=size[-1], interp=interp)


@operator("_image_crop")
def crop(data: Tensor, *, x: int, y: int, width: int, height: int) -> Tensor:
    return data.narrow(-3, y, height).narrow(-2, x, width)


@operator("_cvcopyMakeBorder")
def add_border(
    src: Tensor,
    *,
    top: int,
    bot: int,
    left: int,
    right: int,
    type: Literal[0] = 0,  # Of one colour.
    value: float = 0,
    values: Floats = (),
) -> Tensor:
    height, width, channels = src.shape
    colour = src.new_tensor([*(values or [value] * channels), 0, 0, 0][:channels])
    canvas = colour.repeat(top + height + bot, left + width + right, 1)
    canvas[top : top + height, left : left + width] = src
    return canvas


@operator("_image_to_tensor", result_dtype=torch.float32)
def to_tensor(data: Tensor) -> Tensor:
    if data.ndim not in (3, 4):
        raise ValueError(f"expected 3-D or 4-D data, got shape {tuple(data.shape)}")
    planes = data.movedim(-1, -3).contiguous()
    return (planes.float() if data.is_floating_point() else planes) / 255  # Integers give float32.


@operator("_image_normalize")
def normalize(data: Tensor, *, mean: Floats = (0,), std: Floats = (1,)) -> Tensor:
    """Here the channels come first, as after `to_tensor`."""
    channel_count = data.shape[-3] if data.ndim in (3, 4) else 0
    if channel_count not in (1, 3):
        raise ValueError(f"expected data of shape ([batch,] 1 or 3, h, w), got {tuple(data.shape)}")
    if not {len(mean), len(std)} <= {1, 3}:
        raise ValueError(f"expected 1 or 3 values each, got {mean=} and {std=}")
    channels = zip(data.unbind(-3), cycle(mean), cycle(std))
    return torch.stack([(channel - shift) / scale for channel, shift, scale in channels], -3).to(
        data.dtype
    )


def _draw_uniform(low: float, high: float) -> float:
    return low + (high - low) * torch.rand((), device="cpu").item()


def _define_flips(direction: str, axis: int) -> None:
    @operator(f"_image_flip_{direction}")
    def flip(data: Tensor) -> Tensor:
        return data.flip(axis)

    @operator(f"_image_random_flip_{direction}")
    def flip_randomly(data: Tensor) -> Tensor:
        return data.flip(axis) if _draw_uniform(0, 1) < 0.5 else data


_define_flips("left_right", -2)
_define_flips("top_bottom", -3)


def _adjust_brightness(pixels: Tensor, factor: float) -> Tensor:
    return pixels * factor


def _adjust_contrast(pixels: Tensor, factor: float) -> Tensor:
    grey = pixels @ pixels.new_tensor(_LUMA_WEIGHTS) if pixels.shape[-1] > 1 else pixels
    return pixels * factor + grey.mean() * (1 - factor)


def _adjust_saturation(pixels: Tensor, factor: float) -> Tensor:
    """As in MXNet, the grey level has only its blue term, so that both train on equal images."""
    if pixels.shape[-1] == 1:
        return pixels
    return pixels * factor + pixels[..., 2:] * _LUMA_WEIGHTS[2] * (1 - factor)


def _adjust_hue(pixels: Tensor, factor: float) -> Tensor:
    """Rotate the hue by `factor` turns. The largest and smallest channel values are kept."""
    if pixels.shape[-1] == 1:
        return pixels
    maximum, max_channel = pixels.max(-1, keepdim=True)
    chroma = maximum - pixels.amin(-1, keepdim=True)
    difference = pixels.gather(-1, (max_channel + 1) % 3) - pixels.gather(-1, (max_channel + 2) % 3)
    hue_sector = 2 * max_channel + difference / chroma.clamp(min=1e-12) + 6 * factor
    offset = (hue_sector + pixels.new_tensor([5, 3, 1])) % 6
    return maximum - chroma * torch.minimum(offset, 4 - offset).clamp(0, 1)


def _adjust_randomly(
    transform: Callable[[Tensor, float], Tensor],
    data: Tensor,
    *,
    min_factor: float,
    max_factor: float,
) -> Tensor:
    return _cast_like(transform(_to_floats(data), _draw_uniform(min_factor, max_factor)), data)


for _transform in (_adjust_brightness, _adjust_contrast, _adjust_saturation, _adjust_hue):
    operator(f"_image_random{_transform.__name__.removeprefix('_adjust')}")(
        partial(_adjust_randomly, _transform)
    )


@operator("_image_random_color_jitter")
def jitter_color(
    data: Tensor, *, brightness: float, contrast: float, saturation: float, hue: float
) -> Tensor:
    transforms = [(_adjust_brightness, 1, brightness), (_adjust_contrast, 1, contrast)]
    transforms += [(_adjust_saturation, 1, saturation), (_adjust_hue, 0, hue)]
    for index in torch.randperm(4, device="cpu").tolist():
        transform, neutral, amount = transforms[index]
        if amount > 0:
            data = _adjust_randomly(
                transform, data, min_factor=neutral - amount, max_factor=neutral + amount
            )
    return data


@operator("_image_adjust_lighting")
def adjust_lighting(data: Tensor, *, alpha: Floats) -> Tensor:
    if data.shape[-1] == 1:
        return data
    return _cast_like(
        _to_floats(data) + _to_floats(data).new_tensor(_PRINCIPAL_COMPONENTS @ alpha), data
    )


@operator("_image_random_lighting")
def random_lighting(data: Tensor, *, alpha_std: float = 0.05) -> Tensor:
    return adjust_lighting(data, alpha=tuple((torch.randn(3, device="cpu") * alpha_std).tolist()))
