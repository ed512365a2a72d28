"""Takes the pictures of the board that the README and docs/board.md show."""

import io
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page

from oneply.bench.browser import chromium, served

OPERA_GAME = """[White "Paul Morphy"] [Black "Duke Karl and Count Isouard"]
1. e4 e5 2. Nf3 d6 3. d4 Bg4 4. dxe5 Bxf3 5. Qxf3 dxe5 6. Bc4 Nf6 7. Qb3 Qe7 8. Nc3 c6 9. Bg5 b5 10. Nxb5 cxb5
11. Bxb5+ Nbd7 12. O-O-O Rd8 13. Rxd7 Rxd7 14. Rd1 Qe6 15. Bxd7+ Nxd7 16. Qb8+ Nxb8 17. Rd8# 1-0"""


def load_game(page: Page, url: str) -> None:
    page.goto(url)
    page.get_by_role("button", name="Load", exact=True).click()
    page.get_by_label("FEN, moves or PGN").fill(OPERA_GAME)
    page.get_by_role("button", name="Open").click()


def save(page: Page, path: Path) -> None:
    """With a palette, which makes the file several times smaller."""
    page.mouse.move(0, 0)
    picture = Image.open(io.BytesIO(page.screenshot(animations="disabled"))).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE).save(path, optimize=True)


def take(folder: Path) -> None:
    with chromium() as browser, served() as url:
        page = browser.new_page(viewport={"width": 1200, "height": 666})
        load_game(page, f"{url}/#analyse")
        page.locator("#notation").get_by_text("Nf6").click()
        page.locator("#moves[aria-busy=false] .arrived").wait_for()
        save(page, folder / "board.png")

        page = browser.new_page(viewport={"width": 1200, "height": 666}, color_scheme="dark")
        load_game(page, f"{url}/#review")
        page.locator(".side.black button").first.click(timeout=120_000)
        page.locator(".arrow.better").wait_for()
        save(page, folder / "review.png")
