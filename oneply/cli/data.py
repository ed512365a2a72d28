"""`generate` and `data`."""

from typing import Annotated, Any

from cyclopts import Parameter

import oneply
from oneply.board.pgn import Speed
from oneply.cli.output import Json, plain, print_table, report, say
from oneply.core import defaults
from oneply.core.errors import OneplyError
from oneply.core.wording import percent
from oneply.data_gen.job import LabelPreset
from oneply.datasets.dataset import Data, Split, describe_data
from oneply.datasets.filters import Filters

BeamOptions = Annotated[list[str] | None, Parameter(show=False, allow_leading_hyphen=True)]
Workers = Annotated[
    int | None,
    Parameter(help="Processes on this machine, by default one a core. With --slurm those in each job, by default one."),
]
OnSlurm = Annotated[bool, Parameter(help="Label in Slurm jobs, and wait for them here.")]
Partition = Annotated[str | None, Parameter(help="Slurm's partition for them.")]
Jobs = Annotated[int, Parameter(help="How many to keep running.")]
TimeLimit = Annotated[str, Parameter(help="Of each, as sbatch takes it. One that runs out is replaced.")]

DETAILS = ("settings", "failed_positions", "excluded", "read", "format_version")


def with_beam_options(arguments: list[str]) -> list[str]:
    """Turns what follows `--` in a Beam job's command into values of a hidden flag."""
    is_a_job = arguments[:1] in (["generate"], ["distil"]) or arguments[:2] == ["human", "prepare"]
    if not is_a_job or "--" not in arguments:
        return arguments
    split = arguments.index("--")
    return [*arguments[:split], *(f"--beam-option={option}" for option in arguments[split + 1 :])]


def slurm_jobs(is_asked_for: bool, partition: str | None, jobs: int, time_limit: str) -> "oneply.Slurm | None":
    described = oneply.Slurm(partition, jobs, time_limit)
    if described != oneply.Slurm() and not is_asked_for:
        raise OneplyError("--partition, --jobs and --time-limit describe Slurm jobs. Add --slurm.")
    return described if is_asked_for else None


def generate(
    *inputs: str,
    out: str | None = None,
    labels: LabelPreset | None = None,
    depth: int | None = None,
    teacher: str | None = None,
    student: str | None = None,
    positions: int | None = None,
    max_games: int | None = None,
    min_rating: int | None = None,
    max_rating: int | None = None,
    speed: list[Speed] | None = None,
    no_bots: bool = False,
    sharp: bool = False,
    exclude: list[str] | None = None,
    syzygy: str | None = None,
    workers: Workers = None,
    stockfish: str | None = None,
    slurm: OnSlurm = False,
    partition: Partition = None,
    jobs: Jobs = defaults.SLURM_JOBS,
    time_limit: TimeLimit = defaults.SLURM_TIME_LIMIT,
    dry_run: bool = False,
    beam_option: BeamOptions = None,
    json: Json = False,
) -> None:
    """Label every legal move of every position in some games. Options after `--` go to Beam.

    Args:
        inputs: Games, positions, puzzles or labels: files, folders, patterns, URLs, or lichess:YYYY-MM.
        out: The dataset's folder. The same command continues an interrupted job.
        labels: How hard Stockfish looks. By default standard.
        depth: A MultiPV depth of your own, in place of --labels.
        teacher: A player whose values are the labels, in place of --labels: a model or an engine.
        student: A model, some of whose games against itself are labelled too. It needs --positions.
        positions: Choose about this many, from the input, the student's games and endgames.
        max_games: Stop after this many accepted games.
        min_rating: Both players must have at least this.
        max_rating: Both players must have at most this.
        speed: Keep only this time control. May be repeated.
        no_bots: Skip games in which an engine played.
        sharp: Keep only the positions of a game from which the mover soon won material or mated.
        exclude: Keep the positions of this dataset or input out. May be repeated.
        syzygy: A folder of Syzygy tables, for exact endgame labels.
        stockfish: The engine's path, on the workers.
        dry_run: Estimate the job's size and cost, and write nothing.
    """
    filters = Filters(min_rating, max_rating, tuple(speed or ()), not no_bots)
    on_slurm = slurm_jobs(slurm, partition, jobs, time_limit)
    if dry_run:
        from oneply.data_gen.estimate import estimate_job

        report(
            estimate_job(
                inputs,
                labels=labels,
                depth=depth,
                teacher=teacher,
                student=student,
                positions=positions,
                max_games=max_games,
                filters=filters,
                sharp=sharp,
                stockfish=stockfish,
                beam_options=beam_option or (),
            ),
            json,
        )
        return
    if not out:
        raise OneplyError("Name the dataset's folder with --out.")
    manifest = oneply.generate(
        inputs,
        out,
        labels=labels,
        depth=depth,
        teacher=teacher,
        student=student,
        positions=positions,
        max_games=max_games,
        filters=filters,
        sharp=sharp,
        exclude=exclude or (),
        syzygy=syzygy,
        workers=workers,
        stockfish=stockfish,
        beam_options=beam_option or (),
        slurm=on_slurm,
    )
    report(describe_data(Data.of(out, manifest)), json, hide=DETAILS)


def info(data: str, /, *, json: Json = False) -> None:
    """Show what a dataset or a .bag file holds, how it was labelled, and a sample of it."""
    from oneply.eval.data_sample import describe_sample, how_labelled

    opened = oneply.open_data(data)
    sample: dict[str, Any] = describe_sample(opened)
    report(describe_data(opened) | {"labels": how_labelled(opened), "sample": sample}, json, hide=[*DETAILS, "sample"])
    if json or not sample:
        return
    say(f"\nIn a sample of {sample['positions']:,} positions:")
    shares = {
        name: {key: percent(each) for key, each in sample[name].items()}
        for name in ("phases", "values")
        if name in sample
    }
    report(shares | ({"mates": percent(sample["mates"])} if "mates" in sample else {}), as_json=False)
    print()
    examples = sample["examples"]
    print_table([name.replace("_", " ") for name in examples[0]], [list(each.values()) for each in examples])


def verify(data: str, /, *, json: Json = False) -> None:
    """Read every shard, and name any that is missing or damaged."""
    report(describe_data(oneply.verify_data(data)) | {"verified": True}, json, hide=DETAILS)


def overlap(data: str, /, *tests: str, json: Json = False) -> None:
    """Count the test positions that are in a dataset's training split.

    Args:
        data: A dataset or a .bag file.
        tests: Whatever --exclude takes.
    """
    report(plain(oneply.count_overlap(data, tests)), json)


def export(data: str, /, *, to: str, split: Split | None = None, json: Json = False) -> None:
    """Write labelled data as Parquet, as CSV or in ChessBench's form.

    Args:
        data: A dataset or a .bag file.
        to: A .parquet, .csv or .bag file, or a set of N shards named as in name@N_data.bag.
        split: Only this split. By default a table has both, and a .bag the training split.
    """
    report({"records": oneply.export_data(data, to, split=split), "file": to}, json)
