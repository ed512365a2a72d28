"""Exporting a model with its card, to a file or to the Hugging Face Hub."""

import contextlib
import dataclasses
import posixpath
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from oneply.core.errors import OneplyError, log
from oneply.eval.card import LICENCE_KEY, model_card, read_figures
from oneply.model.config import ModelConfig
from oneply.model.kept_out import PROVENANCE_KEY
from oneply.model.model import Model
from oneply.model.model_file import read_model_file, rounded_to_half, save_model
from oneply.model.onnx.runtime import OnnxModel, names_onnx, read_onnx_file
from oneply.model.spec import model_of
from oneply.storage import hub
from oneply.storage.files import require_apart, require_new
from oneply.storage.places import Location, exists, locate, writing

_HUB_CARD = "README.md"


@dataclasses.dataclass(frozen=True)
class Exported:
    file: str
    format: str
    weights_sha256: str  # Of the file as it will be read. An ONNX file's is of the whole file.
    model: ModelConfig
    card: str | None
    pinned: str | None  # On the hub, the spec of this very version.


def export_model(
    source: Location | Model,
    to: Location,
    *,
    half: bool = False,
    forget_exclusions: bool = False,
    keep_name: bool = False,
    card: Location | None = None,
    figures: Sequence[str] = (),
    license: str | None = None,
    public: bool = False,
) -> Exported:
    """Writes one portable model file, and a card that describes it.

    Args:
        source: A model, or the spec of a run, a model file or a DeepMind checkpoint.
        to: NAME.oneply, NAME.onnx, or hf://USER/REPO, whose README becomes the card if it has none.
        half: Whether to round the weights to float16.
        forget_exclusions: Whether to leave out the record of what was kept out of training.
        keep_name: Whether a personal model keeps the name of the person's account.
        card: A new Markdown file for the card.
        figures: For the card: NAME=VALUE, or a file with an evaluation's `--json` output.
        license: The hub's identifier of the weights' licence, such as "cc-by-4.0". The file records it.
        public: Whether to make the repository public.

    Returns:
        The `file`, its `weights_sha256`, the `card`, and on the hub a spec that is `pinned` to this commit.

    Example:
        oneply.export_model("runs/small", "hf://me/small", figures=["ladder.json"], license="mit")
    """
    on_hub = hub.is_on_hub(to)
    file = hub.file_in(to, hub.MODEL) if on_hub else str(to)
    readme = f"{hub.root_of(to)}/{_HUB_CARD}" if on_hub else None
    if public and not on_hub:
        raise OneplyError("--public is for a repository. Give --to hf://USER/REPO, or leave it out.")
    if license and not re.fullmatch(r"[a-z0-9][a-z0-9.+-]*", license := license.strip().lower()):
        raise OneplyError(f"{license!r} is not a licence's identifier. Write it as in mit or cc-by-4.0.")
    require_apart(file, card)
    for each in filter(None, (file, card)):
        require_new(each)
    if readme and exists(readme):
        log.warning("%s stays as it is. --card FILE writes this model's card.", readme)
        readme = None
    if figures and not (card or readme):
        raise OneplyError("The figures would go into no card. Name one with --card.")

    model = source if isinstance(source, Model) else model_of(source)
    model.require_unchanged("saved")
    record = dict(model.provenance)
    if forget_exclusions:
        record.pop(PROVENANCE_KEY, None)
    if not keep_name and record.pop("person", None):
        log.warning("The name of the person's account is left out. --keep-name keeps it.")
    if license and "credit" in record and record.get(LICENCE_KEY, license) != license:
        raise OneplyError(f"These weights are someone else's, under {record[LICENCE_KEY]}. Leave out --license.")
    model = Model(
        model.config, model.weights, record | ({LICENCE_KEY: license} if license else {}), model.excluded_sets
    )
    measured = [(name + ", before rounding" * half, value) for name, value in read_figures(figures, model.sha256)]

    spec = str(to).rstrip("/") if on_hub else posixpath.basename(file)
    described = rounded_to_half(model) if half and not names_onnx(file) else model
    text = model_card(described, posixpath.basename(spec), spec, measured).encode() if card or readme else b""

    with contextlib.ExitStack() as stack:
        if card:  # Written first and named last, so that a full disk leaves neither file in the way of a repeat.
            draft = stack.enter_context(writing(card, replace=False))
            draft.write(text)
            draft.flush()
        staged = Path(stack.enter_context(tempfile.TemporaryDirectory()), posixpath.basename(file))
        save_model(model, staged if on_hub else file, half=half)
        stored = _read_back(staged if on_hub else file, model)
        pinned = _upload(file, staged, text if readme else None, public) if on_hub else None
    kind = "ONNX" if names_onnx(file) else "safetensors"
    return Exported(file, kind, stored.sha256, stored.config, str(card) if card else readme, pinned)


def _read_back(file: Location, model: Model) -> Model | OnnxModel:
    """It may have another hash."""
    return read_onnx_file(file) if names_onnx(file) else read_model_file(locate(file), model.config.network_class)


def _upload(file: str, staged: Path, card: bytes | None, public: bool) -> str:
    parts = hub.parse(file)
    files = {parts.path_in_repo: staged}
    if card:
        files[_HUB_CARD] = staged.with_name("card")
        files[_HUB_CARD].write_bytes(card)
    revision = hub.commit(hub.root_of(file), files, public=public)
    return f"{hub.root_of(file).partition('@')[0]}@{revision}/{parts.path_in_repo}"
