import itertools
import json
import socket
import threading
import types
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import chess
import hypothesis
import msgspec
import numpy as np
import pytest
import requests

import oneply
from oneply.board.context import Situation
from oneply.board.pgn import format_game
from oneply.board_app import game_import, games, opponents, positions
from oneply.board_app.attention import ChosenMove, attention
from oneply.board_app.roster import Roster
from oneply.board_app.routes import MOST_REQUEST_BYTES
from oneply.board_app.server import BoardServer
from oneply.cli.main import run
from oneply.eval.game_review import mark_game
from oneply.eval.judge import Judged, PlayerJudge
from oneply.play.human_player import HumanPlayer
from tests.human.test_fetch import lichess  # noqa: F401
from tests.support import MATE_IN_ONE, boards, random_model

STOCKFISH, RANDOM, DEFAULT = "stockfish:depth=4", "random", "default"
START = {"fen": chess.STARTING_FEN, "moves": []}
SHUFFLE = ["g1f3", "g8f6", "f3g1", "f6g8"]


@pytest.fixture
def ask(url, http):
    def answer(route, status=200, **question):
        response = http.post(f"{url}/api/{route}", json=question)
        assert response.status_code == status, response.text
        return response.json()

    return answer


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "other.example"}, 400),
        ({"Host": "127.0.0.1.other.example"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_its_own_page_is_answered(url, http, headers, status):
    assert url.startswith("http://127.0.0.1:")
    assert http.post(f"{url}/api/position", json=START, headers=headers).status_code == status
    assert http.get(url, headers=headers).status_code == status


def test_the_page_may_load_nothing_from_elsewhere_and_a_request_has_a_limit(url, http):
    assert http.get(url).headers["Content-Security-Policy"].startswith("default-src 'self';")
    assert http.post(f"{url}/api/read", data=b" " * (MOST_REQUEST_BYTES + 1)).status_code == 413
    assert http.post(f"{url}/api/read", data=b'{"text": "\xff"}').status_code == 400
    assert http.post(f"{url}/api/read", data=b'{"a":' * 100_000).status_code == 400


@pytest.mark.parametrize(
    ("route", "question", "cause"),
    [
        ("values", START | {"player": "stockfish"}, "started without stockfish"),
        ("position", {"fen": "4k3/8/8/8/8/8/8/4RK2 w - - 0 1", "moves": []}, "not to move is in check"),
        ("values", START | {"player": DEFAULT, "search": 100_000}, "<= 1600"),
        ("values", {"fen": MATE_IN_ONE, "moves": ["a1a8"], "player": STOCKFISH}, "game is over"),
        ("position", START | {"moves": ["e2e5"]}, "not one legal move"),
        ("position", START | {"moves": SHUFFLE * 501}, "length <= 2000"),
        ("position", {"fen": "8/8/8/8/8/8/8/8 w - - 0 1", "moves": []}, "not legal"),
        ("attention", START | {"player": RANDOM, "move": "e2e4"}, "no attention"),
        ("read", {"text": "12"}, "no game or position"),
        ("read", {"text": '[Round "1"]\n\n1. e4 *\n\n' * 501}, "up to 500 games"),
        ("read_file", {"name": "a.pdf", "content": "JVBERi0xLjcK"}, "a.pdf is a PDF"),
        ("lichess", {"name": "a b/c"}, "not a Lichess name"),
        ("write", {"fen": MATE_IN_ONE, "tags": {}, "comments": [], "nodes": [{"parent": 0, "uci": ""}]}, "no other"),
    ],
)
def test_a_wrong_question_gets_its_cause(ask, route, question, cause):
    assert cause in ask(route, 400, **question)["error"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [(" ".join(SHUFFLE * 501), "up to 2,000 plies"), ('[Variant "Atomic"]\n\n1. e4 *', "not standard chess")],
    ids=["long", "variant"],
)
def test_a_game_that_cannot_be_shown_says_why(ask, text, cause):
    assert cause in ask("read", text=text)["notice"]


def test_a_mate_is_exported_with_its_result(ask):
    assert ask("write", **ask("read", text="f3 e5 g4 Qh4#")["tree"])["pgn"].endswith("Qh4# 0-1\n\n")


def test_opponents_are_listed_weakest_first_and_their_games_vary(ask):
    listed = [each["label"] for each in ask("setup")["opponents"]]
    assert (
        listed.index("random") < listed.index("A person rated 900") < listed.index("default") < listed.index(STOCKFISH)
    )
    for player in (DEFAULT, STOCKFISH):
        line = START | {"moves": ["e2e4"]}
        replies = {ask("reply", **line, player=player, rating=1500, seed=seed)["move"]["uci"] for seed in range(12)}
        assert len(replies) > 1
        assert ask("reply", fen=MATE_IN_ONE, moves=[], player=player, rating=1500, seed=0)["ending"]["result"] == "1-0"


def test_the_human_model_is_told_its_clock(rated_file, monkeypatch):
    told, consider = [], HumanPlayer.consider
    monkeypatch.setattr(HumanPlayer, "consider", lambda *given: told.append(given[2]) or consider(*given))
    visit = positions.Visit(types.SimpleNamespace(human=oneply.load_player(rated_file)), lambda: False)
    opponents.reply(opponents.Turn(**START, player=None, rating=1200, seed=0, clock=17, pace=260), visit)
    assert told == [[Situation(1200, 1200, 17, 260)]]


def test_a_draw_is_taken_by_the_side_that_is_losing(ask):
    a_queen_down = {"fen": "4k3/pp6/8/8/8/8/PP6/3QK3 w - - 0 1", "moves": []}
    assert [ask("offer_draw", **a_queen_down, to_white=each)["accepted"] for each in (False, True)] == [True, False]


def test_known_mates_and_capped_values_are_marked(ask):
    by_engine = ask("values", **START | {"moves": ["f2f3", "e7e5"]}, player=STOCKFISH)["moves"]
    assert {each["uci"]: each["mate"] for each in by_engine if each["mate"]} == {"g2g4": -1, "h2h3": -2}
    by_model = ask("values", fen=MATE_IN_ONE, moves=[], player=DEFAULT)["moves"]
    assert [each["mate"] for each in by_model] == [1] + [0] * (len(by_model) - 1)
    searched = ask("values", **START | {"moves": ["e2e4", "e7e5"]}, player=DEFAULT, search=100)["moves"]
    capped = [(before["wins"], each["wins"]) for before, each in itertools.pairwise(searched) if each["capped"]]
    assert capped
    assert all(before == wins for before, wins in capped)


def test_a_second_review_removes_the_first_ones_variations_and_keeps_what_was_added_to_them(ask):
    first = ask("review", tree=ask("read", text="f3 e5 g4 Qh4#")["tree"], player=DEFAULT)
    blunder = first["report"]["moves"][2]
    assert (len(blunder["better_line"]), blunder["mate"]) == (5, -1)
    assert blunder["better_win_probability"] > 0.3
    game = games._grow(msgspec.convert(first["tree"], games.Tree))
    game.next().next().variations[1].comments = ["Mine"]
    mark_game(
        game,
        [Judged(0, node.move.uci(), 0) for node in game.mainline()],
        PlayerJudge(oneply.load_player("random"), None),
    )
    assert str(game).count("(") == 2  # The annotator's name, and the move with the comment.
    assert game.next().next().variations[1].is_end()


def test_an_accounts_games_come_through_the_lichess_client(lichess):  # noqa: F811
    found = game_import.lichess(game_import.Account(" ann "), None)
    assert (len(found["games"]), found["tree"].tags["Black"], lichess.asked[0]["max"]) == (6, "bö", "50")


def test_the_name_of_a_file_is_only_text(ask, tmp_path):
    (path := tmp_path / "game.pgn").write_text("1. e4 *\n")
    assert ask("read", text=str(path))["tree"] is None


@pytest.mark.parametrize(("repeats", "ending"), [(1, None), (2, "threefold repetition")])
def test_a_repetition_ends_the_game(ask, repeats, ending):
    found = ask("position", **START | {"moves": SHUFFLE * repeats})
    assert (len(found["legal"]), found["ending"] and found["ending"]["reason"]) == (20, ending)


def test_the_table_has_the_figures_of_analyse(ask):
    line = START | {"moves": ["e2e4", "e7e5"]}
    shown, people = ask("values", **line, player=DEFAULT)["moves"], ask("people", **line)
    assert {each["uci"]: each["wins"] for each in shown} == pytest.approx(
        {each.uci: each.win_probability for each in oneply.analyse("e4 e5").moves}
    )
    assert {uci: shares[0] for uci, shares in people.items()} == pytest.approx(
        {each.uci: each.move_probability for each in oneply.analyse("e4 e5", "human:elo=1100").moves}
    )


def test_games_at_once_get_the_moves_that_they_would_alone(url):
    def reply(seed):
        player = (None, RANDOM, STOCKFISH)[seed % 3]
        question = START | {"player": player, "rating": 1100, "seed": seed}
        return requests.post(f"{url}/api/reply", json=question, proxies={"http": ""}).json()["move"]["uci"]

    with ThreadPoolExecutor(4) as tabs:
        assert list(tabs.map(reply, range(9))) == (alone := list(map(reply, range(9))))
    assert len(set(alone)) > 2


@hypothesis.settings(max_examples=10)
@hypothesis.given(boards)
def test_a_game_comes_back_from_the_page_as_it_went(board):
    pgn = format_game(board, {"White": 'a "b" \\ <c>', "MyTag": "]"})
    assert games.write(game_import.read(game_import.Pasted(pgn), None)["tree"], None) == {"pgn": pgn}
    assert game_import.read(
        game_import.Pasted(game_import.read(game_import.Pasted(pgn), None)["games"][0]["pgn"]), None
    ) == game_import.read(game_import.Pasted(pgn), None)


def test_a_port_in_use_is_explained(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert run(["serve", "--port", str(taken.getsockname()[1])]) == 2
    assert "in use" in capsys.readouterr().err


@pytest.mark.slow
def test_a_slow_answer_holds_up_no_other_and_stops_when_the_page_hangs_up(monkeypatch):
    started, stopped = threading.Event(), threading.Event()

    def endless(player, trees, should_stop):
        started.set()
        while not should_stop():
            stopped.wait(0.01)
        stopped.set()

    monkeypatch.setattr("oneply.play.search_player.SearchPlayer.grow", endless)
    with BoardServer([], 0) as server, ThreadPoolExecutor() as threads:
        threads.submit(server.run)
        try:
            page = HTTPConnection(server.url.removeprefix("http://"))
            page.request("POST", "/api/values", json.dumps(START | {"player": DEFAULT, "search": 100}))
            assert started.wait(120)
            other = requests.post(f"{server.url}/api/values", json=START | {"player": DEFAULT}, proxies={"http": ""})
            assert (len(other.json()["moves"]), stopped.is_set()) == (20, False)
            page.close()
            assert stopped.wait(120)
        finally:
            server._server.should_exit = True


@pytest.mark.slow
@pytest.mark.parametrize("form", [{"attention": "shared"}, {"attention": "full", "policy": False, "squares": 64}])
def test_attention_is_that_of_inspect_on_the_squares(tmp_path, form):
    oneply.save_model(model := random_model(**form), tmp_path / "model.oneply")
    visit = positions.Visit(Roster([str(tmp_path / "model.oneply")]), lambda: False)
    chosen = ChosenMove(**START | {"moves": ["e2e4"]}, player=str(tmp_path / "model.oneply"), move="g8f6")
    first, last = attention(chosen, visit)["layers"]
    seen = oneply.inspect("e4", model, moves="Nf6")
    on_g8 = seen.attention[-1][..., -1, seen.keys.index("g8")]
    assert np.array(last["heads"])[:, 6] == pytest.approx(on_g8.ravel(), abs=1e-4)
    assert (first["origin"], last["origin"]) == ("g8" if form["attention"] == "shared" else None, None)
