"""A game holds only what was played in it, and the screen agrees with the export."""

import contextlib
import random

import chess
import pytest
from playwright.sync_api import expect

from oneply.bench.browser import drag
from tests.board_app.support import button, click_move, exported, exported_text, load, stored_games, tab

pytestmark = pytest.mark.slow

FOOLS = '[White "Ash"]\n[Black "Birch"]\n[Result "0-1"]\n\n1. f3 e5 2. g4 Qh4# 0-1'


@contextlib.contextmanager
def holding(page, route):
    """The next such request waits until the block ends."""
    held = []
    page.route(f"**/api/{route}", lambda request: held.append(request), times=1)
    yield
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()


def moves_of(page):
    return [node.san() for node in exported(page).mainline()]


def expect_plies(page, count):
    expect(page.locator("#notation .move")).to_have_count(count)
    page.locator("#board[aria-busy=false]").wait_for()


def open_stored(page, place):
    button(page, "Games").click()
    page.locator("#game-list .open").nth(place).click()


@pytest.mark.parametrize(("leave", "plies"), [("New game", 0), ("Undo", 2), ("Games", 2)])
def test_a_premove_stays_in_its_game_and_position(page, leave, plies):
    page.goto("/#play?opponent=random")
    for origin, target in (("d2", "d3"), ("e2", "e3")):
        button(page, "New game").click()
        expect_plies(page, 0)
        drag(page, origin, target)
        expect_plies(page, 2)
    with holding(page, "reply"):
        drag(page, "h2", "h3")
        click_move(page, "a2", "a3")
        expect(page.locator(".premove")).to_have_count(2)
        open_stored(page, 1) if leave == "Games" else button(page, leave).click()
    expect_plies(page, plies)
    expect(page.locator(".premove")).to_have_count(0)
    assert "a3" not in moves_of(page)


def test_a_clock_runs_only_in_the_tab_that_plays_and_for_a_side_that_can_move(page):
    page.goto("/#play?opponent=random&clock=600%2B0")
    drag(page, "e2", "e3")
    expect_plies(page, 2)
    page.reload()
    expect(page.locator("#near .clock.running")).to_be_visible()

    page.route("**/api/reply", lambda route: route.fulfill(status=400, json={"error": "Gone."}), times=1)
    drag(page, "a2", "a3")
    expect(page.locator("#play-status")).to_have_text("Your opponent could not move")
    expect(page.locator(".clock.running")).to_have_count(0)
    button(page, "Try again").click()
    expect_plies(page, 4)

    (other := page.context.new_page()).goto("/")
    for each in (other, page):
        expect(each.locator("#play-status")).to_have_text("Paused")
    button(other, "Resume").click()
    expect(other.locator("#near .clock.running")).to_be_visible()
    expect(page.locator(".clock.running")).to_have_count(0)

    tab(page, "Analyse")
    tab(page, "Play")
    expect(other.locator("#play-status")).to_have_text("Paused")
    button(other, "Resume").click()

    open_stored(other, 0)
    expect(other.locator("#play-status")).to_have_text("Paused")
    button(other, "Games").click()
    expect(other.locator("#game-list small")).to_contain_text("2 moves · 1. e3")


def test_a_rematch_keeps_its_opponent_and_clock_after_a_reload(page):
    page.goto("/#play?opponent=random&clock=600%2B0&side=b")
    expect_plies(page, 1)
    page.get_by_label("Opponent").select_option(label="default")
    page.get_by_label("Clock").select_option("")
    button(page, "Rematch").click()
    page.reload()
    expect(page.locator("#play-detail")).to_have_text("You have White against random.")
    expect(page.locator("#near .clock")).to_have_text("10:00")


def test_deleting_moves_promotes_no_engine_line_and_keeps_no_result(page):
    page.goto("/#review?judge=default")
    load(page, FOOLS)
    page.locator("#report").wait_for()
    button(page, "Delete from here").click()
    expect(page.locator("#game-title")).to_have_text("Ash – Birch")  # noqa: RUF001
    assert exported(page).headers["Result"] == "*"
    click_move(page, "d8", "h4")
    expect(page.locator("#game-title")).to_contain_text("0-1")
    assert (moves_of(page), exported(page).headers["Result"]) == (["f3", "e5", "g4", "Qh4#"], "0-1")

    button(page, "Previous move").click()
    button(page, "Delete from here").click()
    assert (moves_of(page), exported(page).headers["Result"]) == (["f3", "e5"], "*")


def test_a_review_survives_an_arrow_an_undo_in_a_retry_and_an_edited_comment(page):
    page.goto("/#review?judge=default")
    with holding(page, "review"):
        load(page, FOOLS)
        expect(page.locator("#review-status")).to_contain_text("Judging")
        page.locator("[data-square=e4]").click(button="right")
    page.locator(".side.white").get_by_text("2. g4??").click()
    expect(page.locator(".coaching")).to_contain_text("It allows a mate")
    assert "[%csl Ge4]" in exported_text(page)

    button(page, "Retry White's mistakes").click()
    page.keyboard.press("Control+z")
    button(page, "Back to the review").click()
    expect(page.locator("#report")).to_be_visible()

    button(page, "Annotate").click()
    comment = page.get_by_label("Comment")
    comment.fill(comment.input_value().replace("was better.", "was far better."))
    comment.press_sequentially(" [%clk 0:05:00] slow")
    with holding(page, "review"):
        button(page, "Review").last.click()
    expect(page.locator("#review-status")).to_contain_text("Judged")
    written = " ".join(exported(page).end().parent.comments)
    assert [written.count(words) for words in ("%clk", "better", "slow")] == [1, 1, 1]


def test_the_chooser_and_the_history_keep_to_the_stored_games(page):
    page.goto("/")
    load(page, "".join(f'[White "{name}"]\n\n1. {name} *\n\n' for name in ("e4", "d4", "c4")))
    page.wait_for_url("**moves=e2e4")
    button(page, "Games").click()
    button(page, "Delete").nth(1).click()
    page.keyboard.press("Escape")
    expect(page.locator("#other-games option")).to_have_count(2)

    page.evaluate("location.hash = '#analyse?moves=g1f3'")
    expect(page.locator("#notation")).to_contain_text("Nf3")
    for step, shown in ((page.go_back, "e4"), (page.go_forward, "Nf3"), (page.go_back, "e4")):
        step()
        expect(page.locator("#notation")).to_contain_text(shown)
    assert len(stored_games(page)) == 3


def test_a_random_game_in_two_tabs_holds_the_moves_that_were_made_and_no_others(page):
    rng, own, premoves = random.Random(3), [], 0
    page.goto("/#play?opponent=random&clock=1800%2B20")
    page.locator(".movable").first.wait_for()
    (other := page.context.new_page()).goto("/")

    def position():
        expect_plies(page, 2 * len(own))
        return after_the_reply()

    def after_the_reply():
        if own:
            page.locator("#notation .move").nth(2 * len(own) - 1).wait_for()
        board = chess.Board()
        for text in page.locator("#notation .move").all_text_contents()[: 2 * len(own)]:
            board.push_san(text.rpartition(".")[2])
        return board

    def quiet_move(board):
        moves = [move for move in board.legal_moves if not move.promotion and not board.gives_check(move)]
        return rng.choice(sorted(move.uci() for move in moves))

    while len(own) < 30:
        action = rng.choice(["move"] * 3 + ["premove", "premove", "Undo", "Take back", "reload", "switch"])
        board = position()
        move = quiet_move(board)
        if action == "switch":
            page, other = other, page
        elif action == "reload":
            page.reload()
        elif action == "move":
            click_move(page, move[:2], move[2:])
            own.append(move)
        else:
            board.push_uci(move)
            board.push(chess.Move.null())
            premove = quiet_move(board)
            with holding(page, "reply"):
                click_move(page, move[:2], move[2:])
                click_move(page, premove[:2], premove[2:])
                if action != "premove":
                    button(page, action).click()
            if action == "premove":
                own.append(move)
                if chess.Move.from_uci(premove) in after_the_reply().legal_moves:
                    own.append(premove)
                    premoves += 1
    position()
    game = exported(page)
    assert premoves
    assert [move.uci() for move in game.mainline_moves()][::2] == own
    assert all(node.clock() > 1500 for node in game.mainline())
    expect_plies(other, 2 * len(own))
    assert moves_of(other) == moves_of(page)

    tab(page, "Review")
    page.locator("[name=judge]").select_option("stockfish:depth=4")  # Random moves would all be searched deeply.
    tab(page, "Play")
    button(page, "Review game").click()
    page.locator("#report").wait_for()
    played = moves_of(page)
    page.locator(".side .marked").nth(rng.randrange(4, 8)).click()
    button(page, "Delete from here").click()
    assert played[: len(left := moves_of(page))] == left
    tab(page, "Play")
    assert moves_of(page) == played
