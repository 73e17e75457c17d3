"""Dense local descriptors of an image, the raw material of visual words."""

import numpy as np

from deepbelief.data.images import require_images_extra
from deepbelief.messages import InputError

MIN_SIDE = 16
_ORIENTATIONS = 8
_CELLS = 4
DESCRIPTOR_SIZE = _CELLS * _CELLS * _ORIENTATIONS


def dense_descriptors(
    image: np.ndarray, step: int | None = None, *, max_side: int = 256
) -> tuple[np.ndarray, np.ndarray]:
    """Describe square patches on a regular grid by histograms of their gradients.

    A patch is 4 × 4 cells with 8 orientations each, as in dense SIFT. A cell is 2 to 4 pixels
    wide, growing with the image.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
        Grey, RGB or RGBA, of any real dtype and range, at least 16 pixels a side.
    step : int, optional
        Pixels between patches, after scaling down. By default 2 to 8, growing with the image.
    max_side : int, default=256
        Longer images are scaled down to this.

    Returns
    -------
    descriptors : float32 array of shape (n_patches, 128)
        Of length 1, or shorter where a patch is almost flat.
    positions : float32 array of shape (n_patches, 2)
        The centres of the patches as fractions of the height and width, in [0, 1).
    """
    require_images_extra()
    from skimage.transform import resize_local_mean
    from skimage.util import view_as_windows

    if (step is not None and step < 1) or max_side < MIN_SIDE:
        raise InputError(f"step must be at least 1 and max_side at least {MIN_SIDE}.")
    grey = _grey(np.asarray(image))
    if max(grey.shape) > max_side:
        scale = max_side / max(grey.shape)
        grey = resize_local_mean(grey, [max(round(side * scale), MIN_SIDE) for side in grey.shape])
    cell = int(np.clip(min(grey.shape) // 9, 2, 4))
    step = step or int(np.clip(min(grey.shape) // 16, 2, 8))

    span = (_CELLS - 1) * cell + 1
    windows = view_as_windows(_cell_histograms(grey, cell), (span, span, _ORIENTATIONS))
    patches = windows[::step, ::step, 0, ::cell, ::cell]
    corners = np.indices(patches.shape[:2]).reshape(2, -1).T * step
    positions = (corners + _CELLS * cell / 2) / grey.shape
    descriptors = _normalised(patches.reshape(-1, DESCRIPTOR_SIZE))
    return descriptors.astype(np.float32), positions.astype(np.float32)


def _grey(image: np.ndarray) -> np.ndarray:
    """Return the brightness, stretched to [0, 1] so that dtype and range make no difference."""
    from skimage.color import rgb2gray, rgba2rgb
    from skimage.util import img_as_float

    channels = image.shape[2] if image.ndim == 3 else 1
    if image.ndim not in (2, 3) or channels not in (1, 3, 4) or min(image.shape[:2]) < MIN_SIDE:
        raise InputError(
            f"An image has shape {image.shape}; it must be (height, width) or (height, width, "
            f"1, 3 or 4 channels), and at least {MIN_SIDE} pixels a side."
        )
    if image.dtype.kind not in "biuf" or not np.isfinite(image).all():
        raise InputError("An image has pixels that are not finite numbers; fill or remove them.")
    pixels = image.astype(np.float32)
    if channels == 4:
        # Only the values tell whether floats and wide integers run to 1 or to 255.
        known_range = image.dtype in (np.uint8, np.uint16)
        pixels = rgba2rgb(img_as_float(image) if known_range else pixels / np.fmax(pixels.max(), 1))
    grey = rgb2gray(pixels) if channels > 1 else pixels.reshape(image.shape[:2])
    return (grey - grey.min()) / (np.ptp(grey) or 1)


def _cell_histograms(grey: np.ndarray, cell: int) -> np.ndarray:
    """Return the mean gradient in each direction, for the cell that starts at each pixel."""
    from skimage.filters import gaussian

    down, right = np.gradient(gaussian(grey, sigma=cell / 6))
    direction = np.arctan2(down, right)[..., None] * np.float32(_ORIENTATIONS / (2 * np.pi))
    distance = np.abs(direction - np.arange(-_ORIENTATIONS // 2, _ORIENTATIONS // 2, dtype="f"))
    share = np.maximum(1 - np.minimum(distance, _ORIENTATIONS - distance), 0)
    votes = share * np.hypot(down, right)[..., None]
    rows = np.add.reduce([votes[i : len(votes) - cell + 1 + i] for i in range(cell)])
    return np.mean([rows[:, i : rows.shape[1] - cell + 1 + i] for i in range(cell)], axis=0) / cell


def _normalised(descriptors: np.ndarray) -> np.ndarray:
    # The floor keeps the noise of flat patches from being blown up to look like texture.
    length = np.linalg.norm(descriptors, axis=1, keepdims=True)
    strength = np.minimum(length / 0.02, 1)
    # Lowe's cap of 0.2 stops one strong edge from ruling the patch.
    capped = np.minimum(descriptors, 0.2 * length)
    return capped * strength / np.maximum(np.linalg.norm(capped, axis=1, keepdims=True), 1e-12)
