"""Cases of decoding, resizing and augmenting images."""

import io
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from .registry import FORWARD_ONLY, PIXELS, REPEATED, add_case


def encode_image(rng):
    kind = rng.choice("PNG", "JPEG")
    mode = rng.choice("RGB", "L", *["RGBA", "P"] * (kind == "PNG"))
    smooth = Image.fromarray(rng.image(3, "uint8")).resize((40, 30))
    # Uncompressed, as saved results may come from a Pillow with another zlib.
    smooth.convert(mode).save(file := io.BytesIO(), kind, compress_level=0)
    return rng.choice(*[file.getvalue()] * 5, b"no image"), rng.subset(
        to_rgb=False, flag=int(mode != "L")
    )


def draw_decode(rng):
    content, attributes = encode_image(rng)
    return [np.frombuffer(content, "uint8")], attributes


def draw_read(rng):
    content, attributes = encode_image(rng)
    Path("image").write_bytes(content)
    return [], {"filename": "image", **attributes}


def draw_resize(rng):
    images = rng.choice(image := rng.image(), np.stack([image] * 2))
    return [images], {
        "size": rng.choice(9, (7, 30)),
        **rng.subset(keep_ratio=True, interp=rng.integer(0, 4)),
    }


def draw_enhancement(rng):
    return [rng.image(3)], dict.fromkeys(["min_factor", "max_factor"], rng.choice(0.3, 0.9, 1.4))


_IMAGE = FORWARD_ONLY, PIXELS
add_case("_cvimdecode", draw_decode, *_IMAGE)
add_case("_cvimread", draw_read, *_IMAGE)
add_case(
    "_cvimresize",
    lambda rng: ([rng.image()], {"w": rng.integer(3, 20), "h": 6, "interp": rng.integer(0, 4)}),
    *_IMAGE,
)
add_case("_image_resize", draw_resize, *_IMAGE)
add_case(
    "_image_crop",
    lambda rng: ([rng.image()], {"x": 1, "y": 2, "width": rng.choice(3, 99), "height": 2}),
    *_IMAGE,
)
add_case(
    "_cvcopyMakeBorder",
    lambda rng: (
        [rng.image()],
        {"top": 1, "bot": 0, "left": 2, "right": 3, **rng.subset(value=9, values=(1, 2, 3))},
    ),
    *_IMAGE,
)
# Of an odd size, MXNet forgets to copy the middle row or column.
add_case(
    "_image_flip_left_right _image_flip_top_bottom",
    lambda rng: ([rng.image()[:4, :4]], {}),
    FORWARD_ONLY,
)
add_case("_image_to_tensor", lambda rng: ([rng.image()], {}), FORWARD_ONLY)
add_case(
    "_image_normalize",
    lambda rng: (
        [rng.floats(3, 2, 2)],
        {"mean": rng.choice(1, (1, 2, 3)), "std": rng.choice(2, (2, 3, 4))},
    ),
)
add_case(
    "_image_random_brightness _image_random_contrast _image_random_saturation _image_random_hue",
    draw_enhancement,
    *_IMAGE,
)
add_case("_image_adjust_lighting", lambda rng: ([rng.image(3)], {"alpha": (0.2, -0.5, 1)}), *_IMAGE)
_JITTERS = ("brightness", "contrast", "saturation", "hue")
add_case(
    "_image_random_flip_left_right _image_random_flip_top_bottom",
    lambda rng: ([rng.image(3)[:2, :2]], {}),
    REPEATED,
)
add_case(
    "_image_random_lighting",
    lambda rng: ([rng.image(3)[:1, :1]], rng.subset(alpha_std=0.3)),
    REPEATED,
)
add_case(
    "_image_random_color_jitter",
    lambda rng: (
        [rng.image(3)[:2, :1]],
        dict.fromkeys(_JITTERS, 0.3) | rng.subset(hue=0, contrast=0),
    ),
    REPEATED,
)


def draw_rotated_jpeg(rng):
    """MXNet ignores the EXIF orientation."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = rng.choice(3, 6)
    Image.fromarray(rng.image(3, "uint8")).save(file := io.BytesIO(), "JPEG", exif=exif)
    return [np.frombuffer(file.getvalue(), "uint8")], {}


add_case("_cvimdecode:rotated", draw_rotated_jpeg, *_IMAGE)
