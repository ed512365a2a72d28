"""Figures as they read in tables and messages."""

from collections.abc import Mapping


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def list_reasons(skipped: Mapping[str, int]) -> str:
    return ", ".join(f"{reason}: {count:,}" for reason, count in skipped.items()) or "none at all"
