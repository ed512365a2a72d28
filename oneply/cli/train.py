"""`train`, `distil` and `selfplay`."""

from typing import Annotated

from cyclopts import Parameter

import oneply
from oneply.cli.data import BeamOptions, Jobs, OnSlurm, Partition, TimeLimit, Workers, slurm_jobs
from oneply.cli.output import Json, plain, print_json, print_table, report, say
from oneply.core import defaults
from oneply.core.errors import OneplyError, UnfinishedError
from oneply.core.wording import percent
from oneply.data_gen.job import LabelPreset
from oneply.train.config import parse_overrides, read_overrides, require_known

Overrides = Annotated[list[str] | None, Parameter(name="--set")]
Exclude = Annotated[list[str] | None, Parameter(help="Test positions, which are never trained on. May be repeated.")]


def training_settings(config: str | None, overrides: list[str] | None, **recipe: float | None) -> dict[str, object]:
    flags: dict[str, object] = {f"recipe.{name}": value for name, value in recipe.items() if value is not None}
    return read_overrides(config, flags | parse_overrides(overrides))


def train(
    *data: str,
    preset: str | None = None,
    out: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    config: str | None = None,
    overrides: Overrides = None,
    init_from: str | None = None,
    exclude: Exclude = None,
    validation: str | None = None,
    distributed: bool = False,
    dry_run: bool = False,
    json: Json = False,
) -> None:
    """Train a model, or continue a run.

    Args:
        data: Datasets, or ChessBench .bag files or shard sets.
        preset: tiny, small, base, medium, human, 9M, 136M, 270M, 9M-shared, 136M-shared or 270M-shared.
            By default the nearest to --init-from, or else small.
        out: The run's folder. The same command continues it.
        steps: Train for this many steps.
        minutes: Train for this long. With --steps too, the run ends at whichever comes first.
        batch_size: Over all devices: positions in the shared form, action values in the full form.
        seed: For the initial weights and the order of the data.
        config: A TOML file that overrides the preset.
        overrides: One setting, such as model.width=128. May be repeated.
        init_from: Start from this model's network and weights. The test sets that it guards stay out.
        validation: Score the run on these positions, which it never trains on: whatever `metrics` takes.
        distributed: Join the other hosts of a cluster.
        dry_run: Print the run's size and cost, and allocate nothing.
    """
    settings = training_settings(config, overrides, steps=steps, minutes=minutes, batch_size=batch_size, seed=seed)
    require_known(preset, settings)  # A typo fails before JAX is imported.
    if dry_run:
        from oneply.planning.training import estimate_run
        from oneply.train.start import resolve_start

        resolved = resolve_start(out, parent=init_from, preset=preset, overrides=settings).config
        report(plain(estimate_run(data, resolved)) | {"settings": plain(resolved)}, json, hide=["settings"])
        return
    if not out:
        raise OneplyError("Name the run's folder with --out.")
    result = oneply.train_model(
        data,
        out,
        preset=preset,
        settings=settings,
        init_from=init_from,
        exclude=exclude or (),
        validation=validation,
        distributed=distributed,
    )
    import jax

    if jax.process_index() == 0:
        report(plain(result), json)
    if not result.finished:  # So that no script takes the run for a finished one.
        raise UnfinishedError


def distil(
    *inputs: str,
    out: str,
    minutes: float | None = None,
    total_minutes: float | None = None,
    preset: str | None = None,
    init_from: str | None = None,
    round_minutes: float = defaults.DISTIL_ROUND_MINUTES,
    labels: LabelPreset | None = None,
    teacher: str | None = None,
    epochs: int = defaults.DISTIL_EPOCHS,
    no_own_games: bool = False,
    exclude: Exclude = None,
    syzygy: str | None = None,
    overrides: Overrides = None,
    stockfish: str | None = None,
    workers: Workers = None,
    slurm: OnSlurm = False,
    partition: Partition = None,
    jobs: Jobs = defaults.SLURM_JOBS,
    time_limit: TimeLimit = defaults.SLURM_TIME_LIMIT,
    labelled: list[str] | None = None,
    label_only: bool = False,
    lookahead: bool = False,
    beam_option: BeamOptions = None,
    json: Json = False,
) -> None:
    """Improve a model in rounds of `generate --student` and `train`. Options after `--` go to Beam.

    Args:
        inputs: Games, positions or puzzles: files, folders or patterns.
        out: The folder for model.oneply. The same command adds more rounds, and needs only that file.
        minutes: How long to work this time.
        total_minutes: Or work until the folder's rounds have taken this long in all.
        preset: The network. By default that of the model it starts from, or else small. A smaller model grows into it.
        init_from: Start from this model, and not from random weights.
        round_minutes: About how long a round takes.
        labels: The search that Stockfish makes. By default tactical.
        teacher: A player whose values are the labels, in place of --labels: a model or an engine.
        epochs: How often a round trains on each of its labels, at most.
        no_own_games: Label only the inputs and endgames, which is much cheaper.
        syzygy: A folder of Syzygy tables, for exact endgame labels.
        overrides: One setting, such as recipe.batch_size=256. May be repeated.
        stockfish: The program to label with.
        labelled: A dataset that one round trains on as well. May be repeated.
        label_only: Spend all the time on the next round's labels. The next call trains on them.
        lookahead: For a GPU. The model also labels positions itself, by looking two plies ahead.
    """
    result = oneply.distil_model(
        inputs,
        out,
        minutes=minutes,
        total_minutes=total_minutes,
        preset=preset,
        init_from=init_from,
        round_minutes=round_minutes,
        labels=labels,
        teacher=teacher,
        epochs=epochs,
        own_games=not no_own_games,
        exclude=exclude or (),
        syzygy=syzygy,
        settings=parse_overrides(overrides),
        stockfish=stockfish,
        workers=workers,
        beam_options=beam_option or (),
        slurm=slurm_jobs(slurm, partition, jobs, time_limit),
        labelled=labelled or (),
        label_only=label_only,
        lookahead=lookahead,
    )
    if json:
        print_json(result)
        return
    if label_only:
        say(f"The labels are in {result.labels}. To train on them, repeat the command without --label-only.")
        return
    comparable = [each for each in result.rounds if each.held_out == result.rounds[-1].held_out]
    rows = [
        (
            str(each.round),
            each.minutes,
            sum(each.positions.values()),
            each.samples,
            each.regret,
            percent(each.puzzle_moves),
        )
        for each in comparable
    ]
    print_table(["Round", "Minutes", "Labelled", "Trained on", "Regret", "Puzzle moves"], rows)
    if len(comparable) < len(result.rounds):
        say("\nThe other rounds were scored on other held-out positions. --json shows them too.")
    say(f"\nThe model is {result.model}.")


def selfplay(
    *,
    out: str,
    generations: int = defaults.SELFPLAY_GENERATIONS,
    games: int = defaults.SELFPLAY_GAMES,
    search: int = defaults.SELFPLAY_SEARCH,
    window: int = defaults.SELFPLAY_WINDOW,
    match_games: int = defaults.SELFPLAY_MATCH_GAMES,
    starts: str | None = None,
    preset: str = defaults.SELFPLAY_PRESET,
    init_from: str | None = None,
    exclude: Exclude = None,
    seed: int = 0,
    json: Json = False,
) -> None:
    """Learn from games against itself, as AlphaZero does, with no engine and no human games.

    Args:
        out: The folder for every generation. The same command continues, to more generations if asked.
        generations: How many to train.
        games: That each generation plays against itself.
        search: Positions evaluated for each move of those games.
        window: How many generations' games each one learns from.
        match_games: Against the generation before, and against generation 0.
        starts: A FEN, EPD or PGN file of starting positions, in place of the usual one.
        preset: tiny, small or a -shared preset.
        init_from: Start from this model, and not from random weights.
        seed: For the first weights and the games.
    """
    result = oneply.self_play(
        out,
        generations=generations,
        games=games,
        search=search,
        window=window,
        match_games=match_games,
        starts=starts,
        preset=preset,
        init_from=init_from,
        exclude=exclude or (),
        seed=seed,
    )
    if json:
        print_json(result)
        return
    rows = [
        (
            str(each.generation),
            f"{each.elo:z.0f} ± {each.margin:.0f}",
            each.against_first and "+{} ={} -{}".format(*each.against_first),
            percent(each.likelihood_of_superiority),
        )
        for each in result.generations
    ]
    print_table(["Generation", "Elo", "Against generation 0", "Likelihood of superiority"], rows)
    say(f"\nThe last model is {result.generations[-1].model}, and the plot {result.plot}.")
