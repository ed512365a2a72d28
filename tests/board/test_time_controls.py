import pytest

from oneply.board.context import UNKNOWN
from oneply.board.pgn import RawGame, played_board
from oneply.board.situations import situations


@pytest.mark.parametrize(
    ("tag", "pace", "speed"),
    [
        ("300+3", 420, "blitz"),
        ("60+0.6", 84, "bullet"),
        ("10.5+0,1", 14, "ultrabullet"),
        ("40/9000", 9000, "classical"),
        ("40/5400+30:1800+30", 6600, "classical"),
        ("20/300", 600, "rapid"),
        ("30/3600 : 900", 4500, "classical"),
        ("*180", 180, "blitz"),
        ("1/86400", 40 * 86400, "correspondence"),
        ("-", None, "correspondence"),
        *((tag, None, None) for tag in ("?", "", "0/60", "300+", "nan")),
    ],
)
def test_the_forms_of_a_time_control(tag, pace, speed):
    game = RawGame({"timecontrol": tag}, "")
    assert (game.pace, game.speed) == (pace, speed)


@pytest.mark.parametrize(("tag", "clock"), [("1/86400", UNKNOWN), ("60+0.6", 4)])
def test_a_daily_games_comments_are_no_clock(tag, clock):
    game = RawGame({"timecontrol": tag}, "1. d4 {[%clk 0:00:04.0]} 1... d5 {[%clk 0:00:05.1]}")
    assert situations(game, played_board(game), (1500, 1500))[0].clock == clock
