import datetime
import urllib.parse

import pytest

from oneply import OneplyError, fetch_games
from oneply.human import fetch

START = datetime.datetime(2024, 5, 1, tzinfo=datetime.UTC)
GAMES = {
    1000 * (round(START.timestamp()) - 60 * minutes) + 250: (
        f'[Site "game {minutes}"]\n[White "Ann"]\n[Black "bö"]\n[Result "1-0"]\n'
        f'[UTCDate "{(began := START - datetime.timedelta(minutes=minutes)):%Y.%m.%d}"]\n[UTCTime "{began:%T}"]\n\n'
        f"1. e4 {{ [%clk 0:03:00] }} 1... e5 {{ {'long ' * 900}}} 1-0\n\n\n"
    ).encode()
    for minutes in range(6)
}


def games_in(path):
    return [line for line in path.read_text().splitlines() if line.startswith("[Site")]


@pytest.fixture
def lichess(server, monkeypatch):
    """Each entry of `faults` spoils one reply: an HTTP status, or the share of it to send."""
    server.faults, server.asked, server.rests = [], [], []
    monkeypatch.setattr(fetch.time, "sleep", server.rests.append)

    def respond(request):
        url = urllib.parse.urlparse(request.path)
        server.asked.append(query := dict(urllib.parse.parse_qsl(url.query)))
        fault = server.faults.pop(0) if server.faults else 1
        if url.path != "/api/games/user/ann" or request.headers["Accept"] != "application/x-chess-pgn" or fault > 1:
            request.send_error(fault if fault > 1 else 404)
            return
        games = [game for began, game in GAMES.items() if began <= float(query.get("until", "inf"))]
        content = b"".join(games[: int(query.get("max", 99))])
        request.send_response(200)
        request.send_header("Content-Length", str(len(content)))
        request.end_headers()
        request.wfile.write(content[: round(fault * len(content))])

    server.respond = respond
    return server


def test_it_rests_a_minute_when_told_and_goes_on_after_a_drop(lichess, tmp_path):
    lichess.faults = [429, 0.6, 503]
    assert fetch_games("ann", tmp_path / "ann.pgn", speeds=["ultrabullet", "blitz"]) == 6
    assert games_in(tmp_path / "ann.pgn") == [f'[Site "game {number}"]' for number in range(6)]
    assert lichess.rests[0] == 60
    assert lichess.asked[0] == {"rated": "true", "clocks": "true", "perfType": "ultraBullet,blitz"}
    assert "until" in lichess.asked[-1]


def test_a_second_call_continues_to_the_limit(lichess, tmp_path):
    lichess.faults = [0.7, *[503] * 3]
    with pytest.raises(OneplyError, match="Try again"):
        fetch_games("ann", tmp_path / "ann.pgn", max_games=4)
    assert 0 < len(games_in(tmp_path / "ann.pgn.part")) < 4
    assert fetch_games("ann", tmp_path / "ann.pgn", max_games=4) == len(set(games_in(tmp_path / "ann.pgn"))) == 4


@pytest.mark.parametrize(("name", "cause"), [("nobody", "no account named nobody"), ("a b/c", "not a Lichess name")])
def test_a_wrong_name_leaves_nothing(lichess, tmp_path, name, cause):
    with pytest.raises(OneplyError, match=cause):
        fetch_games(name, tmp_path / "out" / "games.pgn")
    assert not list(tmp_path.glob("out/*"))
