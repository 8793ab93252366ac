"""How long a minute of 1080p H.264 takes to add: python -m tools.benchmarks.film_speed [--encoder NAME]

The films are generated once, under the benchmark cache. Each pans over the sample photographs with a little grain,
and cuts to another every seven seconds. Their keyframes are at fixed distances, so the cuts give no extra ones.
"""

import argparse
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import skimage.data
from PIL import Image

from mimsi_index import Index
from tools import report
from tools.benchmarks.rescan_speed import Pixels
from tools.data.datasets import cache_folder

WIDTH, HEIGHT, RATE, SECONDS, SHOT_SECONDS = 1920, 1080, 30, 60, 7
PHOTOGRAPHS = ("astronaut", "coffee", "chelsea", "rocket", "hubble_deep_field", "immunohistochemistry")
FILMS = {  # frames between keyframes, B-frames, megabits a second
    "a phone: a keyframe every second, 14 Mbit/s": (30, 0, 14),
    "x264's default: a keyframe every 8.3 s, 5 Mbit/s": (250, 3, 5),
    "one keyframe in all, 5 Mbit/s": (RATE * SECONDS, 3, 5),
}


def backdrop(shot: int) -> list[np.ndarray]:
    """The Y, U and V planes of a picture that is larger than the frame."""
    photograph = Image.fromarray(getattr(skimage.data, PHOTOGRAPHS[shot % len(PHOTOGRAPHS)])())
    large = photograph.rotate(180 * (shot // len(PHOTOGRAPHS))).resize((2 * WIDTH, 2 * HEIGHT)).convert("YCbCr")
    luma, blue, red = large.split()
    grain = np.random.default_rng(shot).normal(0, 4, (2 * HEIGHT, 2 * WIDTH))
    return [(luma + grain).clip(0, 255).astype(np.uint8), np.asarray(blue.reduce(2)), np.asarray(red.reduce(2))]


def film(keyframes: int, b_frames: int, megabits: int) -> Path:
    path = cache_folder() / "films" / f"{keyframes}-{b_frames}-{megabits}.mp4"
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path.with_suffix(".part"), "w", format="mp4") as container:
        settings = f"keyint={keyframes}:bframes={b_frames}:scenecut=0:bitrate={1000 * megabits}"
        stream = container.add_stream("libx264", RATE, {"preset": "superfast", "x264-params": settings})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for number in range(RATE * SECONDS):
            shot, step = divmod(number, RATE * SHOT_SECONDS)
            if not step:
                luma, *chroma = backdrop(shot)
            left, top = 7 * step, 3 * step
            planes = [luma[top:, left:][:HEIGHT, :WIDTH]]
            planes += [plane[top // 2 :, left // 2 :][: HEIGHT // 2, : WIDTH // 2] for plane in chroma]
            samples = np.concatenate([plane.ravel() for plane in planes]).reshape(-1, WIDTH)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(samples, "yuv420p")))
        container.mux(stream.encode())
    return path.with_suffix(".part").rename(path)


def whole_decode_seconds(path: Path) -> float:
    start = time.process_time()
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for _ in container.decode(video=0):
            pass
    return time.process_time() - start


def add_row(path: Path, encoder: str | None) -> list[float]:
    """The frames added, and the CPU and wall seconds. The model is loaded beforehand."""
    with tempfile.TemporaryDirectory() as folder, Index.create(Path(folder, "index"), encoder or Pixels(224)) as index:
        index.add_images(["first"], [Image.fromarray(skimage.data.coffee())])
        cpu, wall = time.process_time(), time.perf_counter()
        added = index.add(path).added
        return [added, time.process_time() - cpu, time.perf_counter() - wall]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", help="by default, one that costs next to nothing")
    encoder = parser.parse_args().encoder
    paths = {name: film(*settings) for name, settings in FILMS.items()}
    report.table(
        "A minute of 1080p H.264 at 30 frames a second",
        ["film", "frames added", "CPU seconds", "wall seconds", "CPU seconds to decode every frame"],
        [[name, *add_row(path, encoder), whole_decode_seconds(path)] for name, path in paths.items()],
        digits=2,
    )


if __name__ == "__main__":
    main()
