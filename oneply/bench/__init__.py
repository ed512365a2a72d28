"""Benchmarks. Each compares things timed in the same run."""
