"""The real page in a real browser, as a user works it."""

import os
import re

import chess
import chess.pgn
import pytest
from playwright.sync_api import expect

import oneply
from oneply.bench import board as benchmark
from oneply.bench.browser import drag
from tests.board_app.support import button, click_move, exported, exported_text, load, tab

TWO_TO_MATE = "7k/4P2p/7P/p7/2B5/8/8/4K2R w K - 0 1"  # Black has only pawn moves.
MARKUP = "<img src=x onerror=alert(1)>"
GAME = f'[White "{MARKUP}"]\n[Black "<b>b</b>"]\n\n1. f3 {{{MARKUP} [%clk 0:03:00]}} e5 (1... d5 2. d4) 2. g4 Qh4# 0-1'


def test_play_to_mate_with_castling_and_a_promotion_then_review_a_game_with_markup(page):
    page.goto("/#play")
    page.get_by_label("Opponent").select_option(label="default")
    page.get_by_label("Start from").fill(TWO_TO_MATE)
    button(page, "New game").click()
    expect(button(page, "e7, white pawn")).to_be_visible()
    drag(page, "e1", "g1")
    expect(page.locator(".move")).to_have_text(["1.O-O", "a4"])
    page.reload()
    click_move(page, "e7", "e8")
    button(page, "Rook").click()
    expect(page.locator("#play-status")).to_have_text("White wins by checkmate")
    assert exported_text(page).endswith("1. O-O a4 2. e8=R# 1-0\n\n")

    page.get_by_role("navigation").get_by_text("Review").click()
    load(page, GAME)
    page.locator(".side.white").get_by_text("2. g4??").click()
    expect(page.locator("#verdict")).to_contain_text("2. g4?? Blunder. Black mates in 1.")
    expect(page.locator(".arrow.better")).to_have_count(1)
    expect(page.locator("#game-title")).to_have_text(f"{MARKUP} – <b>b</b>, 0-1")  # noqa: RUF001
    expect(page.locator(".side h3")).to_have_text([MARKUP, "<b>b</b>"])
    expect(page.locator(".comment").first).to_contain_text(MARKUP)
    assert page.locator(".card img").count() == 0
    f3, _, g4, _ = exported(page).mainline()
    assert (f3.clock(), f3.variations[1].end().san(), g4.eval().white().mate()) == (180, "d4", -1)


@pytest.mark.slow
def test_a_whole_game_as_black_with_a_take_back_and_a_resignation(page):
    page.goto("/#play")
    page.get_by_label("Opponent").select_option(label="random")
    page.get_by_label("Your side").select_option(label="Black")
    button(page, "New game").click()
    expect(page.locator(".move")).to_have_count(1)
    assert page.locator(".square").first.get_attribute("data-square") == "h1"
    drag(page, "a7", "a6")
    expect(page.locator(".move")).to_have_count(3)
    button(page, "Take back").click()
    expect(page.locator(".move")).to_have_count(1)
    button(page, "Resign").click()
    expect(page.locator("#play-status")).to_have_text("White wins by resignation")
    expect(page.locator(".movable")).to_have_count(0)
    button(page, "Take back").click()
    board = chess.Board()
    with oneply.load_player("stockfish:depth=8") as helper:
        while not board.is_game_over():
            board.push_san(page.locator(".move").nth(board.ply()).text_content().rpartition(".")[2])
            board.push(move := helper.play([board])[0])
            click_move(page, move.uci()[:2], move.uci()[2:4])
            if move.promotion:
                button(page, chess.piece_name(move.promotion).title()).click()
    expect(page.locator("#play-status")).to_have_text("Black wins by checkmate")
    assert exported(page).end().board() == board


@pytest.mark.slow
def test_the_analysis_of_a_position_in_the_address(page):
    page.goto("/#analyse?moves=e2e4,e7e5,g1f3,d8h4")
    page.get_by_label("Player").first.select_option(label="default")
    page.get_by_label("Compare with").select_option(label="stockfish:depth=4")
    best, rows = oneply.analyse("e4 e5 Nf3 Qh4").moves, page.locator("#moves tbody tr")
    expect(rows.locator("th")).to_have_text([move.san for move in best])
    expect(rows.first.locator(".first")).to_have_text(f"{best[0].win_probability:.1%}")
    expect(rows.first.locator(".second")).to_have_text(re.compile(r"9\d\.\d%"))
    for drawn, count in ((".bins", len(best)), (".share", 3 * len(best)), (".arrow.second", 1)):
        expect(page.locator(drawn)).to_have_count(count)
    expect(rows.filter(has_text="g3").locator(".chip")).to_have_text(["threat"])
    assert int(page.locator("#gauge").get_attribute("aria-valuenow")) == round(100 * best[0].win_probability)

    page.get_by_label("Attention").check()
    expect(page.locator("#attention-note")).to_contain_text("gets the most")
    config = oneply.load_model("default").config
    assert [page.locator(f"[name={name}] option").count() for name in ("layer", "head")] == [
        config.layers,
        config.heads + 1,
    ]
    expect(page.locator(".unseen")).to_have_count(64 - config.squares)
    page.get_by_label("Hold").check()
    rows.nth(3).hover()
    page.get_by_label("Head").select_option("1")
    seen = oneply.inspect("e4 e5 Nf3 Qh4", moves="Nxh4")
    hottest = page.locator(".square[style='--heat: 1;']")
    expect(hottest).to_have_attribute("data-square", seen.keys[seen.attention[-1][1, 0].argmax()])

    page.locator("[name=search]").select_option("100")
    searched = oneply.analyse("e4 e5 Nf3 Qh4", "default:search=100").moves
    expect(rows.locator(".first")).to_have_text([re.compile(f"(≤ )?{move.win_probability:.1%}") for move in searched])

    page.reload()
    page.get_by_label("Compare with").select_option(label="default")
    expect(page.locator("#moves thead th").filter(has_text=re.compile("^With"))).to_have_text(
        ["With search", "Without"]
    )
    expect(page).to_have_url(re.compile(r"\?player=default&compare=default&search=100&moves="))
    page.get_by_label("Player").first.select_option(label="random")
    expect(page.locator("[name=search]")).to_have_attribute("title", re.compile("Only a model"))


@pytest.mark.slow
def test_variations_by_keyboard_alone_in_two_tabs(page):
    page.goto("/")
    page.locator("[data-square=e2].movable").focus()
    for key in ("Enter", "ArrowUp", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    page.locator("[data-square=e7].movable").wait_for()
    page.get_by_label("Type a move").fill("e5")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("moves=e2e4,e7e5$"))
    page.keyboard.press("ArrowLeft")
    page.locator("#moves[aria-busy=false]").get_by_role("button", name="c5", exact=True).press("Enter")
    expect(page.locator(".variation")).to_contain_text("c5")
    page.keyboard.press("ArrowUp")
    expect(page.locator(".move[aria-current]")).to_have_text("e5")
    expect(page).to_have_url(re.compile("moves=e2e4,e7e5$"))

    (other := page.context.new_page()).goto(page.url)
    drag(other, "g1", "f3")
    for each in (other, page):
        expect(each.locator(".move")).to_have_text(["1.e4", "e5", "1…c5", "2.Nf3"])
    page.reload()
    expect(page.locator(".move[aria-current]")).to_have_text("e5")
    page.keyboard.press("ArrowDown")
    button(page, "Make main line").click()
    assert str(exported(page)).endswith("1. e4 c5 ( 1... e5 2. Nf3 ) *")


@pytest.mark.slow
def test_a_phone_promotes_by_taps_shows_errors_and_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 320, "height": 600})
    page.goto(f"/#analyse?fen={TWO_TO_MATE}")
    for tapped in (page.locator("[data-square=e7].movable"), page.locator("[data-square=e8]"), button(page, "Knight")):
        tapped.click() if "FIREFOX" in os.environ else tapped.tap()  # Playwright sends Firefox no touches.
    expect(page.locator(".move")).to_have_text(["1.e8=N"])
    page.goto("/#analyse?fen=8/8/8_w")
    expect(page.locator("#notice")).to_contain_text("Not a FEN")
    load(page, "1. e4 e5 2. Ke3")
    expect(page.locator(".problem")).to_contain_text("'Ke3' at move 2")
    page.keyboard.press("Escape")
    load(page, f'[Variant "Atomic"]\n\n1. e4 *\n\n{GAME}')
    expect(page.locator("#notice")).to_contain_text("not standard chess")
    expect(page.locator("#analysis-status")).to_have_text("Black wins by checkmate")
    tab(page, "Review")
    button(page, "Review").last.click()
    page.locator(".side.white .marked").last.click()
    expect(page.locator("#board")).to_be_in_viewport(ratio=0.99)
    for width, height in ((320, 600), (568, 320), (844, 390)):
        page.set_viewport_size({"width": width, "height": height})
        for mode in ("Analyse", "Review", "Play"):
            tab(page, mode)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        button(page, "New game").click()
        expect(page.locator("#board")).to_be_in_viewport(ratio=0.99)


@pytest.mark.slow
def test_the_benchmark_times_every_drop(monkeypatch):
    monkeypatch.setattr(benchmark, "PLIES", 3)
    figures = benchmark.run("default")
    medians = figures["median_milliseconds"]
    assert figures["moves"] == 3
    assert 0 < medians["values"] <= min(medians["people"], medians["tactics"])
