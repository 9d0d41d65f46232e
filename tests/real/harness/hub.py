"""A hub with the small model, and a few bytes under each Kimi name, which a node hashes slowly."""

from kimi_serving.recipes import Catalogue
from kimi_serving.rehearsal._toolchain.small_model import SMALL_MODEL, small_model_folder
from tests.mocks.hub import MockHub
from tests.real.harness.layout import HOST

TOKEN = "hf_for_the_real_node"
_NO_TENSORS = (2).to_bytes(8, "little") + b"{}"


def start_hub():
    hub = MockHub({TOKEN: True}, host=HOST).start()
    files = {file.name: file for file in small_model_folder().iterdir()}
    weights = [fragment.weights for fragment in Catalogue.load().fragments.values()]
    for repo in {name for each in weights for name in (each.repo, each.draft_repo) if name}:
        few_bytes = {"config.json": files["config.json"], "model.safetensors": _NO_TENSORS}
        hub.publish(repo, few_bytes)
    hub.publish(SMALL_MODEL, files)
    return hub
