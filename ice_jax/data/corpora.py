"""Finds a published corpus's files, in `$ICE_JAX_DATA` or by download, and checks their hashes."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from ice_jax.errors import UserError

DATA_VARIABLE = "ICE_JAX_DATA"
_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Corpus:
    """A folder of files at a pinned address, with the SHA-256 of each by file name."""

    name: str
    url: str
    sha256: Mapping[str, str]


def corpus_file(corpus: Corpus, filename: str) -> Path:
    """The path of a verified copy of one of the corpus's files."""
    if root := os.environ.get(DATA_VARIABLE):
        return _provided_file(corpus, Path(root).expanduser() / corpus.name / filename)
    path = platformdirs.user_cache_path("ice-jax") / corpus.name / filename
    if not _is_intact(corpus, path):
        _download(corpus, path)
    return path


def _provided_file(corpus: Corpus, path: Path) -> Path:
    if _is_intact(corpus, path):
        return path
    problem = "does not match its published SHA-256" if path.is_file() else "is missing"
    raise UserError(
        f"{path} {problem}. Unset {DATA_VARIABLE} to download it, "
        f"or {_manual_steps(corpus, path.parent)}"
    )


def _is_intact(corpus: Corpus, path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() == corpus.sha256[path.name]
    except FileNotFoundError:
        return False
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def _download(corpus: Corpus, path: Path) -> None:
    # Imported here because pooch brings an HTTP stack that would slow every command's start.
    import pooch

    try:
        pooch.retrieve(
            f"{corpus.url}/{path.name}",
            known_hash=f"sha256:{corpus.sha256[path.name]}",
            fname=path.name,
            path=path.parent,
            downloader=pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS),
        )
    except (OSError, ValueError) as error:
        # The errors of requests are OSErrors; pooch reports a wrong hash as a ValueError.
        reason = type(error).__name__ if isinstance(error, OSError) else "wrong SHA-256"
        raise UserError(
            f"could not download {path.name} of {corpus.name} ({reason}). To work offline, "
            f"{_manual_steps(corpus, path.parent)}\n"
            f"They can also go in ${DATA_VARIABLE}/{corpus.name}/."
        ) from None


def _manual_steps(corpus: Corpus, folder: Path) -> str:
    addresses = "".join(f"\n  {corpus.url}/{filename}" for filename in corpus.sha256)
    return f"put these files in {folder}:{addresses}"
