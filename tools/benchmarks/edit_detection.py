"""How well a rescan tells an edited picture from another one at the same path.

python -m tools.benchmarks.edit_detection

On Corel-1000. The other pictures come from the same class, so that they share subject, colours and layout.
"""

import io
from collections.abc import Callable

from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from mimsi_index.images import decode
from mimsi_index.images.fingerprint import fingerprint, same_picture
from tools import report
from tools.data import datasets

Edit = Callable[[Image.Image], Image.Image]

OTHERS = 5


def recompressed(image: Image.Image) -> Image.Image:
    stream = io.BytesIO()
    image.reduce(2).save(stream, "JPEG", quality=30)
    return decode(stream)


def captioned(image: Image.Image) -> Image.Image:
    image = image.copy()
    ImageDraw.Draw(image).text((10, image.height - 40), "Summer 1998", "white", font_size=28, stroke_width=1)
    return image


def cropped(kept: float) -> Edit:
    """Off centre: a third of the loss at the left and top."""
    near, far = (1 - kept) / 3, 1 - 2 * (1 - kept) / 3
    return lambda image: image.crop((near * image.width, near * image.height, far * image.width, far * image.height))


EDITS: dict[str, Edit] = {
    "half the size, JPEG quality 30": recompressed,
    "40 % brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.4),
    "black and white": lambda image: image.convert("L").convert("RGB"),
    "a caption": captioned,
    "a quarter turn, mirrored": lambda image: ImageOps.mirror(image.transpose(Image.Transpose.ROTATE_90)),
    "straightened by 3 degrees": lambda image: ImageOps.crop(image.rotate(3, Image.Resampling.BILINEAR), 10),
    "cropped to 90 % a side": cropped(0.9),
    "cropped to 75 % a side": cropped(0.75),
    "cropped to 50 % a side": cropped(0.5),
}


def main() -> None:
    dataset = datasets.corel1k()
    paths = [path for _, path in sorted(zip(dataset.labels, dataset.paths, strict=True))]
    prints = [fingerprint(decode(path)) for path in paths]
    sample = [(decode(path), known) for path, known in zip(paths[::4], prints[::4], strict=True)]
    trials = {
        name: [same_picture(known, fingerprint(edit(image))) for image, known in sample] for name, edit in EDITS.items()
    }
    trials["another picture of the class"] = [
        same_picture(prints[place], prints[place - place % 100 + (place + step) % 100])
        for place in range(len(prints))
        for step in range(1, OTHERS + 1)
    ]
    rows = [[name, len(own), sum(own), f"{sum(own) / len(own):.1%}"] for name, own in trials.items()]
    report.table("New bytes at a known path", ["change", "trials", "id kept", "share"], rows)


if __name__ == "__main__":
    main()
