"""Inputs whose vectors from transformers are in VECTORS.

`python -m tools.benchmarks.encoder_fidelity --fixture` writes that file.
"""

from pathlib import Path

from PIL import Image, ImageDraw

VECTORS = Path(__file__).with_name("reference_vectors.npz")

TEXTS = [
    "tiger in the grass",
    "A Red CAR, parked!",
    "a dog's  tshirt, andor <bhat>",
    "",
    " a\tb\nc ",
    "ein Hund im Schnee",
    "un chat noir à côté",
    "草の中の虎",
    "🐅 \uff34\uff29\uff27\uff25\uff32",
    "sunset over calm water " * 400,
]


def pictures():
    """A wide drawing of a house, and a small, tall part of it."""
    house = Image.new("RGB", (400, 300), "skyblue")
    draw = ImageDraw.Draw(house)
    draw.rectangle((0, 220, 400, 300), "forestgreen")
    draw.rectangle((120, 140, 260, 240), "wheat")
    draw.polygon([(105, 140), (190, 70), (275, 140)], "firebrick")
    draw.rectangle((175, 185, 205, 240), "saddlebrown")
    draw.ellipse((290, 25, 345, 80), "gold")
    return [house, house.crop((150, 40, 310, 260))]
