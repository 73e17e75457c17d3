"""Read image files, with a class for each subfolder."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from deepbelief.data.formats import reading

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}


def require_images_extra() -> None:
    """Raise ValueError unless the packages that handle images are installed."""
    if find_spec("skimage") is None:
        raise ValueError("Images need scikit-image; run: pip install 'deepbelief[images]'.")


def read_images(path: Path) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
    """Read one image, or all those below a folder in the order of their names.

    Returns
    -------
    images : ndarray
        uint8 of shape (n, height, width) or, if any has colour, (n, height, width, 3). Where
        the sizes differ, n objects that are such images.
    labels : ndarray of str or None
        The subfolder of each image, if there are subfolders.
    names : list of str
        The files, relative to the folder.
    """
    folder = path if path.is_dir() else path.parent
    files = _image_files(path) if path.is_dir() else [Path(path.name)]
    if not files:
        raise ValueError(
            f"The folder {path} holds no images and no idx files; to read a table, name its file."
        )
    loose = [file for file in files if len(file.parts) == 1]
    if 0 < len(loose) < len(files):
        raise ValueError(
            f"{folder / loose[0]} lies outside the class subfolders; move it into one or remove it."
        )
    require_images_extra()
    images = [_read_image(folder / file) for file in files]
    if any(image.ndim == 3 for image in images):
        images = [image if image.ndim == 3 else np.dstack([image] * 3) for image in images]
    if len({image.shape for image in images}) == 1:
        X = np.stack(images)
    else:
        X = np.fromiter(images, dtype=object, count=len(images))
    labels = None if loose else np.array([file.parts[0] for file in files])
    return X, labels, [file.as_posix() for file in files]


def _image_files(folder: Path) -> list[Path]:
    # Going through the entries one by one follows class folders that are links.
    entries = (found for entry in folder.iterdir() for found in (entry, *entry.glob("**/*")))
    files = (f.relative_to(folder) for f in entries if f.suffix.lower() in SUFFIXES and f.is_file())
    return sorted(f for f in files if not any(p.startswith((".", "__MACOSX")) for p in f.parts))


def _read_image(path: Path) -> np.ndarray:
    from PIL import Image, ImageOps

    with reading(path, "an image"), Image.open(path) as file:
        image = ImageOps.exif_transpose(file)
    if image.mode == "F":
        values = np.asarray(image)
        if not ((values >= 0) & (values <= 1)).all():
            raise ValueError(f"{path} has pixels outside 0 to 1; save it with 8 or 16 bits.")
        return np.rint(values * 255).astype(np.uint8)
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit values instead of scaling them.
        return (np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    pixels = np.asarray(image.convert(mode))
    is_grey = pixels.ndim == 3 and image.mode == "P" and (pixels == pixels[..., :1]).all()
    return pixels[..., 0] if is_grey else pixels
