"""Telling whether a job's local files are still what they were. Names and sizes do not say."""

import os
from collections.abc import Mapping

from oneply.core.errors import OneplyError
from oneply.core.progress import progress
from oneply.data_gen.job import Job
from oneply.datasets.bag import bag_paths
from oneply.datasets.dataset import MANIFEST
from oneply.storage.places import exists, files_matching, is_local, sha256_of


def hash_contents(job: Job) -> dict[str, str]:
    sizes = {source.location: source.size or 0 for source in job.sources if is_local(source.location)}
    for name in filter(is_local, job.exclude):
        # A dataset's manifest has the hashes of its shards.
        for path in [f"{name}/{MANIFEST}"] if exists(f"{name}/{MANIFEST}") else bag_paths(name):
            if not (found := files_matching(path)):
                raise OneplyError(f"Found no file to exclude at {path}. Check the path.")
            sizes |= found
    sizes = {path: size for path, size in sizes.items() if os.path.isfile(path)}  # A pipe can be read only once.
    hashes = {}
    with progress("Hashing the input, byte", sum(sizes.values())) as bar:
        for path, size in sizes.items():
            hashes[path] = sha256_of(path)
            bar.advance(size)
    return hashes


def require_same_contents(stored: Mapping[str, str], found: Mapping[str, str], where: object) -> None:
    """A job from before contents were recorded has none to compare."""
    if stored and (changed := [path for path in {**stored, **found} if stored.get(path) != found.get(path)]):
        raise OneplyError(f"{changed[0]} has changed since {where} was begun from it. Write to a new folder.")
