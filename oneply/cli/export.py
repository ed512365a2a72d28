"""`export`."""

import oneply
from oneply.cli.output import Json, plain, report
from oneply.core.cores import leave_accelerators_alone


def export(
    source: str,
    /,
    *,
    to: str,
    half: bool = False,
    forget_exclusions: bool = False,
    keep_name: bool = False,
    card: str | None = None,
    figure: list[str] | None = None,
    license: str | None = None,
    public: bool = False,
    json: Json = False,
) -> None:
    """Write one portable model file, or publish it on the Hugging Face Hub.

    Args:
        source: A run, a model file or a DeepMind checkpoint, with :step=N or :weights=raw if wanted.
        to: NAME.oneply, which holds the weights as safetensors; NAME.onnx, which ONNX Runtime runs; or hf://USER/REPO.
        half: Round the weights to float16, which halves the file.
        forget_exclusions: Leave out the record of what was kept out of training, so that it may go on without.
        keep_name: Keep the account's name in a personal model.
        card: Write a model card to this Markdown file. A repository without a README gets one anyway.
        figure: For the card: NAME=VALUE, or a file with an evaluation's --json output. May be repeated.
        license: The weights' licence, such as mit or cc-by-4.0.
        public: Make the repository public. A new one is otherwise private.
    """
    leave_accelerators_alone()
    exported = oneply.export_model(
        source,
        to,
        half=half,
        forget_exclusions=forget_exclusions,
        keep_name=keep_name,
        card=card,
        figures=figure or (),
        license=license,
        public=public,
    )
    figures = plain(exported)
    report(figures, json, hide=[name for name, value in figures.items() if value is None])
