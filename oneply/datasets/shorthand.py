"""The short names of Lichess's and DeepMind's files."""

from oneply.datasets.puzzle_file import puzzle_location
from oneply.storage.files import expand_month, lichess_url


def expand_shorthand(name: str) -> str:
    """The URL that a name such as `lichess:puzzles` stands for. Other names stay as they are."""
    if name == "lichess:evals":
        return lichess_url("lichess_db_eval.jsonl.zst")
    return expand_month(puzzle_location(name))
