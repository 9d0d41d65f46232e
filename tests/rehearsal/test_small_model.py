"""The small model's download, by the hub's own client."""

import math
import os
import subprocess
import sys

from kimi_serving.rehearsal._toolchain.small_model import SMALL_MODEL
from tests.mocks.hub import MockHub

NEEDED = (
    *("config.json", "generation_config.json", "model.safetensors", "special_tokens_map.json"),
    *("merges.txt", "tokenizer.json", "tokenizer_config.json", "vocab.json"),
)
PROGRAM = """
from kimi_serving.rehearsal._toolchain.small_model import small_model_folder
print(*sorted(file.name for file in small_model_folder().iterdir()))
"""


def test_only_what_the_engine_loads_is_fetched_even_from_a_mirror_that_lists_no_files(tmp_path):
    others = ("trainer_state.json", "onnx/model.onnx")
    with MockHub() as hub:
        hub.publish(SMALL_MODEL, {name: name.encode() for name in (*NEEDED, *others)})
        hub.fail(404, "/tree/", math.inf)
        places = {"KIMI_SERVING_CACHE": str(tmp_path), "HF_HOME": str(tmp_path / "hf")}
        env = os.environ | places | {"HF_ENDPOINT": hub.url}

        printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=env, text=True)

    assert printed.split() == sorted(NEEDED)
