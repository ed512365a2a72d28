"""`export`."""

import oneply
from oneply.cli.output import Json, plain, report
from oneply.core.cores import leave_accelerators_alone
from oneply.datasets.exclusions import PROVENANCE_KEY
from oneply.model.onnx.runtime import names_onnx, read_onnx_file
from oneply.play.spec import model_of
from oneply.storage.files import require_new
from oneply.storage.places import locate


def export(source: str, /, *, to: str, half: bool = False, forget_exclusions: bool = False, json: Json = False) -> None:
    """Write one portable model file.

    Args:
        source: A run, a model file or a DeepMind checkpoint, with :step=N or :weights=raw if wanted.
        to: NAME.oneply, which holds the weights as safetensors, or NAME.onnx, which ONNX Runtime runs.
        half: Round the weights to float16, which halves the file.
        forget_exclusions: Leave out the record of what was kept out of training, so that it may go on without.
    """
    leave_accelerators_alone()
    from oneply.model.model_file import read_model_file

    require_new(to)
    exported = model_of(source)
    if forget_exclusions:
        exported.provenance.pop(PROVENANCE_KEY, None)
    oneply.save_model(exported, to, half=half)
    model = read_onnx_file(to) if names_onnx(to) else read_model_file(locate(to))  # It may have another hash.
    written = {"file": to, "format": "ONNX" if names_onnx(to) else "safetensors"}
    report(written | {"weights_sha256": model.sha256, "model": plain(model.config)}, json)
