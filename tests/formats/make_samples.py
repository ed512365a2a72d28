"""Writes a sample of every stored format: python -m tests.formats.make_samples /tmp/version-N

A new format version adds its folder beside the others. A folder that was released is never made again.
`model-version-2.oneply` is version 1's model file, exported with --half.
`model-version-3.oneply` is the same model, with version 1's `starts.fen` recorded as excluded.
`model-version-1.onnx` is `random_model(attention="full")`, exported as ONNX.
`law-version-1.json` is what `compare --law` writes for the runs that it lists, with only five of its resampled fits.
"""

import shutil
import sys
from pathlib import Path

import oneply
from tests.support import write_random_games, write_rated_games
from tests.train.support import train

STEPS, STOPPED_AT = 4, 2
SELF_PLAY = {"generations": 1, "games": 2, "search": 4, "match_games": 2}


def main(folder):
    folder.mkdir()
    oneply.generate(write_random_games(folder / "games.pgn", 60, 3), folder / "dataset", labels="fast", workers=1)
    rated = write_rated_games(folder / "rated.pgn", 2, lambda moves: moves[0])
    oneply.prepare_human_moves(rated, folder / "moves", workers=1)
    train(folder / "dataset", folder / "run", STEPS, {"saving.every_steps": STOPPED_AT})
    oneply.save_model(oneply.load_model(folder / "run"), folder / "model.oneply")
    shutil.rmtree(folder / f"run/checkpoints/{STEPS}")
    (folder / "starts.fen").write_text("k7/8/2K5/8/8/8/8/7Q w - - 90 1\n")
    oneply.self_play(folder / "self-play", starts=folder / "starts.fen", init_from=folder / "model.oneply", **SELF_PLAY)
    oneply.play_tournament(["random", "random:seed=1"], folder / "match.pgn", games=1)
    for unneeded in ("run/tensorboard", "self-play/generation-1/run"):
        shutil.rmtree(folder / unneeded)
    for picture in list(folder.rglob("*.png")):
        picture.unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
