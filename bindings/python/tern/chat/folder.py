"""A model's files, here or on the hub."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils import tqdm

from . import ChatError

WHOLE, INDEX = "model.safetensors", "model.safetensors.index.json"
SMALL_FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "chat_template.json",
    INDEX,
]


def read_json(path: Path) -> dict[str, Any]:
    """Empty if there is no such file. It heeds a byte-order mark."""
    try:
        found = json.loads(path.read_bytes()) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise ChatError(f"cannot read {path}: {error}") from None
    if not isinstance(found, dict):
        raise ChatError(f"{path}: expected a JSON object")
    return found


class _Unseen(tqdm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"disable": True})


def _download(name: str, files: list[str], **options: Any) -> Path:
    try:
        return Path(snapshot_download(name, allow_patterns=files, **options))
    except GatedRepoError:
        raise ChatError(
            f"{name} is gated: accept its terms on the hub, and run `hf auth login`"
        ) from None
    except (HFValidationError, RepositoryNotFoundError):
        raise ChatError(f"{name} is neither a folder nor a model on the hub") from None
    except Exception as error:  # the hub's client has no one kind for its transports' failures
        raise ChatError(f"{name} is no folder, and can't be downloaded: {error}") from None


class Folder:
    """From the hub it first has only the small files, which tell whether the rest are of use."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._is_local = Path(name).is_dir()
        self.path = (
            Path(name) if self._is_local else _download(name, SMALL_FILES, tqdm_class=_Unseen)
        )

    def missing_weights(self) -> list[str]:
        if self._is_local or (self.path / WHOLE).exists():
            return []
        shards = read_json(self.path / INDEX).get("weight_map")
        names = {str(name) for name in shards.values()} if isinstance(shards, dict) else {WHOLE}
        return sorted(name for name in names if not (self.path / name).exists())

    def download_weights(self) -> None:
        _download(self._name, self.missing_weights(), revision=self.path.name)
