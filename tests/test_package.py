import doctest
import importlib
import inspect
import pkgutil
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import oneply
import oneply.cli

ROOT = Path(__file__).parents[1]
STAGES = ("data_gen", "model", "play", "eval", "train")


def shipped_files():
    files = {f"oneply/{path.relative_to(ROOT)}": path for stage in STAGES for path in (ROOT / stage).rglob("*")}
    own = [
        path for entry in (ROOT / "oneply").iterdir() if not entry.is_symlink() for path in (entry, *entry.rglob("*"))
    ]
    files |= {str(path.relative_to(ROOT)): path for path in own}
    return {name: path for name, path in files.items() if path.is_file() and "__pycache__" not in name}


def test_the_wheel_holds_the_tree_under_one_package(tmp_path):
    copy = shutil.copytree(ROOT, tmp_path / "copy", symlinks=True, ignore=_not_source)
    build = f"from setuptools import build_meta; build_meta.build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=copy, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == shipped_files().keys()


def _not_source(folder, names):
    return set(names) - {*STAGES, "oneply", "pyproject.toml", "README.md", "LICENSE"} if Path(folder) == ROOT else ()


RELEASED = """
Evaluation Filters OneplyError Player analyse annotate_game climb_ladder encode_example explain_moves export_data
export_model
fetch_games generate identify_player learn_tactics load_model load_player match_moves measure_player measure_tactics
open_data personalise play_tournament prepare_human_moves rate_games save_model self_play solve_puzzles train_model
verify_data
"""


def test_every_released_name_is_still_public():
    assert set(RELEASED.split()) <= set(oneply.__all__)


def test_every_public_name_resolves_and_is_documented():
    page = (ROOT / "docs/reference.md").read_text()
    assert [
        name for name in oneply.__all__ if not getattr(oneply, name).__name__.endswith(name) or f"`{name}" not in page
    ] == []


@pytest.mark.parametrize(
    "name", sorted(n for n, path in shipped_files().items() if n.endswith(".py") and ">>>" in path.read_text())
)
def test_examples_in_docstrings(name):
    failed, tried = doctest.testmod(importlib.import_module(name.removesuffix(".py").replace("/", ".")))
    assert tried > failed == 0


def test_the_shipped_model_is_small_and_takes_a_free_queen():
    assert shipped_files()["oneply/model/weights/default.oneply"].stat().st_size < 10_000_000
    assert oneply.analyse("e4 e5 Nf3 Qh4", "default:rules=paper").moves[0].san == "Nxh4"


@pytest.mark.parametrize("name", [name for name in oneply.__all__ if name.islower() and name != "nn"])
def test_a_public_function_explains_its_arguments_its_result_and_its_use(name):
    function = getattr(oneply, name)
    signature, text = inspect.signature(function), inspect.getdoc(function)
    assert re.findall(r"^    (\w+): ", text.partition("Args:")[2].partition("\n\n")[0], re.MULTILINE) == list(
        signature.parameters
    )
    assert ("Returns:" in text) == (signature.return_annotation is not None)
    assert f"{function.__name__}(" in text.partition("Example:")[2]


def test_commands_and_functions_have_the_same_defaults():
    compared = []
    for found in pkgutil.iter_modules(oneply.cli.__path__, "oneply.cli."):
        module = importlib.import_module(found.name)
        for _, command in inspect.getmembers(module, inspect.isfunction):
            for name in re.findall(r"\boneply\.(\w+)\(", inspect.getsource(command)):
                parameters = inspect.signature(getattr(oneply, name)).parameters
                compared += [
                    (f"{name}({flag.name})", flag.default, parameters[flag.name].default)
                    for flag in inspect.signature(command).parameters.values()
                    if flag.name in parameters
                    and not {flag.default, parameters[flag.name].default} & {None, flag.empty}
                ]
    assert len(compared) > 25
    assert [each for each in compared if each[1] != each[2]] == []


def test_importing_the_labelling_job_prints_nothing_and_leaves_logging_alone():
    script = "import logging, oneply; oneply.generate; assert not logging.root.handlers"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
