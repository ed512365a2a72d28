import io

import chess.pgn


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def tab(page, name):
    page.get_by_role("navigation").get_by_text(name).click()


def click_move(page, origin, target):
    page.locator(f"[data-square={origin}].movable").click()
    page.locator(f"[data-square={target}].target").click()


def load(page, text):
    button(page, "Load").click()
    page.get_by_label("FEN, moves or PGN").fill(text)
    button(page, "Open").click()


def exported_text(page):
    button(page, "Export").click()
    link = page.get_by_text("Download PGN")
    link.wait_for()
    text = page.get_by_label("PGN", exact=True).input_value()
    page.locator("#export-dialog [data-close]").click()
    return text


def exported(page):
    return chess.pgn.read_game(io.StringIO(exported_text(page)))


def stored_games(page):
    button(page, "Games").click()
    names = page.locator("#game-list .open span").all_text_contents()
    page.locator("#games-dialog [data-close]").click()
    return names
