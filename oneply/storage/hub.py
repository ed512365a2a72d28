"""What `hf://` needs beyond a file system: the Hugging Face Hub's cache of downloads, and its commits."""

import contextlib
import functools
import importlib.util
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from oneply.core.errors import OneplyError, log

PREFIX = "hf://"
MODEL = "model.oneply"  # The file that the name of a repository stands for.


def is_on_hub(location: object) -> bool:
    return str(location).startswith(PREFIX)


def parse(location: object) -> Any:
    """Its `type`, `id`, `revision` and `path_in_repo`."""
    if not importlib.util.find_spec("huggingface_hub"):
        raise OneplyError(f"Opening {location} needs an extra. Install oneply[hub].")
    from huggingface_hub.utils import parse_hf_uri

    with contextlib.suppress(ValueError):
        if (parts := parse_hf_uri(str(location).rstrip("/"))).type in ("model", "dataset"):
            return parts
    raise OneplyError(f"{location} names no repository. Write hf://USER/MODEL or hf://datasets/USER/DATA.")


def file_in(location: object, name: str) -> str:
    """`location` if it names a file, and else the repository's file `name`."""
    return str(location) if parse(location).path_in_repo else f"{str(location).rstrip('/')}/{name}"


def root_of(location: object) -> str:
    return str(location).rstrip("/").removesuffix(parse(location).path_in_repo).rstrip("/")


@functools.cache  # Training reads a shard thousands of times, and the hub limits requests.
def cached(location: str) -> Path:
    """A local copy of the file. Only a new version is downloaded, and a commit that is cached needs no connection."""
    parts = parse(location)
    from huggingface_hub import hf_hub_download

    with _explaining(location):
        return Path(hf_hub_download(parts.id, parts.path_in_repo, repo_type=parts.type, revision=parts.revision))


def for_many_reads(location: object) -> str:
    return str(cached(str(location)) if is_on_hub(location) else location)


def model_file(source: object) -> str:
    """A model on the hub is one file, and is read from the cache. Any other name is left as it is."""
    return str(cached(file_in(source, MODEL)) if is_on_hub(source) else source)


def commit(root: str, files: Mapping[str, Path], *, public: bool = False) -> str:
    """Adds the files in one commit, whose hash it returns. A repository that is not there yet is made private."""
    parts = parse(root)
    from huggingface_hub import CommitOperationAdd, HfApi, HfFileSystem

    HfFileSystem.clear_instance_cache()  # Each remembers its listings, which are about to be wrong.
    with _explaining(root):
        api = HfApi()
        api.create_repo(parts.id, repo_type=parts.type, private=True, exist_ok=True)
        additions = [CommitOperationAdd(name, path) for name, path in files.items()]
        message = f"Add {' and '.join(files)}"
        made = api.create_commit(
            parts.id, additions, commit_message=message, repo_type=parts.type, revision=parts.revision
        )
        if public:  # Only now, so that a failure leaves no public repository for a later upload to land in.
            api.update_repo_settings(parts.id, repo_type=parts.type, private=False)
        elif not api.repo_info(parts.id, repo_type=parts.type).private:
            log.warning("%s was public already, so anyone can read this.", root)
        return made.oid


def require_account(location: object) -> None:
    """Call it before the work whose result is to be uploaded."""
    parse(location)
    from huggingface_hub import get_token

    if not get_token():
        raise OneplyError(f"Writing to {location} needs an account. Run `hf auth login`, or set HF_TOKEN.")


@contextlib.contextmanager
def _explaining(location: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.RevisionNotFoundError:
        raise OneplyError(f"The repository of {location} has no such revision. Check what follows the @.") from None
    except errors.RemoteEntryNotFoundError:
        raise FileNotFoundError(2, "No such file in the repository", location) from None
    except ValueError as error:
        raise OneplyError(f"The hub refuses this for {location}: {' '.join(str(error).split())[:300]}") from None
    except Exception as error:  # The client's own errors, and those of its HTTP library.
        is_refused = isinstance(error, errors.HfHubHTTPError) and error.response.status_code == 401
        if is_refused or isinstance(error, errors.RepositoryNotFoundError):
            raise OneplyError(
                f"The repository of {location} is missing, private or gated. Check its name, or run `hf auth login`."
            ) from None
        cause = " ".join(str(error).split())[:200]
        raise OneplyError(f"Cannot reach {location}: {cause}\nCheck the connection and your token's rights.") from None
