"""`export`."""

import oneply
from oneply.cli.output import Json, plain, report
from oneply.play.spec import model_of
from oneply.storage.files import require_new
from oneply.storage.places import locate


def export(source: str, /, *, to: str, half: bool = False, json: Json = False) -> None:
    """Write one portable model file.

    Args:
        source: A run, a model file or a DeepMind checkpoint, with :step=N or :weights=raw if wanted.
        to: The file to write, by convention NAME.oneply.
        half: Round the weights to float16, which halves the file.
    """
    require_new(to)
    oneply.save_model(model_of(source), to, half=half)
    model = oneply.load_model(locate(to))  # With --half it has another hash.
    report({"file": to, "weights_sha256": model.sha256, "model": plain(model.config)}, json)
