"""A model that ONNX Runtime computes, from a file of ours or any with its inputs and outputs. It needs no JAX."""

import base64
import hashlib
import importlib.util
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np

from oneply.board.tokens import Boards
from oneply.core.cores import usable_cores
from oneply.core.errors import OneplyError
from oneply.core.settings import decode_stored
from oneply.datasets.exclusions import decode_sets
from oneply.datasets.positions import pad_rows
from oneply.model.config import Dtype, ModelConfig
from oneply.model.onnx.foreign import INTEGERS, foreign_config, foreign_outputs, require_fitting
from oneply.model.scorer import Prediction
from oneply.storage.places import Location, exists, locate, open_stored

FORMAT_VERSION = 1
HEADER_KEY, HASH_KEY, EXCLUDED_KEY = "oneply", "sha256", "excluded"
BLANK_HASH = "?" * 64  # Stands where the hash will, while that is taken.
_SHARED_POSITIONS = 8  # In one run, as in JAX on a CPU.
_FIELDS = ("values", "policy_logits", "distributions")  # Of a `Prediction`.
_WORTH_THREADS = 16_000_000  # Bytes. A smaller network's operators are over before a second thread wakes.


class Header(msgspec.Struct):
    format_version: int
    config: ModelConfig
    provenance: dict


def names_onnx(location: Location) -> bool:
    return str(location).lower().endswith(".onnx")


def is_onnx_file(location: Location) -> bool:
    """The first release wrote safetensors under any name. There JSON follows a length of eight bytes."""
    if not names_onnx(location) or not exists(location) or locate(location).is_dir():
        return False
    with open_stored(location) as file:
        return file.read(10)[8:] != b'{"'


def with_hash(content: bytes) -> bytes:
    """A file's bytes, with their own hash in place of `BLANK_HASH`."""
    before, _, after = content.rpartition(BLANK_HASH.encode())
    return before + hashlib.sha256(content).hexdigest().encode() + after


def _matches_hash(content: bytes, recorded: str) -> bool:
    before, _, after = content.rpartition(recorded.encode() or b"\0")
    return hashlib.sha256(before + BLANK_HASH.encode() + after).hexdigest() == recorded


def require_extra(*packages: str) -> None:
    if not all(map(importlib.util.find_spec, packages)):
        raise OneplyError("ONNX files need an extra. Install oneply[onnx].")


class OnnxModel:
    """A `Scorer`. Its `sha256` is the file's, because tools that rewrite a graph keep its header."""

    batch_size = 64

    def __init__(self, content: bytes, where: object) -> None:
        self._session = open_session(content, where)
        self._where = where
        try:
            metadata = self._session.get_modelmeta().custom_metadata_map
        except UnicodeDecodeError:
            raise self._damaged("its metadata is not text") from None
        if HASH_KEY in metadata and not _matches_hash(content, metadata[HASH_KEY]):  # The first files had none.
            raise self._damaged("it does not match its hash")
        self._is_foreign = HEADER_KEY not in metadata
        self._input_types = {each.name: INTEGERS.get(each.type) for each in self._session.get_inputs()}
        outputs = {each.name for each in self._session.get_outputs()}
        if self._is_foreign:
            self.config, self.provenance = foreign_config(self._session, where), {}
            self._outputs = foreign_outputs(outputs)
        else:
            header = decode_stored(metadata[HEADER_KEY], Header, version=FORMAT_VERSION, where=where)
            self.config, self.provenance = header.config, header.provenance
            self._outputs = {name: name for name in _FIELDS if name in outputs}
        excluded = metadata.get(EXCLUDED_KEY)
        self.excluded_sets = decode_sets(base64.b64decode(excluded), where) if excluded else {}
        self.sha256, self.seconds = hashlib.sha256(content).hexdigest(), 0.0

    def _damaged(self, cause: str) -> OneplyError:
        return OneplyError(f"{self._where} is damaged: {cause}. Copy or export it again.")

    def _failed(self, cause: str) -> OneplyError:
        if self._is_foreign:
            return OneplyError(
                f"{self._where} cannot score moves: {cause}. It must take any number of boards and moves."
            )
        return self._damaged(cause)

    def _run(self, wanted: list[str], inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        typed = {name: array.astype(self._input_types.get(name) or np.int32) for name, array in inputs.items()}
        try:
            outputs = self._session.run([self._outputs[name] for name in wanted], typed)
        except Exception as error:  # Its errors have no common base.
            raise self._failed(_one_line(error)) from None
        if not all(np.isfinite(each).all() for each in outputs):
            raise self._failed("its outputs are not numbers")
        for name, output in zip(wanted, outputs, strict=True) if self._is_foreign else ():
            require_fitting(self._outputs[name], output, inputs["actions"].shape, self._where)
        return outputs

    def launch(
        self,
        boards: Boards,
        actions: Sequence[np.ndarray],
        context: np.ndarray | None,
        dtype: Dtype,
        *,
        distributions: bool,
    ) -> Callable[[], list[Prediction]]:
        if dtype != "float32":
            raise OneplyError("An ONNX file computes in float32. Leave out `dtype`.")
        started, counts = time.perf_counter(), np.array(list(map(len, actions)))
        wanted = [name for name in _FIELDS[: 2 + distributions] if name in self._outputs]
        # Positions with about as many moves go together. In the full form padding would cost as much as a move.
        order, found = np.argsort(counts), {}
        size = 1 if self.config.attention == "full" and self.config.target != "state_value" else _SHARED_POSITIONS
        for rows in (order[start : start + size] for start in range(0, len(order), size)):
            moves = pad_rows(np.concatenate([actions[row] for row in rows]), counts[rows], counts[rows].max())
            inputs = {"boards": boards[rows], "actions": moves} | (
                {} if context is None else {"context": context[rows]}
            )
            outputs = self._run(wanted, inputs)
            for place, row in enumerate(rows):
                absent = dict.fromkeys(("values", "policy_logits"), np.zeros(counts[row], np.float32))
                own = {name: output[place, : counts[row]] for name, output in zip(wanted, outputs, strict=True)}
                found[row] = Prediction(**absent | own)
        self.seconds += time.perf_counter() - started
        return lambda: [found[row] for row in range(len(counts))]

    def warm_up(self, *, batches: bool = True, dtype: Dtype = "float32") -> None:
        """There is nothing to compile."""


def open_session(content: bytes, where: object) -> Any:
    require_extra("onnxruntime")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Its official builds report to Microsoft otherwise.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores() if len(content) > _WORTH_THREADS else 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # The opponent may need the cores.
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its errors have no common base.
        raise OneplyError(f"{where} is cut off or is not ONNX ({_one_line(error)}). Copy or export it again.") from None


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:200].rstrip(".")


def read_onnx_file(location: Location) -> OnnxModel:
    with open_stored(location, stream=True) as file:
        return OnnxModel(file.read(), location)
