"""The three phases. Each writes its figures into `report.json`, and is not run again once they are there."""

import contextlib
import dataclasses
import json
import posixpath
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from oneply.board.endgames import conversion_hashes
from oneply.board.syzygy import Tablebase
from oneply.core import defaults
from oneply.core.cores import usable_cores
from oneply.core.errors import OneplyError, UnfinishedError
from oneply.core.progress import console
from oneply.core.settings import Settings, encode_stored, require_unchanged
from oneply.data_gen.exclusions import read_exclusions
from oneply.data_gen.sources import find_sources
from oneply.datasets.dataset import open_data
from oneply.datasets.exclusions import Exclusions, require_still_excluded
from oneply.play.spec import model_of
from oneply.speedrun.labelling import Labelling
from oneply.storage.claims import claim_work
from oneply.storage.places import Place, writing
from oneply.train.config import parse_overrides, preset_named, require_checkpoint_path, resolve_config

SHARES = {"label": 0.35, "train": 0.45, "evaluate": 0.2}  # Of the minutes, when all three run.
_LOOKAHEAD_SHARES = {"label": 0.03, "train": 0.87, "evaluate": 0.1}  # Labelling then goes on beside training.
_STEPS_SHARE, _SECONDS_TO_START = 0.75, 180  # Starting, compiling and saving take the rest of a phase, up to so long.
_SECONDS_TO_STOP = 10
# The large presets are set for runs of days. In minutes, more and smaller steps learn more.
_SHORT_RUN = {"9M-shared": ("recipe.batch_size=1024", "recipe.warmup_steps=100")}
_LOOKAHEAD = ("hardware.microbatch=1024", "hardware.fused_attention=false")
_REPORT = "report.json"
_CHOOSE_PRESET = (
    "from oneply.speedrun.sizing import suitable_preset; import sys; print(suitable_preset(float(sys.argv[1])))"
)


class _Asked(Settings, frozen=True):
    """Without paths, so that the work can move to another node."""

    inputs: list[tuple[str, int | None]]
    test_positions: str


@dataclasses.dataclass(frozen=True)
class Speedrun:
    out: Place
    inputs: Sequence[str]
    test_puzzles: str
    exclude: Sequence[str] = ()
    preset: str | None = None
    overrides: Sequence[str] = ()
    games: int = 400
    puzzles: int | None = None
    lookahead: bool = False
    labelled: Sequence[str] = ()
    init_from: str | None = None
    syzygy: str | None = None

    def run(self, minutes: float, phases: Sequence[str]) -> dict[str, Any]:
        """Shares `minutes` among those of `phases` that are unfinished. Time that one leaves goes to the next."""
        require_checkpoint_path(self.out)
        deadline = time.time() + 60 * minutes
        resolve_config(self.preset or defaults.PRESET, settings=parse_overrides(self.overrides))  # Typos fail now.
        sources, shares = find_sources(self.inputs), _LOOKAHEAD_SHARES if self.lookahead else SHARES
        excluded = read_exclusions([self.test_puzzles, *self.exclude])
        flags = self._flags(excluded)
        asked = _Asked([(posixpath.basename(each.location), each.size) for each in sources], excluded.fingerprint)
        with claim_work(self.out, "speedrun", asked):
            # Which games a worker reads depends on their number, so that stays as it began.
            workers = self._kept("label", "workers", usable_cores())
            labelling = Labelling(
                sources, self.out / "data", excluded.including([conversion_hashes()]).hashes, workers, self.syzygy
            )
            for phase in phases:
                if "seconds" in (finished := self._report().get(phase, {})):
                    stored = finished.get("flags", flags[phase])  # Older releases did not keep them.
                    require_unchanged(stored, flags[phase], where=self.out)
            due = [phase for phase in SHARES if phase in phases and "seconds" not in self._report().get(phase, {})]
            for index, phase in enumerate(due):
                if earlier := [
                    each
                    for each in list(SHARES)[: list(SHARES).index(phase)]
                    if "seconds" not in self._report().get(each, {})
                ]:
                    raise OneplyError(f"The {earlier[0]} phase has not finished. Run it first.")
                started = time.time()
                seconds = (deadline - started) * shares[phase] / sum(shares[each] for each in due[index:])
                console.print(f"Phase {phase}, for up to {seconds / 60:.1f} minutes")
                if phase == "label":
                    self._note("label", **labelling.run(seconds, started + seconds - 2))
                elif phase == "train":
                    self._train(labelling, seconds, deadline)  # A slow start takes its time from evaluation.
                else:
                    self._evaluate(deadline)
                self._note(phase, flags=flags[phase], seconds=time.time() - started)
            return self._report()

    def _flags(self, excluded: Exclusions) -> dict[str, dict[str, object]]:
        """What each phase's result depends on, besides the inputs. Data and models are known by their content."""
        return {
            "label": {"syzygy": Tablebase(self.syzygy).endings if self.syzygy else None},
            "train": {
                "preset": self.preset and preset_named(self.preset),
                "set": parse_overrides(self.overrides),
                "lookahead": self.lookahead,
                "labelled": [open_data(each).fingerprint() for each in self.labelled],
                "init_from": self.init_from and _checked_start(self.init_from, excluded),
            },
            "evaluate": {"games": self.games, "puzzles": self.puzzles},
        }

    def _train(self, labelling: Labelling, seconds: float, deadline: float) -> None:
        minutes = self._kept("train", "minutes", max(_STEPS_SHARE * seconds, seconds - _SECONDS_TO_START) / 60)
        # In a process of its own, so that this one never holds the accelerator's memory.
        preset = (
            self.preset
            or self._report()["train"].get("preset")
            or ("medium" if self.lookahead else _python("-c", _CHOOSE_PRESET, minutes, deadline=deadline).strip())
        )
        self._note("train", preset=preset)
        run, model = self.out / "run", self.out / "model.oneply"
        settings = [f"recipe.minutes={minutes}", *_SHORT_RUN.get(preset, ()), *(_LOOKAHEAD if self.lookahead else ())]
        arguments = [*self.labelled, labelling.folder, f"--preset={preset}", f"--out={run}"]
        arguments += [f"--set={each}" for each in (*settings, *self.overrides)]
        arguments += [f"--exclude={each}" for each in (self.test_puzzles, *self.exclude)]
        arguments += [f"--init-from={self.init_from}"] if self.init_from else []
        if self.lookahead:
            with labelling.going_on(deadline):
                program = ["-m", "oneply.cli.lookahead_training"]
                result = json.loads(_python(*program, *arguments, deadline=deadline))
            self._note("train", labelled_positions=labelling.train_positions())
        else:
            result = _oneply("train", *arguments, deadline=deadline)
        if not model.exists():
            _oneply("export", run, "--to", model, "--half", deadline=deadline)
        from oneply.train.training_log import read_rows

        rows = [row for row in read_rows(run) if "utilisation" in row]
        rates = {
            name: float(np.median([row[name] for row in rows])) if rows else None
            for name in ("utilisation", "action_values_per_second")
        }
        self._note("train", model=model.name, result=result, **rates)

    def _evaluate(self, deadline: float) -> None:
        model = self.out / "model.oneply"
        commands: dict[str, list[object]] = {
            "puzzles": [
                "puzzles",
                self.test_puzzles,
                "--player",
                model,
                *(["--limit", self.puzzles] if self.puzzles else []),
            ],
            "match": ["tournament", model, "default", "--games", self.games, "--pgn", self.out / "match.pgn"],
        }
        if self._report()["label"]["test_positions"]:
            commands["metrics"] = ["metrics", self.out / "data", "--player", model, "--limit", 5000]
        for name, command in commands.items():
            if name not in self._report().get("evaluate", {}):
                self._note("evaluate", **{name: _oneply(*command, deadline=deadline)})

    def _report(self) -> dict[str, Any]:
        if not (path := self.out / _REPORT).exists():
            return {}
        try:
            return msgspec.json.decode(path.read_bytes(), type=dict[str, dict[str, Any]])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise OneplyError(f"{path} is cut off or damaged ({error}). Copy it again, or write elsewhere.") from None

    def _note(self, phase: str, **figures: object) -> None:
        report = self._report()
        with writing(self.out / _REPORT) as file:
            file.write(encode_stored(report | {phase: report.get(phase, {}) | figures}))

    def _kept(self, phase: str, name: str, value: Any) -> Any:
        """`value`, unless an earlier attempt had one."""
        self._note(phase, **{name: (value := self._report().get(phase, {}).get(name, value))})
        return value


def _checked_start(source: str, excluded: Exclusions) -> str:
    """The hash of its weights, or the name of a shipped model. One that training would refuse is refused now."""
    import jax  # Here, since every labelling worker imports this module.

    from oneply.model.loading import SHIPPED

    jax.config.update(
        "jax_platforms", "cpu"
    )  # For this process alone, which must leave the accelerator to its children.
    model = model_of(source)
    require_still_excluded(model.provenance, excluded.records, source)
    return source if source in SHIPPED else model.sha256


def _oneply(*arguments: object, deadline: float) -> Any:
    return json.loads(_python("-m", "oneply", *arguments, "--json", deadline=deadline))


def _python(*arguments: object, deadline: float) -> str:
    """Shortly before `deadline` the command gets a Ctrl-C, on which it saves what it has."""
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        try:
            output = process.communicate(timeout=max(deadline - _SECONDS_TO_STOP - time.time(), 0))[0]
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=_SECONDS_TO_STOP)
            process.kill()
            raise UnfinishedError from None
        except KeyboardInterrupt:
            process.wait()  # It had the same Ctrl-C, and is saving.
            raise
    if process.returncode:
        raise OneplyError("The speedrun stopped at the error above. Put it right, and repeat the command.")
    return output
