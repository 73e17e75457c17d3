"""Read image files, with a class for each subfolder."""

import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from deepbelief.coding.schema import limits
from deepbelief.data.formats import reading
from deepbelief.messages import InputError

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}

_SAMPLE_FORMAT = 339  # The TIFF tag, which is 2 for signed whole numbers.


def require_images_extra() -> None:
    """Raise ValueError unless the packages that handle images are installed."""
    if find_spec("skimage") is None:
        raise InputError("Images need scikit-image; run: pip install 'deepbelief[images]'.")


def read_images(path: Path) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
    """Read one image, or all those below a folder in the order of their names.

    Returns
    -------
    images : ndarray
        Of shape (n, height, width) or, if any has colour, (n, height, width, 3), in the files'
        own depth. Where the sizes differ, n objects that are such images.
    labels : ndarray of str or None
        The subfolder of each image, if there are subfolders.
    names : list of str
        The files, relative to the folder.
    """
    folder = path if path.is_dir() else path.parent
    files = image_files(path) if path.is_dir() else [Path(path.name)]
    if not files:
        raise InputError(
            f"The folder {path} holds no images, idx or Parquet files; to read a table, name its "
            "file."
        )
    loose = [file for file in files if len(file.parts) == 1]
    if 0 < len(loose) < len(files):
        raise InputError(
            f"{folder / loose[0]} lies outside the class subfolders; move it into one or remove it."
        )
    require_images_extra()
    _require_room(path, [folder / file for file in files])
    images = [_read_image(folder / file) for file in files]
    if len({image.dtype for image in images}) > 1:
        deepest = max(images, key=lambda image: white_of(image) or np.inf)
        images = [at_depth(image, white_of(deepest)) for image in images]
    if any(image.ndim == 3 for image in images):
        images = [image if image.ndim == 3 else np.dstack([image] * 3) for image in images]
    if len({image.shape for image in images}) == 1:
        X = np.stack(images)
    else:
        X = np.fromiter(images, dtype=object, count=len(images))
    # Arrow refuses a name that is not UTF-8, as those from an old archive may be.
    names = [os.fsencode(file.as_posix()).decode(errors="backslashreplace") for file in files]
    labels = None if loose else np.array([name.partition("/")[0] for name in names])
    return X, labels, names


def image_files(folder: Path) -> list[Path]:
    # Going through the entries one by one follows class folders that are links.
    entries = (found for entry in folder.iterdir() for found in (entry, *entry.glob("**/*")))
    files = (f.relative_to(folder) for f in entries if f.suffix.lower() in SUFFIXES and f.is_file())
    return sorted(f for f in files if not any(p.startswith((".", "__MACOSX")) for p in f.parts))


def white_of(images: np.ndarray) -> int | None:
    """The value of white at these images' depth; None if their numbers are measurements."""
    if images.dtype == object:
        return white_of(images[0])
    if images.dtype.kind == "f":
        return 1 if images.min() >= 0 and images.max() <= 1 else None
    return {"uint8": 255, "uint16": 65535}.get(images.dtype.name)


def at_depth(images: np.ndarray, white: int | None) -> np.ndarray:
    """The same pictures, on the scale whose white is this."""
    own = white_of(images)
    if own is None or white is None or own == white or images.dtype == object:
        return images
    if (own, white) == (255, 65535):
        return images.astype(np.uint16) * 257
    return images * np.float32(white / own)


def _require_room(folder: Path, files: list[Path]) -> None:
    """Judge by the files' headers, before any is decoded."""
    from PIL import Image

    resize = (
        "resize them first, as with ImageMagick's: mogrify -path small -resize '128x128!' *.jpg"
    )
    pixels, bands, depth = [], 1, 1
    for path in files:
        with reading(path, "an image"):
            try:
                with Image.open(path) as file:
                    pixels.append(file.width * file.height)
                    bands = max(bands, 1 if Image.getmodebase(file.mode) == "L" else 3)
                    own_depth = 4 if file.mode in ("I", "F") else 1 + (";16" in _raw_mode(file))
                    depth = max(depth, own_depth)
            except Image.DecompressionBombError:
                pixels.append(2 * (Image.MAX_IMAGE_PIXELS or 0))
        limits.require_within(
            pixels[-1], limits.MAX_IMAGE_PIXELS, f"{path} has at least", "pixels", resize
        )
    large = sum(count for count in pixels if count > limits.PHOTOGRAPH_PIXELS)
    subject = f"The images of over a megapixel in {folder} would take"
    limits.require_within(
        large * bands * depth, limits.MAX_PHOTOGRAPH_BYTES, subject, "bytes", resize
    )
    subject = f"The images in {folder} would take"
    limits.require_within(sum(pixels) * bands * depth, limits.max_bytes(), subject, "bytes", resize)


def _raw_mode(file: Any) -> str:
    """How the file stores a pixel, such as "RGB;16B"."""
    arguments = file.tile[0][3] if file.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def _read_image(path: Path) -> np.ndarray:
    from PIL import Image, ImageOps

    with reading(path, "an image"), Image.open(path) as file:
        raw_mode, tags = _raw_mode(file), dict(getattr(file, "tag_v2", {}))
        image = ImageOps.exif_transpose(file)
    if image.mode == "F" or image.mode.startswith("I"):
        return _deep_grey(np.asarray(image), file.format, tags)
    if image.mode == "L" and tags.get(_SAMPLE_FORMAT) == (2,):
        return np.asarray(image).view(np.int8)
    if re.fullmatch(r"RGB[AX]?;16[BLN]", raw_mode):
        return _deep_colour(path, raw_mode, np.asarray(image))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    pixels = np.asarray(image.convert(mode))
    is_grey = pixels.ndim == 3 and image.mode == "P" and (pixels == pixels[..., :1]).all()
    return pixels[..., 0] if is_grey else pixels


def _deep_grey(values: np.ndarray, format_: str | None, tags: dict[int, Any]) -> np.ndarray:
    """Pillow holds most deep whole numbers as int32, whatever the file says of their sign."""
    values = values.astype(values.dtype.newbyteorder("="))
    if values.dtype != np.int32:
        return values
    if format_ != "TIFF":
        return values.astype(np.uint16)
    return values if tags.get(_SAMPLE_FORMAT) == (2,) else values.view(np.uint32)


def _deep_colour(path: Path, raw_mode: str, high: np.ndarray) -> np.ndarray:
    """Pillow keeps only each value's high byte. Told the other byte order, it keeps the low one."""
    from PIL import Image, ImageOps

    order = {"N": sys.byteorder[0].upper()}.get(raw_mode[-1], raw_mode[-1])
    swapped = raw_mode[:-1] + ("L" if order == "B" else "B")
    with reading(path, "an image"), Image.open(path) as file:
        file.tile = [
            tile._replace(
                args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped
            )
            for tile in file.tile
        ]
        values = high.astype(np.uint16) << 8 | np.asarray(ImageOps.exif_transpose(file))
    if not raw_mode.startswith("RGBA"):
        return values[..., :3]
    return np.rint(65535 - (65535 - values[..., :3]) * (values[..., 3:] / 65535)).astype(np.uint16)
