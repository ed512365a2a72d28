"""Whatever the user does next, their games are still there."""

import random
import re

import pytest
from playwright.sync_api import expect

from oneply.bench.browser import drag, served
from tests.board_app.support import button, click_move, exported, exported_text, load, stored_games, tab

pytestmark = pytest.mark.slow

THREE = "".join(
    f'[White "{name}"]\n[Black "Birch"]\n[Result "*"]\n\n1. {moves} *\n\n'
    for name, moves in (("Ash", "e4 e5"), ("Cedar", "d4 d5"), ("Elm", "c4 c5"))
)
ANNOTATED = (
    '[White "Ash"]\n[Black "Birch"]\n\n1. e4 {Best [%cal Gd2d4]} e5 (1... c5 $1 2. Nf3) 2. Nf3 Nc6 3. Bb5 a6 1-0'
)


def paste(page, text):
    page.evaluate(
        """(text) => document.body.dispatchEvent(
            Object.assign(new Event("paste", {bubbles: true}), {clipboardData: {getData: () => text}}))""",
        text,
    )


def expect_moves(page, *moves):
    expect(page.locator("#notation .move")).to_have_text(list(moves))


def test_several_games_keep_their_variations_and_are_exported_together(page):
    page.goto("/")
    load(page, THREE)
    expect_moves(page, "1.e4", "e5")
    drag(page, "g1", "f3")
    chooser = page.get_by_label("Game", exact=True)
    chooser.select_option(index=1)
    expect_moves(page, "1.d4", "d5")
    page.reload()
    chooser.select_option(index=0)
    expect_moves(page, "1.e4", "e5", "2.Nf3")
    assert [line for line in exported_text(page).splitlines() if line.startswith("1.")] == [
        "1. e4 e5 2. Nf3 *",
        "1. d4 d5 *",
        "1. c4 c5 *",
    ]


def test_a_reload_that_began_just_before_the_address_changed_opens_no_new_game(page):
    page.goto("/")
    load(page, THREE)
    expect(page).to_have_url(re.compile("moves=e2e4,e7e5$"))
    earlier = page.url
    page.get_by_label("Game", exact=True).select_option(index=1)
    expect(page).to_have_url(re.compile("moves=d2d4,d7d5$"))
    page.evaluate("(address) => history.replaceState(null, '', address)", earlier)
    page.reload()
    expect(page).to_have_url(re.compile("moves=d2d4,d7d5$"), timeout=20_000)
    assert len(stored_games(page)) == 3


def test_nothing_that_opens_another_game_replaces_the_one_that_was_open(page, tmp_path):
    page.goto("/")
    load(page, ANNOTATED)
    expect(page.locator("#game-title")).to_contain_text("Ash")
    original = exported_text(page)

    paste(page, "12")
    expect(page.locator("#notice")).to_contain_text("no game or position")
    (tmp_path / "games.pgn").write_bytes(b"%PDF-1.7\n")
    button(page, "Load").click()
    page.get_by_label("Or a file").set_input_files(tmp_path / "games.pgn")
    expect(page.locator(".problem")).to_contain_text("games.pgn is a PDF")
    button(page, "Cancel").click()
    assert exported_text(page) == original

    paste(page, "d4 d5")
    expect_moves(page, "1.d4", "d5")
    page.evaluate("location.hash = '#analyse?moves=c2c4'")
    expect_moves(page, "1.c4")
    tab(page, "Play")
    page.get_by_label("Opponent").select_option(label="random")
    drag(page, "a2", "a3")
    expect(page.locator(".move")).to_have_count(2)
    page.get_by_label("Opponent").select_option(label="A person of any rating")
    page.get_by_role("spinbutton").press("ControlOrMeta+a")
    page.keyboard.type("1234\n")
    button(page, "Analyse game").click()
    expect(page.locator("#analyse")).to_be_visible()
    expect(page.locator(".move")).to_have_count(2)
    button(page, "Play from here").click()
    expect(page.locator("#play-detail")).to_contain_text("rated 1234")
    page.get_by_role("spinbutton").fill("7")
    page.get_by_label("Opponent").select_option(label="random")  # The wrong rating is now hidden.
    page.get_by_label("Start from").fill("h4 h5")
    button(page, "New game").click()
    expect(button(page, "h4, white pawn")).to_be_visible()

    (later := page.context.new_page()).goto("/")  # As after a restart of the browser, only lasting storage is left.
    page.close()
    expect(button(later, "h4, white pawn")).to_be_visible()
    played = ["You – random"] * 4  # noqa: RUF001
    assert stored_games(later) == [*played, "1. c4", "1. d4 d5", "Ash – Birch, 1-0"]  # noqa: RUF001
    button(later, "Games").click()
    later.get_by_text("Ash –").click()  # noqa: RUF001
    expect(later.locator("#game-title")).to_contain_text("Ash")
    assert exported_text(later) == original


def test_a_double_click_deletes_once_and_windows_1252_keeps_its_accents(page, tmp_path):
    (tmp_path / "old.pgn").write_bytes('[White "Réti"]\n\n1. Nf3 {Très bien… “Šalvej”} d5 2. c4 *\n'.encode("cp1252"))
    page.goto("/")
    button(page, "Load").click()
    page.get_by_label("Or a file").set_input_files(tmp_path / "old.pgn")
    expect(page.locator("#near .name")).to_have_text("Réti")
    button(page, "Delete from here").dblclick()
    game = exported(page)
    assert (game.headers["White"], game.next().comments, game.end().san()) == ("Réti", ["Très bien… “Šalvej”"], "d5")


def test_a_move_at_the_end_of_a_review_is_a_variation_and_a_mistake_can_be_retried(page):
    page.goto("/#review?judge=default")
    load(page, "1. e4 e5 2. Nf3 Qh4 3. a3 Qxe4+")
    page.locator("#report").wait_for()
    reviewed = exported_text(page)
    drag(page, "f1", "e2")
    expect(page.locator("#verdict")).to_contain_text("A variation. White's chances")
    assert exported(page).end().san() == "Qxe4+"
    button(page, "Undo").click()

    button(page, "First move").click()
    button(page, "Next mistake").click()
    expect(page.locator("#verdict")).to_contain_text("2... Qh4?? Blunder.")
    button(page, "Next mistake").click()
    expect(page.locator(".advice .line")).to_contain_text("Nxh4 ")
    button(page, "Retry White's mistakes").click()
    click_move(page, "h2", "h3")
    expect(page.locator("#retry-status")).to_contain_text("Try again")
    expect(button(page, "h2, white pawn")).to_be_visible()
    click_move(page, "f3", "h4")
    expect(page.locator("#retry-status")).to_have_text("Nxh4 is a good move.")
    button(page, "Back to the review").click()
    assert exported_text(page) == reviewed


def test_a_random_sequence_of_edits_undone_gives_back_the_original(page):
    page.goto("/#analyse?player=random")
    load(page, ANNOTATED)
    expect(page.locator("#game-title")).to_contain_text("Ash")
    original, rng = exported_text(page), random.Random(0)
    button(page, "Annotate").click()

    def some(selector):
        page.locator("#moves[aria-busy=false]").wait_for()
        found = page.locator(selector).filter(visible=True)
        return found.nth(rng.randrange(count)) if (count := found.count()) else page.locator("#game-title")

    def draw():
        some(".square").hover()
        page.mouse.down(button="right")
        some(".square").hover()
        page.mouse.up(button="right")

    edits = [
        lambda: some("#moves tbody button").click(),
        lambda: some("#delete").click(),
        lambda: some("#promote").click(),
        lambda: page.get_by_label("Comment").fill(f"Note {rng.random()}"),
        lambda: (
            some(".move")
            and page.locator(".move[aria-current]").count()
            and page.get_by_label("The move").last.select_option("2")
        ),
        draw,
    ]
    for number, edit in enumerate(rng.sample(edits[:1] * 5 + edits * 3, 23)):
        some(".move").click()
        edit()
        if number == 12:
            page.reload()
            button(page, "Annotate").click()
    edited, undone = exported_text(page), 0
    assert all(mark in edited for mark in ("Note", "$2", "[%cal"))
    while page.locator("#undo").get_attribute("title") != "Undo: Load":
        button(page, "Undo").click()
        undone += 1
    assert exported_text(page) == original
    for _ in range(undone):
        button(page, "Redo").click()
    assert exported_text(page) == edited


def test_a_game_goes_on_by_itself_after_a_restart_and_never_with_another_opponent(page):
    with served("random") as address:
        page.goto(f"{address}/#play?opponent=random")
        drag(page, "e2", "e4")
        expect(page.locator(".move")).to_have_count(2)
        page.locator("[data-square=a2].movable").wait_for()
    drag(page, "a2", "a3")
    expect(page.locator("#play-status")).to_have_text("Waiting for the server…")
    port = int(address.rpartition(":")[2])
    with served("stockfish:depth=1", port=port):
        expect(page.locator("#notice")).to_contain_text("started without random")
        expect(page.locator(".move")).to_have_count(3)
    button(page, "Try again").click()
    with served("stockfish:depth=1", "random", port=port):
        expect(page.locator(".move")).to_have_count(4)
        expect(page.locator("#play-status")).to_have_text("Your move")
        expect(page.locator("#far .name")).to_have_text("random")


def test_a_premove_a_loss_on_time_and_a_rematch(page):
    page.goto("/#play?opponent=random&clock=8%2B1")
    page.get_by_label("Start from").fill("4k3/1p6/8/3n4/8/8/P7/3QK3 w - - 0 1")
    button(page, "New game").click()
    expect(button(page, "d5, black knight")).to_be_visible()
    held = []
    page.route("**/api/reply", lambda route: held.append(route), times=1)
    drag(page, "d1", "d5")
    expect(page.locator("#near .captured img")).to_have_attribute("alt", "black knight")
    expect(page.locator("#near .lead")).to_have_text("+9")
    click_move(page, "a2", "a3")
    expect(page.locator(".premove")).to_have_count(2)
    held[0].continue_()
    expect(page.locator(".move").nth(2)).to_have_text("2.a3")

    expect(page.locator("#play-status")).to_have_text("Black wins on time")
    expect(page.locator("#near .clock")).to_have_text("0:00.0")
    game = exported(page)
    assert (game.headers["Result"], game.headers["TimeControl"]) == ("0-1", "8+1")
    assert 8 < game.next().next().next().clock() <= 9

    button(page, "Rematch").click()
    expect(page.locator("#play-detail")).to_have_text("You have Black against random.")
    expect(page.locator(".move")).to_have_count(1)
    button(page, "Offer a draw").click()
    expect(page.locator("#notice")).to_contain_text("declines")


def test_a_tab_that_was_away_cannot_undo_another_tabs_work(page):
    page.goto("/#analyse?moves=e2e4,e7e5")
    expect_moves(page, "1.e4", "e5")
    page.goto("about:blank")
    (other := page.context.new_page()).goto("/")
    expect_moves(other, "1.e4", "e5")
    drag(other, "g1", "f3")
    expect_moves(other, "1.e4", "e5", "2.Nf3")
    page.go_back()
    expect_moves(page, "1.e4", "e5", "2.Nf3")
    page.keyboard.press("Control+z")
    assert stored_games(page) == ["1. e4 e5 Nf3"]
