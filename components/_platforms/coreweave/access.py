"""The API token, and the only addresses that may see it.

Addresses come from the environment and never from stack config, which a pull request can change.
"""

import ipaddress
import os
import re
from urllib.parse import urlsplit

TOKEN_VARIABLES = ("CW_API_TOKEN", "COREWEAVE_API_TOKEN")
API_VARIABLE = "CW_BASE_URL"
STORAGE_VARIABLE = "CW_STORAGE_URL"

_API = "https://api.coreweave.com"
# The second is the cache that only machines inside CoreWeave can reach.
_STORAGE = ("https://cwobject.com", "http://cwlota.com")


class CoreWeaveError(Exception):
    """The message names the cause and the next step, and never holds the token."""

    transient = False


def api_token() -> str:
    """Read for each call, so that state never holds it and a new one works at once."""
    for name in TOKEN_VARIABLES:
        if token := os.environ.get(name, "").strip():
            if not re.fullmatch("[!-~]+", token):
                raise CoreWeaveError(f"{name} has a space or a stray character. Set it again.")
            return token
    raise CoreWeaveError(
        "There is no CoreWeave API token. Export one with the Inference Admin role as "
        f"{' or '.join(TOKEN_VARIABLES)}."
    )


def api_url() -> str:
    return _address(API_VARIABLE, (_API,))


def storage_url() -> str:
    url = _address(STORAGE_VARIABLE, _STORAGE)
    if is_loopback(url) != is_loopback(api_url()):
        raise CoreWeaveError(
            f"Only one of {API_VARIABLE} and {STORAGE_VARIABLE} is on loopback, which would mix "
            "a mock with CoreWeave itself. Set both or neither."
        )
    return url


def trusted_gateway(endpoint: str) -> str:
    """A gateway's address, if the token may go there."""
    url = (endpoint if "://" in endpoint else f"https://{endpoint}").rstrip("/")
    if is_loopback(api_url()):
        trusted = is_loopback(url)
    else:
        trusted = re.fullmatch(r"https://([-A-Za-z0-9]+\.)+cwinference\.com(:443)?", url)
    if not trusted:
        raise CoreWeaveError(
            f"The gateway's address {url} is not CoreWeave's own, so the token is not sent to it. "
            "Use a gateway whose first endpoint is under cwinference.com."
        )
    return url


def is_loopback(url: str) -> bool:
    """By number alone: a name could resolve anywhere."""
    if not re.fullmatch(r"https?://([0-9.]+|\[::1\])(:[0-9]{1,5})?", url):
        return False
    try:
        return ipaddress.ip_address(urlsplit(url).hostname or "").is_loopback
    except ValueError:
        return False


def _address(variable: str, own: tuple[str, ...]) -> str:
    url = os.environ.get(variable, "").strip().rstrip("/") or own[0]
    if url not in own and not is_loopback(url):
        # Not quoted, since it may hold a password.
        raise CoreWeaveError(
            f"{variable} must be {', '.join(own)} or a loopback address such as "
            "http://127.0.0.1:8080. Unset it."
        )
    return url
