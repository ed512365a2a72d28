import contextlib
import queue
import random
import shutil
import sys
import threading
from pathlib import Path

import chess
import chess.engine
import jax
import pytest

from oneply import OneplyError
from oneply.play.spec import open_model
from oneply.play.uci.options import Options
from oneply.play.uci.protocol import serve
from tests.support import MATE_IN_ONE, MOST_MOVES

PROGRAM = str(Path(sys.executable).with_name("oneply-uci"))


class Host:
    def __init__(self, commands, answers):
        self.send, self.answers = commands.put, answers

    def ask(self, commands, last):
        for command in commands.split("\n"):
            self.send(command)
        lines = [self.answers.get(timeout=120)]
        while not lines[-1].startswith(last):
            lines.append(self.answers.get(timeout=120))
        return lines


@pytest.fixture
def host(model_file):
    commands, answers = queue.Queue(), queue.Queue()
    engine = threading.Thread(target=serve, args=(iter(commands.get, None), answers.put, str(model_file)))
    engine.start()
    yield Host(commands, answers)
    commands.put("quit")
    engine.join()


def test_the_handshake_repeats_and_declares_what_hosts_need(host):
    first = host.ask("uci", "uciok")
    assert host.ask("nonsense\n\njoho uci", "uciok")[1:] == first
    for name in ("Move Overhead", "Threads", "Hash", "SyzygyPath", "UCI_ShowWDL", "Ponder", "WeightsFile", "MultiPV"):
        assert any(line.startswith(f"option name {name} type") for line in first)


@pytest.mark.parametrize(
    ("go", "release"), [("go infinite", "stop"), ("go ponder wtime 9", "ponderhit"), ("go ponder", "stop")]
)
def test_no_bestmove_comes_before_it_is_allowed(host, go, release):
    lines = host.ask(f"position fen {MATE_IN_ONE}\n{go}", "info depth")
    assert "score mate 1" in lines[-1]
    assert host.ask("isready", "readyok") == ["readyok"]
    with pytest.raises(queue.Empty):
        host.answers.get(timeout=0.2)
    assert host.ask(release, "bestmove") == [lines[-1], "bestmove a1a8"]


@pytest.mark.parametrize(
    "bad",
    [
        "fen nonsense",
        "startpos moves e2e5",
        "startpos moves e2e4 f7f6 d1h5 0000",
        "",
        "fen R5k1/5ppp/8/8/8/8/8/4K3 b - -",
    ],
)
def test_a_bad_or_finished_position_gets_no_move(host, bad):
    assert host.ask(f"position startpos\nposition {bad}\ngo", "bestmove")[-1] == "bestmove (none)"
    assert host.ask(f"position fen {MATE_IN_ONE}\ngo", "bestmove")[-1] == "bestmove a1a8"


def test_multipv_searchmoves_and_wdl(host):
    lines = host.ask("setoption name multipv value 3\nsetoption name UCI_SHOWWDL value True\ngo", "bestmove")
    scores = [int(line.split(" cp ")[1].split()[0]) for line in lines[:-1]]
    assert (len(scores), scores) == (3, sorted(scores, reverse=True))
    assert " wdl " in lines[0]
    assert lines[0].split()[-1] == lines[-1].split()[1]
    assert {line.split()[-1] for line in host.ask("go searchmoves a2a3 h2h3 depth 1", "bestmove")} == {"a2a3", "h2h3"}


def test_a_temperature_varies_and_its_seed_repeats(host):
    def moves(seed):
        host.send("setoption name Temperature value 1")
        host.send(f"setoption name Seed value {seed}")
        return [host.ask("go", "bestmove")[-1] for _ in range(8)]

    first = moves(1)
    assert len(set(first)) > 1
    assert moves(2) != first == moves(1)


@pytest.mark.parametrize("need", ["isready", "go", "go infinite"])
def test_weights_that_fail_to_load_end_the_engine(model_file, need):
    commands, answers = queue.Queue(), []
    for line in ("isready", "setoption name WeightsFile value /no/such file", need):
        commands.put(line)
    with pytest.raises(OneplyError, match="no model"):
        serve(iter(commands.get, None), answers.append, str(model_file))
    assert [line[:29] for line in answers] == ["readyok", "info string There is no model"]


def test_wrong_weights_can_be_corrected_before_they_are_needed(host, model_file):
    host.send("setoption name WeightsFile value /no/such file")
    assert host.ask(f"setoption name WeightsFile value {model_file}\nisready", "readyok") == ["readyok"]


@pytest.mark.slow
def test_a_host_sees_missing_weights_as_a_failure():
    with chess.engine.SimpleEngine.popen_uci(PROGRAM, timeout=120) as engine:
        engine.configure({"WeightsFile": "/no/such file"})
        with pytest.raises(chess.engine.EngineTerminatedError, match="exit code: 2"):
            engine.play(chess.Board(), chess.engine.Limit(time=10))


@pytest.fixture
def loads(monkeypatch):
    """The source of each model, once it is loaded."""
    sources = queue.Queue()

    def open_and_tell(source, options):
        model = open_model(source, options)
        sources.put(source)
        return model

    monkeypatch.setattr("oneply.play.uci.thinker.open_model", open_and_tell)
    return sources


def test_models_load_without_being_asked_for(loads, host, model_file, rated_file):
    assert loads.get(timeout=120) == str(model_file)
    host.send(f"setoption name WeightsFile value {rated_file}")
    assert loads.get(timeout=120) == str(rated_file)


def test_readyok_waits_for_a_model_that_is_set_straight_after_bestmove(loads, model_file, rated_file):
    commands, handled, loaded_by_readyok = queue.Queue(), threading.Event(), []

    def script():
        yield "go"
        commands.get(timeout=120)
        yield from (f"setoption name WeightsFile value {rated_file}", "isready")
        handled.set()

    def hear(line):
        if line.startswith("bestmove"):  # The search stays unfinished until the next commands are in.
            commands.put(line)
            handled.wait(120)
        elif line == "readyok":
            loaded_by_readyok.extend(loads.queue)

    serve(script(), hear, str(model_file))
    assert loaded_by_readyok == [str(model_file), str(rated_file)]


def test_quit_does_not_wait_for_a_model_to_load(monkeypatch):
    loading, may_finish, finished = threading.Event(), threading.Event(), threading.Event()

    def open_slowly(*_):
        loading.set()
        may_finish.wait(120)
        finished.set()

    def script():
        loading.wait(120)
        yield from ("uci", "quit")

    monkeypatch.setattr("oneply.play.uci.thinker.open_model", open_slowly)
    serve(script(), (answers := []).append)
    assert (answers[-1], finished.is_set()) == ("uciok", False)
    may_finish.set()


@pytest.mark.parametrize("search", [0, 30])
@pytest.mark.parametrize(
    ("fen", "moves"),
    [
        (chess.STARTING_FEN, "e2e4 0000"),
        (chess.STARTING_FEN, "0000 0000 0000 0000 0000 g8f6"),
        ("rnbqkbnr/pppppppp/8/8/8/3Q4/PPPPPPPP/RNBQKBNR w KQkq - 0 1", ""),
        ("QQQQQQnk/Q4Qpp/Q5QQ/Q6Q/Q6Q/Q6Q/Q6Q/KQQQQQQQ w - - 0 1", ""),
    ],
    ids=["null move", "null moves", "extra queen", "over 218 moves"],
)
def test_it_plays_on_after_null_moves_and_with_extra_material(host, search, fen, moves):
    board = chess.Board(fen)
    for move in moves.split():
        board.push_uci(move)
    answer = host.ask(f"setoption name Search value {search}\nposition fen {fen} moves {moves}\ngo", "bestmove")[-1]
    assert chess.Move.from_uci(answer.split()[1]) in board.legal_moves


def test_huge_numbers_are_no_crash(host):
    lines = host.ask(f"setoption name Move Overhead value {'0' * 5000}\ngo movetime {'9' * 5000}", "bestmove")
    assert ("keeps its value" in lines[0], lines[-1] != "bestmove (none)") == (True, True)


def test_nothing_is_compiled_after_readyok(host, monkeypatch, tmp_path):
    host.ask("isready", "readyok")
    monkeypatch.setenv("ONEPLY_CACHE", str(tmp_path))
    monkeypatch.setattr("oneply.model.scoring._programs", {})
    traced = []

    def listen(event, *_, **__):
        traced.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        host.ask("setoption name Ponder value true\nsetoption name Seed value 1\nisready", "readyok")
        assert traced
        traced.clear()
        for fen in (MOST_MOVES, MATE_IN_ONE, chess.STARTING_FEN):
            host.ask(f"ucinewgame\nposition fen {fen}\ngo", "bestmove")
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert not traced


@pytest.mark.slow
def test_a_whole_game_with_pondering_under_python_chess():
    board = chess.Board()
    with contextlib.ExitStack() as stack:
        engines = [stack.enter_context(chess.engine.SimpleEngine.popen_uci(PROGRAM, timeout=120)) for _ in range(2)]
        while not board.is_game_over(claim_draw=True):
            played = engines[board.turn].play(
                board, chess.engine.Limit(time=10), ponder=True, info=chess.engine.INFO_ALL
            )
            assert played.info["pv"] == [played.move]
            board.push(played.move)
            assert played.ponder in board.legal_moves or not any(board.legal_moves)
    assert board.ply() > 10


@pytest.mark.slow
def test_a_whole_game_with_pondering_under_polyglot(tmp_path):
    polyglot = (
        shutil.which("polyglot") or shutil.which("/usr/games/polyglot") or pytest.skip("polyglot is not installed")
    )
    command = [polyglot, "-noini", "-ec", PROGRAM, "-log", "true", "-lf", str(tmp_path / "log")]
    board, rng = chess.Board(), random.Random(0)
    with chess.engine.SimpleEngine.popen_xboard(command, timeout=120) as host:
        while not board.is_game_over(claim_draw=True):
            ours = board.turn == chess.WHITE
            board.push(
                host.play(board, chess.engine.Limit(time=10), ponder=True).move
                if ours
                else rng.choice(list(board.legal_moves))
            )
    assert board.is_checkmate()
    assert " ponder" in "".join(
        line for line in (tmp_path / "log").read_text().splitlines() if "Adapter->Engine: go" in line
    )


def test_search_is_off_until_asked_for_and_reports_its_line(host):
    position = "position fen 8/8/8/8/8/p7/2K1N3/k7 w - - 0 1"
    assert "depth 1 seldepth 1" in host.ask(f"{position}\ngo", "bestmove")[0]
    *_, info, answer = host.ask("setoption name Search value 3000\nsetoption name Ponder value true\ngo", "bestmove")
    line = info.split(" pv ")[1].split()
    assert ("score mate" in info, answer) == (True, f"bestmove {line[0]} ponder {line[1]}")
    assert host.ask("position startpos\ngo nodes 20 searchmoves a2a3", "bestmove")[-1].startswith("bestmove a2a3")


@pytest.mark.parametrize(
    "go", ["go movetime 50", "go wtime 900 btime 99999999", "go\nstop", "go ponder wtime 90\nponderhit"]
)
def test_a_search_obeys_the_clock_and_stop(host, go):
    info = host.ask(f"setoption name Search value 100000\nisready\n{go}", "bestmove")[-2]
    assert int(info.split(" nodes ")[1].split()[0]) < 20_000


def field(line, name):
    return int(line.split(f" {name} ")[1].split()[0])


def test_a_search_reports_while_it_runs(host):
    host.send("setoption name Search value 100000\n")
    host.send("go infinite searchmoves a2a3 h2h3")
    lines = [host.answers.get(timeout=120) for _ in range(3)]
    assert field(lines[0], "nodes") < field(lines[1], "nodes") < field(lines[2], "nodes")
    assert all(field(line, "nps") > 0 and line.split(" pv ")[1][:4] in ("a2a3", "h2h3") for line in lines)
    assert not any(line.startswith("bestmove") for line in host.ask("isready", "readyok"))


@pytest.mark.parametrize("depth", [1, 3])
def test_go_depth_stops_when_the_principal_variation_is_that_long(host, monkeypatch, depth):
    monkeypatch.setattr("oneply.play.uci.thinker._INFO_SECONDS", 0)
    *before, last, _ = host.ask(f"setoption name Search value 100000\ngo depth {depth}", "bestmove")
    assert max((field(line, "depth") for line in before), default=0) < depth <= field(last, "depth")


def test_the_constants_of_the_search_are_options():
    options = Options("default:lcb_width=0.1").after("setoption name policytemperature value 3")
    chosen = options.after("setoption name CPuct value 1.5").player()[1]
    assert (chosen.cpuct, chosen.policy_temperature, chosen.lcb_width) == (1.5, 3, 0.1)
    assert options.declaration("LCBWidth") == "option name LCBWidth type string default 0.1"
    with pytest.raises(OneplyError, match="cpuct"):
        options.after("setoption name CPuct value nan")


def test_the_human_model_is_told_the_clock_and_reports_a_true_score(host):
    host.send("setoption name UCI_LimitStrength value true")
    host.send("setoption name VerboseMoveStats value true")
    host.send("position startpos moves d2d4 d7d5")
    calm, hurried, again = (
        sorted(line for line in host.ask(f"go wtime {ours} btime {theirs}", "bestmove") if "is played" in line)
        for ours, theirs in ((600_000, 600_000), (3000, 600_000), (600_000, 3000))
    )
    assert calm == again != hurried
    for turn, sign in (("w", 1), ("b", -1)):
        info = host.ask(f"position fen 6k1/8/8/8/8/8/8/KQ6 {turn} - - 0 1\ngo", "bestmove")[-2]
        assert sign * int(info.partition("score cp ")[2].split()[0]) > 300


def test_limited_strength_is_the_human_model(host):
    host.send("setoption name VerboseMoveStats value true\n")
    limited = host.ask("setoption name UCI_LimitStrength value true\nsetoption name UCI_Elo value 1100\ngo", "bestmove")
    stronger = host.ask("setoption name UCI_Elo value 2300\ngo", "bestmove")
    shares = [next(line for line in lines if "e2e4 is played" in line) for lines in (limited, stronger)]
    assert shares[0] != shares[1]
    assert " wins " in host.ask("setoption name UCI_LimitStrength value false\ngo", "bestmove")[0]
