"""The small model's files, which the local hub serves under the Kimi names."""

import shutil
from pathlib import Path

from .._errors import RehearsalError
from .._progress import step
from .cache import cached

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# By name, since the repository also holds training logs and the model in other formats.
_FILES = (
    "config.json",
    "generation_config.json",
    "merges.txt",
    "model.safetensors",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.json",
)


def small_model_folder() -> Path:
    return cached("small-model", _download) / "files"


def _download(folder: Path) -> None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    with step(f"Downloading {SMALL_MODEL}"):
        try:
            for name in _FILES:
                hf_hub_download(SMALL_MODEL, name, local_dir=folder / "files", token=False)
        except Exception as error:  # The client raises its HTTP library's errors too.
            raise RehearsalError(
                f"Could not download {SMALL_MODEL}: {error}\n"
                "Check that huggingface.co can be reached, or set HF_ENDPOINT to a mirror."
            ) from None
    shutil.rmtree(folder / "files" / ".cache", ignore_errors=True)
