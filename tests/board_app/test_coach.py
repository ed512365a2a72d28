"""Reviewing many games on the page, and reading the result on a phone."""

import pytest
from playwright.sync_api import expect

from oneply.board.pgn import format_game
from tests.board_app.support import button, click_move, load
from tests.support import random_game

pytestmark = pytest.mark.slow

GAMES = "".join(
    f'[White "{white}"]\n[Black "<i>Ash</i>"]\n[BlackElo "1200"]\n\n{moves} *\n\n'
    for white, moves in (
        ("Birch", "1. e4 e5 2. Nf3 Qh4 3. Nxh4"),
        ("Cedar", "1. e4 e5 2. Ke3"),
        ("Elm", "1. d4 e6 2. c4 Qg5 3. Bxg5"),
    )
)


def test_all_games_are_reviewed_and_their_mistakes_practised(page):
    page.goto("/#review?judge=default")
    load(page, GAMES)
    page.locator(".side.black .marked").click()
    expect(page.locator(".coaching")).to_contain_text("players at 1200 play this")
    button(page, "Review all").click()
    expect(page.locator("#coach-title")).to_have_text("What <i>Ash</i> should practise")
    expect(page.locator("#coach-status")).to_contain_text("too few games to tell (2)")
    expect(page.locator("#coach-status")).to_contain_text("1 could not be read")
    kind = page.locator("#coach-kinds li").filter(has_text="Allowing a winning capture in the opening")
    kind.get_by_text("Practise").click()
    expect(page.locator("#retry-title")).to_have_text("Mistake 1 of 2")
    click_move(page, "d7", "d6")
    expect(page.locator("#retry-status")).to_have_text("d6 is a good move.")

    page.reload()
    page.route("**/api/review", lambda route: route.fulfill(status=400, json={"error": "Asked again."}))
    button(page, "Review all").click()
    expect(kind).to_be_visible()


def test_a_phone_hides_nothing_of_a_long_game(page):
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto("/#review?judge=default")
    long_game = format_game(random_game(1, 24), {"White": "Ash"}).replace(". ", ". {A long note. It goes on and on.} ")
    load(page, f"{long_game}{GAMES}")
    page.locator("#report").wait_for()
    for width, height in ((375, 667), (844, 390)):
        page.set_viewport_size({"width": width, "height": height})
        page.evaluate("scrollTo(0, 0)")
        button(page, "Next mistake").click()
        for part in ("#board", "#verdict"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.95, timeout=20_000)
        button(page, "Redo").click(force=True)
        expect(page.locator("#notice")).to_be_in_viewport()
        assert page.locator("#notice").evaluate("(notice) => getComputedStyle(notice).position") == "static"
        for name in ("Annotate", "Undo", "Delete from here"):
            button(page, name).click(trial=True, timeout=20_000)  # It fails if anything covers the button.
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(page.locator("#board")).to_be_in_viewport(ratio=0.95, timeout=20_000)
