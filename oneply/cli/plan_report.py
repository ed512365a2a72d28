"""What `plan` prints for a person."""

import textwrap
from collections.abc import Mapping
from typing import Any

import humanize

from oneply.cli.output import print_table, say

Figures = Mapping[str, Any]
_WIDTH = 100
_MOST_OF_THE_TIME = 0.9


def print_recommendation(figures: Figures) -> None:
    run = figures["recommended"]
    say(f"The best use of {_duration(figures['days'])} on {_machines(figures)}:\n")
    _print_rows(
        Network=f"{run['preset']}, with {_count(run['parameters'])} parameters",
        Data=_data(run),
        Labelling=_duration(run["label_days"]),
        Training=f"{_duration(run['training_days'])}, for {_steps(run['steps'], run['epochs'])}",
        Total=_duration(run["total_days"]),
    )
    _print_commands(run["commands"])
    _print_paragraph("Training stops at --minutes, or at --steps, which is four epochs. Add --exclude for your tests.")
    if run["total_days"] < _MOST_OF_THE_TIME * figures["days"]:
        _print_paragraph("The games run out before the time does. More games would make a stronger model.")
    law = figures["law"] or "oneply's scaling law"
    if run["expected_regret"] is None:
        _print_extrapolation(figures, law)
    else:
        low, high = run["regret_interval"]
        _print_paragraph(
            f"By {law}, expect a regret of {run['expected_regret']:.4f} ({low:.4f} to {high:.4f}): the win "
            "probability that an average move gives away, on the positions that the law was measured on."
        )
    _print_caution(figures, "a formula")


def print_price(figures: Figures) -> None:
    say(f"{figures['preset']} on {_machines(figures)}:\n")
    labelling = f"{_count(figures['label_core_hours'])} core-hours"
    if figures["label_days"]:
        labelling += f", which is {_duration(figures['label_days'])}"
    step = f"{1000 * figures['step_seconds']:,.0f} ms"
    if figures["utilisation"]:
        step += f", at {figures['utilisation']:.0%} of the peak FLOPs"
    memory = f"{humanize.naturalsize(figures['bytes_a_device'])} on each device"
    if figures["fits"] is not None:
        verdict = "fits" if figures["fits"] else "does NOT fit"
        memory += f", which {verdict} in {humanize.naturalsize(figures['usable_bytes_a_device'])}"
    _print_rows(
        Network=f"{_count(figures['parameters'])} parameters",
        Data=_data(figures),
        Labelling=labelling,
        Training=f"{_duration(figures['training_days'])}, for {_steps(figures['steps'], figures['epochs'])}",
        Step=step,
        Memory=memory,
    )
    if "within_days" in figures:
        _print_paragraph(_within_days(figures))
    _print_caution(figures, "the compiled step" if figures["compiled"] else "a formula")


def _within_days(figures: Figures) -> str:
    within = figures["within_days"]
    days = _duration(within["days"])
    if within["share_of_run"] >= 1:
        return f"This fits into {days}." + ("" if figures["cores"] else " Give --cores to count the labelling too.")
    if not within["steps"]:
        return f"This does not fit into {days}: the labelling alone takes longer."
    text = f"This does not fit into {days}. There is time for {within['share_of_run']:.0%} of its steps."
    if within["devices_needed"]:
        text += f" All of them would need {within['devices_needed']} devices."
    if within["presets"]:
        text += f" These presets would finish: {', '.join(within['presets'])}."
    return f"{text} Leave out --preset to get a recommendation."


def _print_extrapolation(figures: Figures, law: str) -> None:
    beyond = figures["extrapolation"]
    _print_paragraph(
        f"No strength is predicted, because this run is too far from those behind {law}. It has "
        f"{_count(beyond['parameters'])} times the parameters of the largest, and trains on "
        f"{_count(beyond['positions'])} times the positions. This sweep measures a law on your hardware in about an "
        "hour. It needs only as many labelled positions as its longest run. Then plan again with --law law.json."
    )
    _print_commands(figures["check"])
    _print_paragraph("For comparison, the paper reports these results from 530 million positions:")
    print()
    rows = [(each["preset"], f"{each['puzzles']:.1%}", str(each["elo"])) for each in figures["paper"]]
    print_table(["Network", "Puzzles solved", "Tournament Elo"], rows)


def _print_caution(figures: Figures, source: str) -> None:
    if figures["device"] == "cpu":
        _print_paragraph("Times are modelled from measurements on x86 server cores. Yours may be faster or slower.")
    else:
        _print_paragraph(
            f"Memory and training time are modelled from {source}, and have been checked on one H200 only. "
            "Labelling is extrapolated from measurements on one core."
        )


def _machines(figures: Figures) -> str:
    parts = [] if figures["device"] == "cpu" else [f"{figures['devices']} x {figures['device']}"]
    if figures["cores"]:
        parts.append(f"{figures['cores']:,} CPU core{'s' * (figures['cores'] > 1)}")
    return " and ".join(parts)


def _data(figures: Figures) -> str:
    return (
        f"{_count(figures['positions'])} positions of {_count(figures['games'])} games, "
        f"with {figures['labels']} labels ({humanize.naturalsize(figures['dataset_bytes'])})"
    )


def _steps(steps: int, epochs: float) -> str:
    return f"{_count(steps)} steps ({epochs:,.1f} epochs)"


def _count(number: float) -> str:
    """
    >>> _count(0.256), _count(21_561), _count(530_400_000)
    ('0.256', '21,600', '530 million')
    """
    rounded = float(f"{number:.3g}")
    return humanize.intword(rounded, "%.3g") if rounded >= 1e6 else f"{rounded:,g}"


def _duration(days: float) -> str:
    """
    >>> _duration(0.04), _duration(0.5), _duration(7)
    ('57.6 minutes', '12 hours', '7 days')
    """
    if days >= 2:
        return f"{_count(days)} days"
    hours = 24 * days
    return f"{_count(hours)} hours" if hours >= 2 else f"{_count(60 * hours)} minutes"


def _print_rows(**rows: str) -> None:
    for name, text in rows.items():
        say(f"  {name:<10} {text}")


def _print_commands(commands: list[str]) -> None:
    say("", *(f"  {command}" for command in commands), sep="\n")


def _print_paragraph(text: str) -> None:
    say(f"\n{textwrap.fill(text, _WIDTH, break_on_hyphens=False)}")
