"""The everyday words that a name has to beat, and the wording in which every name is put to the text model.

The list was written by category, before any benchmark's words were opened.
"""

from __future__ import annotations

import re

_WORDS = """
    man, woman, child, baby, crowd, face, hand, hair, worker, athlete,
    dog, cat, horse, cow, sheep, pig, chicken, duck, bird, fish, insect, butterfly, spider, snake, frog, monkey,
    elephant, lion, deer, rabbit, mouse, whale, shell, fur, feather,
    tree, bush, leaf, flower, grass, moss, mushroom, branch, forest, meadow, farmland, garden, desert, mountain, hill,
    rock, soil, sand, snow, ice, sea, lake, river, wave, sky, cloud, sunset, moon, fog, fire, smoke, shadow, night,
    house, building, tower, church, castle, factory, bridge, roof, wall, floor, ceiling, door, window, stairs, fence,
    gate, street, path, pavement, railway, harbour, city, village, stadium, shop, office, kitchen, bedroom, bathroom,
    car, bus, truck, train, bicycle, motorcycle, boat, airplane, tractor, wheel, engine, crane,
    table, chair, sofa, bed, shelf, cupboard, lamp, mirror, carpet, curtain, blanket, clock, vase, basket, candle,
    oven, fridge, toilet, bucket, bin, ladder, rope, pipe, cable, pole, hammer, knife, key, umbrella, box, bag,
    computer, phone, television, camera, keyboard, book, newspaper, pen, toy, ball, guitar, piano, statue, flag, coin,
    shirt, dress, jacket, trousers, shoe, hat, glasses, jewellery, helmet,
    bread, cake, meat, cheese, egg, rice, soup, salad, pizza, fruit, vegetable, sweets, coffee, wine, bottle, cup,
    plate, bowl, pan, jar, packaging,
    wood, metal, glass, plastic, paper, fabric, brick, concrete, tiles, leather,
    text, sign, logo, map, chart, drawing, painting, cartoon, screenshot, pattern, texture, stripes, dots,
    aerial view, close-up, microscope image, x-ray, silhouette, reflection, light, blur, noise, background,
    black, white, grey, red, green, blue, yellow, brown,
    sport, party, wedding, concert, meeting, travel, object, thing, scene, image
"""
EVERYDAY_WORDS: tuple[str, ...] = tuple(word.strip() for word in _WORDS.split(","))
# Strings without a meaning lie near each other and near every picture. A name that resembles them describes nothing.
MEANINGLESS: tuple[str, ...] = (
    "dsc_0417", "untitled", "zxkq", "tag 12", "a7f3c9", "wrblfnk", "new folder", "misc", "item-b", "20190604",
    "ploovek", "file.png", "my stuff", "k2", "hjhjkl", "category 3",
)  # fmt: skip

_TEMPLATES = ("{}", "a photo of a {}.", "this is a photo of {}.")
_ENDINGS = ((r"(?<=\w\w)ies$", "y"), (r"(ch|sh|ss|x)es$", r"\1"), (r"(?<=\w\w[^siu\W])s$", ""))
_ALWAYS_PLURAL = {
    "glasses", "sunglasses", "trousers", "jeans", "shorts", "scissors", "stairs", "clothes", "news", "series",
    "species",
}  # fmt: skip
_JOINER = re.compile(r"(?<=[^\W_])[-_\u2010\u2011](?=[^\W_])")  # red-car and red_car
_LEAD_IN = re.compile(r"^(?:(?:an?|the|some) )?(?:(?:photo|photograph|picture|image)s? of (?:(?:an?|the|some) )?)?")


def wordings(name: str) -> list[str]:
    """The texts whose mean vector, scaled to length 1, stands for a name. "A photo of a horse" is "horse"."""
    plain = " ".join(_JOINER.sub(" ", name.lower()).split())
    subject = _LEAD_IN.sub("", plain).rstrip(".") or plain
    bare, framed, as_given = _TEMPLATES
    return [bare.format(_singular(subject)), framed.format(_singular(subject)), as_given.format(subject)]


def _singular(subject: str) -> str:
    """By the rules of English. One wording keeps the name as given, so a wrong guess does little harm."""
    if not subject.isascii() or subject.rpartition(" ")[2] in _ALWAYS_PLURAL:
        return subject
    for plural, singular in _ENDINGS:
        if re.search(plural, subject):
            return re.sub(plural, singular, subject)
    return subject
