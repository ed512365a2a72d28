"""The defaults that a command and its function share. They are here because `--help` cannot import the functions."""

from typing import Final

PRESET: Final = "small"
LABELS: Final = "standard"

PLAN_GAMES: Final = 10_000_000

DISTIL_ROUND_MINUTES: Final = 30
DISTIL_EPOCHS: Final = 2  # Four overfit.
DISTIL_LABELS: Final = "tactical"

LADDER_MARGIN: Final = 50
LADDER_GAMES: Final = 100
LADDER_SECONDS: Final = 0.05

PERSONAL_JUDGE: Final = "stockfish:depth=10"

REVIEW_DEPTH: Final = 13

SELFPLAY_GENERATIONS: Final = 10
SELFPLAY_GAMES: Final = 128
SELFPLAY_SEARCH: Final = 32
SELFPLAY_WINDOW: Final = 4
SELFPLAY_MATCH_GAMES: Final = 100
SELFPLAY_PRESET: Final = "tiny"

SERVE_PORT: Final = 8064

TACTICS_MEASURED_POSITIONS: Final = 5000
TACTICS_TRAINING_POSITIONS: Final = 3000
TACTICS_RULES: Final = 10
TACTICS_LENGTH: Final = 3
TACTICS_COVERAGE: Final = 0.4

SLURM_JOBS = 8
SLURM_TIME_LIMIT = "1:00:00"
