"""Draw docs/review.png: the review page on the sample pictures. `python -m tools.screenshot`"""

import io
import tempfile
from pathlib import Path

from PIL import Image

from mimsi_index import Index
from mimsi_index.review import ReviewServer
from tools.browser import chromium, search, wait_for_pictures, wait_until_saved
from tools.data import samples

TARGET = Path(__file__).parents[1] / "docs" / "review.png"
WORDS = "space travel"
RELEVANT = {"astronaut.png", "galaxies.jpg", "rocket.jpg"}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Index.create(Path(folder, "photos.mimsi")) as index:
        index.add(samples.write(Path(folder, "pictures")))
        with ReviewServer(index, 0) as server, chromium() as browser:
            page = browser.new_page(viewport={"width": 1120, "height": 836})
            page.goto(server.url)
            search(page, WORDS)
            for _ in range(4):
                page.keyboard.press("y" if page.locator(".cursor bdi.name").inner_text() in RELEVANT else "n")
                wait_until_saved(page)
            wait_for_pictures(page)
            shot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    # 256 colours keep the file small.
    shot.quantize(palette=shot.quantize(256, Image.Quantize.MEDIANCUT, kmeans=4)).save(TARGET, optimize=True)
    print(f"{TARGET}: {TARGET.stat().st_size // 1000} KB")


if __name__ == "__main__":
    main()
