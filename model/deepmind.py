"""DeepMind's released checkpoints, from the zip or any of its folders."""

import re
import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from oneply.board.tokens import ACTIONS, SEQUENCE_TOKENS
from oneply.core.errors import OneplyError, log
from oneply.model.checkpoints import restore_arrays
from oneply.model.config import ModelConfig
from oneply.model.model import Model
from oneply.storage.cache import cache_folder
from oneply.storage.files import chessbench_url
from oneply.storage.places import Place, locate
from oneply.storage.web import download

RELEASED = {"9M": "e7a62f07c14819ec77433f108d3490599cdf097a49afe64f1be3973d19c34eed", "136M": None, "270M": None}
CREDIT = "Weights by Ruoss et al. (Google DeepMind, arXiv 2402.04494), licensed CC-BY 4.0"

_HEADS = 8  # The one size that the shapes do not tell. All released models have it.
_UNPUBLISHED = re.compile(r"9M_(state_value|behavioral_cloning)")
_KINDS = ("params", "params_ema")


def refuse_unpublished(location: str) -> None:
    if match := _UNPUBLISHED.search(location):
        raise OneplyError(f"DeepMind's {match[0]} has an unpublished architecture. Use 9M, 136M or 270M.")


def fetch_released(name: str) -> Place:
    if not (cache_folder() / f"{name}.zip").exists():
        log.warning("Fetching %s. %s.", name, CREDIT)
    return locate(download(chessbench_url(f"checkpoints/{name}.zip"), f"{name}.zip", sha256=RELEASED[name]))


def read_deepmind(path: Place, *, step: int | None, averaged: bool | None) -> Model:
    """Takes the raw weights, as their engines do, unless `averaged` or the folder's own name says otherwise."""
    if path.is_dir():
        return _read_folder(path, step, averaged)
    with tempfile.TemporaryDirectory() as folder:
        try:
            with path.open("rb") as file, zipfile.ZipFile(file) as archive:
                refuse_unpublished(" ".join(archive.namelist()))
                if sum(member.file_size for member in archive.infolist()) > shutil.disk_usage(folder).free:
                    raise OneplyError(
                        f"{path} does not fit in {Path(folder).parent}. Unpack it elsewhere, and name the folder."
                    )
                unwanted = _KINDS[not averaged]
                archive.extractall(folder, [name for name in archive.namelist() if unwanted not in name.split("/")])
        except zipfile.BadZipFile:
            raise OneplyError(f"{path} is cut off or is not a zip file. Remove it and fetch it again.") from None
        return _read_folder(Path(folder), step, averaged, shown=path)


def _read_folder(path: Place, step: int | None, averaged: bool | None, shown: Place | None = None) -> Model:
    if path.name in _KINDS:
        found = [path if averaged is None else path.parent / _KINDS[averaged]]
    else:
        found = [each for depth in range(3) for each in path.glob("*/" * depth + _KINDS[bool(averaged)])]
    found = [each for each in found if each.exists() and (step is None or each.parent.name == str(step))]
    if not found:
        wanted = "checkpoint" if step is None else f"checkpoint at step {step}"
        raise OneplyError(f"{shown or path} is not a run, and holds no DeepMind {wanted}. Check the path.")
    if len({each.parent.parent for each in found}) > 1:
        raise OneplyError(
            f"{shown or path} holds several models. Name the folder of one, such as {found[0].parent.parent.name}."
        )
    chosen = max(found, key=lambda each: each.parent.name.zfill(20))
    refuse_unpublished(str(chosen))
    try:
        config, weights = _convert(restore_arrays(chosen))
    except KeyError as missing:
        raise OneplyError(f"{shown or path} is not one of the paper's action-value models (see {missing}).") from None
    step_taken = {"step": chosen.parent.name, "averaged": chosen.name == "params_ema"}
    return Model(config, weights, {"credit": CREDIT, "license": "cc-by-4.0"} | step_taken)


def _convert(haiku: dict[str, dict[str, np.ndarray]]) -> tuple[ModelConfig, dict[str, np.ndarray]]:
    def numbered(name: str, index: int) -> str:
        return f"{name}_{index}" if index else name

    def norm(ours: str, index: int) -> dict[str, np.ndarray]:
        theirs = haiku[numbered("layer_norm", index)]
        return {f"{ours}.scale": theirs["scale"], f"{ours}.bias": theirs["offset"]}

    layers = sum(name.startswith("layer_norm") for name in haiku) // 2
    head = haiku[numbered("linear", 3 * layers)]
    weights = {
        "tokens.embedding": haiku["embed"]["embeddings"],
        "places": haiku["embed_1"]["embeddings"],
        "head.kernel": head["w"],
        "head.bias": head["b"],
    } | norm("final_norm", 2 * layers)
    if (len(weights["tokens.embedding"]), len(weights["places"])) != (len(ACTIONS), SEQUENCE_TOKENS):
        raise KeyError("embed")
    for layer in range(layers):
        ours, attention = f"layers.{layer}", numbered("multi_head_dot_product_attention", layer)
        weights |= norm(f"{ours}.attention_norm", 2 * layer) | norm(f"{ours}.feed_forward_norm", 2 * layer + 1)
        for index, name in enumerate(("query", "key", "value", "out")):
            weights[f"{ours}.{name}.kernel"] = haiku[f"{attention}/{numbered('linear', index)}"]["w"]
        for index, name in enumerate(("gate", "up", "down")):
            weights[f"{ours}.{name}.kernel"] = haiku[numbered("linear", 3 * layer + index)]["w"]
    width, hidden = weights["layers.0.gate.kernel"].shape
    config = ModelConfig(
        attention="full", layers=layers, width=width, heads=_HEADS, widening=hidden // width, bins=len(head["b"])
    )
    return config, weights
