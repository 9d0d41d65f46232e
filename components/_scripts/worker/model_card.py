"""Stage the folder that Dynamo's SGLang image registers Kimi-K3.1-Pro from.

Any edit of this file restarts users' SGLang workers, so it imports no sibling.
"""

import json
import os
from pathlib import Path

_LEFT_OUT = (".safetensors", ".safetensors.index.json")


def stage(model: Path, card: Path, model_type: str) -> None:
    for file in model.iterdir():
        if file.is_file() and file.name != "config.json" and not file.name.endswith(_LEFT_OUT):
            (card / file.name).unlink(missing_ok=True)
            (card / file.name).symlink_to(file)
    config = json.loads((model / "config.json").read_text(encoding="utf-8"))
    (card / "config.json").write_text(json.dumps({**config, "model_type": model_type}))


if __name__ == "__main__":
    stage(Path(os.environ["MODEL_PATH"]), Path(os.environ["CARD_DIR"]), os.environ["MODEL_TYPE"])
