"""Which GPU a manifest is for."""

import re
from typing import Any

from ...inputs._plain_data import leaves
from ...inputs._problems import Refused, listed
from ...kube._objects import dig, values_under
from ...recipes._catalogue import Catalogue
from .pods import Pod

_PRODUCT_LABELS = re.compile(r"gpu\.(product|machine|device-id)|accelerator$|instance-gpu-name$")


def find_gpu(
    pod: Pod, name: str, platform: str, resource: str, catalogue: Catalogue
) -> tuple[str, str]:
    """The GPU's name, and the evidence for it."""
    usable = {word: gpu for word, gpu in catalogue.gpus.items() if gpu.resource == resource}
    selected = _selected_products(pod)
    for text in [*selected, name]:
        words = f"-{re.sub('[^a-z0-9]+', '-', text.lower())}-"
        found = [w for w, gpu in usable.items() if f"-{w}-" in words or text in gpu.labels.values()]
        if len(found) == 1:
            return found[0], f"The manifest says {text}."
    if len(selected) == 1:
        word = re.sub("[^a-z0-9]+", "-", selected[0].lower()).removeprefix("nvidia-").strip("-")
        return word, f"The manifest selects {selected[0]}."
    published = {t.gpu for t in catalogue.targets if t.platform == platform and t.gpu in usable}
    if len(published) == 1:
        return min(published), f"The only one published for {platform}."
    advice = f"Name one of {listed(usable)}, or any other, such as h100."
    raise Refused.because("--gpu", f"the manifest does not say which GPU it is for. {advice}")


def _selected_products(pod: Pod) -> list[str]:
    selector = pod.rest.get("nodeSelector", {})
    values = [value for key, value in selector.items() if _PRODUCT_LABELS.search(key)]
    for expressions in values_under(dig(pod.rest, "affinity", "nodeAffinity"), "matchExpressions"):
        for item in expressions:
            if _PRODUCT_LABELS.search(item["key"]) and item["operator"] == "In":
                values += [value for _, value in leaves(item.get("values", []))]
    return list(dict.fromkeys(values))


def gpu_entry(
    word: str, resource: str, gpus: int, platform: str, has_domain: bool, catalogue: Catalogue
) -> dict[str, Any] | None:
    """For the recipe's `gpus`, where the catalogue has no such GPU."""
    if known := catalogue.gpus.get(word):
        if known.resource != resource:
            message = (
                f"{word} is {known.resource or 'no GPU'}, and the manifest asks for {resource}."
            )
            raise Refused.because("--gpu", f"{message} Name the GPU that it is for.")
        return None
    entry = {"resource": resource, "perNode": gpus, "platform": platform}
    return entry | ({"computeDomain": True} if has_domain else {})
