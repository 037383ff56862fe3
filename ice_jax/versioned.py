"""The JSON files in model and work folders, which say what format their folder is in."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ice_jax.data.files import open_output
from ice_jax.errors import UserError

FORMAT_VERSION = 1


def write_versioned(path: Path, content: Mapping[str, Any]) -> None:
    text = json.dumps({**content, "format_version": FORMAT_VERSION}, indent=1, ensure_ascii=False)
    with open_output(path) as stream:
        stream.write(f"{text}\n".encode("utf-8", "backslashreplace"))


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        newer = content["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged, or ice_jax did not write it: {error!r}") from None
    if newer:
        raise UserError(
            f"{path} is in format {content['format_version']}, and this ice_jax reads up to "
            f"{FORMAT_VERSION}. Upgrade ice_jax."
        )
    return content
