"""Turns `expose.limits` into nginx's directives. Each proxy pod counts by itself."""

import json
import math

from .settings import Limits

# Where nginx goes when a limit is passed. The client gets 429 from both.
_TOO_FAST, _TOO_MANY = 429, 430


def limit_directives(limits: Limits) -> tuple[str, str]:
    """Those for the http block, and those for the server block."""
    rates = _by_key(limits, "requests_per_minute")
    http, server = [], []
    for zone, (rate, scope) in enumerate(_zones(rates)):
        http += [
            f"map $key_name $rate_{zone} {{ {scope} }}",
            f"limit_req_zone $rate_{zone} zone=rate_{zone}:1m rate={rate}r/m;",
        ]
        # A minute's requests may come at once.
        burst = f" burst={rate - 1} nodelay" if rate > 1 else ""
        server.append(f"limit_req zone=rate_{zone}{burst};")
    for zone, (most, scope) in enumerate(_zones(_by_key(limits, "concurrent"))):
        http += [
            f"map $key_name $open_{zone} {{ {scope} }}",
            f"limit_conn_zone $open_{zone} zone=open_{zone}:1m;",
        ]
        server.append(f"limit_conn open_{zone} {most};")
    if not server:
        return "", ""
    waits = " ".join(f"{_match(name)} {math.ceil(60 / rate)};" for name, rate in rates.items())
    http.append(f"map $key_name $rate_wait {{ {waits} }}")
    server += [
        f"limit_req_status {_TOO_FAST};",
        f"limit_conn_status {_TOO_MANY};",
        _refusal(_TOO_FAST, "$rate_wait", "This key has sent too many requests this minute."),
        _refusal(_TOO_MANY, "1", "This key has too many requests open."),
    ]
    return "\n".join(f"    {line}" for line in http), "\n".join(f"{'':8}{line}" for line in server)


def _by_key(limits: Limits, field: str) -> dict[str | None, int]:
    """None stands for every key that has no limit of its own."""
    every = {None: limits, **limits.keys}
    return {name: value for name, own in every.items() if (value := getattr(own, field))}


def _zones(limits: dict[str | None, int]) -> list[tuple[int, str]]:
    """Each limit, with a map that is empty for the keys that it does not count."""
    named = "".join(f'{_match(name)} ""; ' for name in limits if name)
    return [
        (value, f"{_match(name)} $key_name;" if name else f"{named}default $key_name;")
        for name, value in limits.items()
    ]


def _match(name: str | None) -> str:
    # The backslash keeps a key that is named `default` or `include` a name.
    return (
        f"\\{name}"
        if name in ("default", "hostnames", "include", "volatile")
        else name or "default"
    )


def _refusal(status: int, wait: str, message: str) -> str:
    error = {"message": message, "type": "rate_limit_error", "code": "rate_limit_exceeded"}
    return (
        f"error_page {status} = @limit_{status}; location @limit_{status} {{ "
        f"client_max_body_size 0; add_header Retry-After {wait} always; "
        f"return 429 '{json.dumps({'error': error})}'; }}"
    )
