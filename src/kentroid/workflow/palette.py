"""Reduce a photo to k colours."""

import warnings
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from kentroid.algorithms.spec import FitSpec
from kentroid.data.opening import open_rows
from kentroid.files import PathLike, check_output, open_output
from kentroid.fitting import fit

PALETTE_SIZE = 256  # Entries in a PNG's palette.
_PIXELS_AT_ONCE = 1 << 24


@dataclass(frozen=True)
class Palette:
    colours: np.ndarray  # (k, 3) red, green and blue from 0 to 255; the commonest first.
    shares: np.ndarray  # (k,) of what is visible: a half-transparent pixel counts half.
    size: tuple[int, int]  # Width and height, upright.

    @property
    def hex_codes(self) -> list[str]:
        return [f"#{colour.tobytes().hex()}" for colour in self.colours]


def palette(photo: PathLike, k: int = 16, *, out: PathLike | None = None, seed: int = 0) -> Palette:
    """The k colours that best stand for a photo, or all of them if it has fewer. `out` gets the photo in those."""
    if not 1 <= k <= PALETTE_SIZE:
        raise ValueError(f"k must be from 1 to {PALETTE_SIZE}, the most that a palette holds, not {k}")
    if out is not None:
        check_output(out, [photo])
        if not str(out).lower().endswith(".png"):
            raise ValueError(f"cannot write {out}: the name must end in .png")
    pixels, profile = _read(photo)
    codes, alpha = pixels.view("<u4")[..., 0] & 0xFFFFFF, pixels[..., 3]
    present, weights = _tally(codes.ravel(), alpha.ravel())
    if not len(present):
        raise ValueError(f"{photo} is wholly transparent, so it has no colours")

    distinct = present.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3].astype(np.float32)
    centers = distinct if len(distinct) <= k else fit(distinct, FitSpec(k, random_state=seed), weights).centers
    # Rounding moves the centres, so pixels are matched again to the colours that are really written.
    colours = np.unique(centers.round(), axis=0).astype(np.float64)
    labels = open_rows(distinct).predict(colours)
    totals = np.bincount(labels, weights, len(colours))
    order = np.argsort(-totals, kind="stable")
    kept = order[: np.count_nonzero(totals)]
    result = Palette(colours[kept].astype(np.uint8), totals[kept] / totals.sum(), (alpha.shape[1], alpha.shape[0]))

    if out is not None:
        entry_of_code = np.zeros(1 << 24, np.uint8)
        entry_of_code[present] = np.argsort(order)[labels]
        with open_output(out, [photo]) as file:
            _indexed(entry_of_code[codes], alpha, result.colours).save(file, "PNG", icc_profile=profile)
    return result


def _read(photo: PathLike) -> tuple[np.ndarray, bytes | None]:
    """Upright RGBA pixels, and the colour profile that they are in, if any."""
    with open(photo, "rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Cameras do take 100 million pixels.
        try:
            image: Image.Image = Image.open(file)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode == "F":
                raise ValueError("its pixels are floating-point numbers, not colours")
            profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA", "P") else None
            if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white.
                grey = np.asarray(image)
                opaque = grey != image.info.get("transparency", -1)
                image = Image.fromarray(np.dstack([grey.clip(0, 65535) >> 8, 255 * opaque]).astype(np.uint8))
            return np.asarray(image.convert("RGBA")), profile
        except UnidentifiedImageError:
            raise ValueError(f"{photo} is not a JPEG, PNG, WebP, GIF, TIFF or other picture that can be read") from None
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise ValueError(f"cannot read {photo}: {error}") from None


def _tally(codes: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each visible colour once, with its total opacity. A photo has far fewer colours than pixels."""
    totals = np.zeros(1 << 24)
    for start in range(0, len(codes), _PIXELS_AT_ONCE):
        part = slice(start, start + _PIXELS_AT_ONCE)
        np.add.at(totals, codes[part], alpha[part].astype(np.float64))
    present = np.flatnonzero(totals)
    return present, totals[present] / 255


def _indexed(entries: np.ndarray, alpha: np.ndarray, colours: np.ndarray) -> Image.Image:
    """A palette image. Soft edges take the entries that k leaves spare, at as many opacities as fit."""
    table = colours
    if alpha.min() < 255:
        pairs = entries.astype(np.uint16) << 8 | alpha
        seen = np.zeros(1 << 16, bool)
        seen[pairs] = True
        used = np.flatnonzero(seen)
        for steps in range(255, 0, -1):
            opacity = (np.round((used & 255) * steps / 255) * 255 / steps).round().astype(int)
            kept, entry_of_used = np.unique(np.where(opacity, used & 0xFF00 | opacity, 0), return_inverse=True)
            if len(kept) <= PALETTE_SIZE:
                break
        else:
            raise ValueError(f"transparency takes one palette entry, so k must be {PALETTE_SIZE - 1} or less")
        entry_of_pair = np.zeros(1 << 16, np.uint8)
        entry_of_pair[used] = entry_of_used
        entries, table = entry_of_pair[pairs], np.c_[colours[kept >> 8], kept & 255].astype(np.uint8)
    image = Image.fromarray(entries)
    image.putpalette(table.tobytes(), "RGBA"[: table.shape[1]])
    return image
