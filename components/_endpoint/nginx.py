"""The proxy's nginx.conf. Of a user's input only numbers and checked names enter it."""

import itertools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import Field, PositiveInt

from ...inputs._model import Model
from ...inputs._values import DnsLabel
from .._engine.guard import HEADER_ENTRY
from .._scripts.proxy.api_keys import (
    FILE_PREFIX,
    FILE_SUFFIX,
    KEY_PATTERN,
    NAME_PATTERN,
    NAMES_FOLDER,
    READY_FILE,
)
from .._scripts.proxy.media_filter import ENGINE_LOCATION, LISTENING_FILE, PID_FILE, SOCKET_FILE
from .args import PORT
from .limits import limit_directives
from .settings import Limits
from .shares import CANARY_FILE, MOVED_PREFIX, SHARES_FOLDER

HTTP_PORT = 8080
HTTPS_PORT = 8443
HEALTH_PATH = "/healthz"
CONFIG_FILE = "/proxy/config/nginx.conf"
KEYS_FOLDER = "/proxy/keys"
TLS_FOLDER = "/proxy/tls"
ENGINE_KEY_FOLDER = "/proxy/engine-key"
RUN_FOLDER = "/proxy/run"
IPV6_FILE = "/tmp/listen-ipv6.conf"
TRACK_HEADER = "X-Kimi-Track"
"""On an answer, which engine gave it: stable or canary. On a request, which one must."""
COMMAND = ("nginx", "-e", "stderr", "-c", CONFIG_FILE)

ROUTES = {
    "/v1/models": "GET",
    "/v1/chat/completions": "POST",
    "/v1/completions": "POST",
    "/v1/responses": "POST",
    "/v1/messages": "POST",
    "/v1/messages/count_tokens": "POST",
}
# The status that nginx arrives at: the one that is sent, and its body's code and message.
_ERRORS = {
    401: (401, "invalid_api_key", "Send a valid API key as Authorization: Bearer KEY."),
    404: (404, "not_found", "Only the inference routes are served here."),
    405: (405, "method_not_allowed", "This route does not take that method."),
    413: (413, "request_too_large", "The request is larger than this endpoint accepts."),
    502: (503, "unavailable", "The model is loading, paused or down."),
    504: (504, "timeout", "The model did not answer in time."),
}
_ONE_MODEL = r'~ "^/v1/models/(?<model>[A-Za-z0-9][-\w.:/@]{0,199})\z"'
# The engine gets our spelling of the path, and no query, which it would write to its own log.
_OWN_SPELLING = "rewrite ^ $route? break;"
_TO_ENGINE = f"{_OWN_SPELLING} proxy_pass http://$upstream;"
_NEVER_SECONDS = 7 * 86400
_TRACK_ANSWER = f"        add_header {TRACK_HEADER} $track always;\n"
_OPEN_ROUTE = "        location / { proxy_pass http://$upstream; }\n"
_OPEN_HEADERS = """\
    map $http_upgrade $connection_kind { "" close; default upgrade; }
    underscores_in_headers on;
    large_client_header_buffers 4 64k;
    proxy_set_header Connection $connection_kind;
    proxy_set_header Upgrade $http_upgrade;"""
_GUARDED_HEADERS = """\
    proxy_set_header Connection close;
    proxy_set_header X-Api-Key "";
    proxy_set_header Api-Key "";"""
# A frontend whose workers are down answers 404 or 503.
_RESENT = """\
    proxy_request_buffering on;
    proxy_next_upstream error timeout http_404 http_502 http_503 non_idempotent;"""
# The path is nginx's own spelling, with no query. No header and no body is logged.
_LOG_FORMAT = (
    '{"time":"$time_iso8601","client":"$remote_addr","key":"$key_name","track":"$track",'
    '"method":"$request_method","path":"$uri","status":$status,"seconds":$request_time,'
    '"bytes":$body_bytes_sent,"upstream":"$upstream_status"}'
)


class ProxyConfig(Model):
    service: DnsLabel
    namespace: DnsLabel
    checks_keys: bool
    ends_tls: bool
    timeout_seconds: PositiveInt
    max_body_bytes: PositiveInt
    limits: Limits = Limits()
    is_open: bool = False
    """Every route, header and body is passed on as it is."""
    next_service: DnsLabel | None = None
    filters_media: bool = False
    canary_service: DnsLabel | None = None
    canary_weight: float = Field(default=0, ge=0, le=100)

    @property
    def upstreams(self) -> dict[str, str]:
        """The address of each engine's Service."""
        following = self.next_service or self.service
        services = {"stable": self.service, "next": following, "canary": self.canary_service}
        return {
            track: f"{name}.{self.namespace}.svc:{PORT}" for track, name in services.items() if name
        }


@dataclass(frozen=True)
class Locations:
    """Where nginx listens, forwards and finds its files. By default, as in its pod."""

    http: str = str(HTTP_PORT)
    https: str = str(HTTPS_PORT)
    upstreams: Mapping[str, str] = field(default_factory=dict)
    """The address of each engine, where it is not its Service's name."""
    root: str = ""


def nginx_conf(config: ProxyConfig, locations: Locations | None = None) -> str:
    locations = locations or Locations()
    temporary = "\n".join(
        f"    {kind}_temp_path {locations.root}/tmp/{kind};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    run = f"{locations.root}{RUN_FOLDER}"
    awaits_filter = f"if (!-f {run}/{LISTENING_FILE}) {{ return 503; }} " * config.filters_media
    errors = "".join(_error(status, *reply) for status, reply in _ERRORS.items())
    timeout = _NEVER_SECONDS if config.is_open else config.timeout_seconds
    zones, limits = limit_directives(config.limits)
    return f"""\
{_header(config)}
daemon off;
pid {locations.root}{RUN_FOLDER if config.filters_media else "/tmp"}/{PID_FILE};
error_log stderr warn;
# Not auto, which would count every core of a GPU node.
worker_processes 2;
worker_rlimit_nofile 16384;
events {{ worker_connections 8192; }}

http {{
{temporary}
    # A request's error would be logged with its query, where some clients put their key.
    error_log /dev/null emerg;
    # For the names of 100 keys at their longest.
    map_hash_bucket_size 256;
    map_hash_max_size 8192;
    variables_hash_bucket_size 256;
    variables_hash_max_size 4096;
    server_tokens off;
    default_type application/json;
    types {{ }}
    log_format json escape=json '{_LOG_FORMAT}';
    access_log /dev/stdout json;

    client_max_body_size {0 if config.is_open else config.max_body_bytes};
    client_body_buffer_size 128k;
    send_timeout {timeout}s;
    # Longer than a load balancer's idle timeout, so that it is the one to close.
    keepalive_timeout 650s;
    # A pod that is stopping answers a kept connection's next request, and only then closes it.
    keepalive_min_timeout 6s;
    proxy_connect_timeout 10s;
    proxy_read_timeout {timeout}s;
    proxy_send_timeout {timeout}s;
    proxy_http_version 1.1;
    proxy_buffering off;
{_RESENT if config.canary_service else "    proxy_request_buffering off;"}
    proxy_ignore_headers X-Accel-Redirect X-Accel-Buffering;
    # A connection per request, so that the Service spreads them and follows a new engine.
    proxy_set_header Authorization $engine_authorization;
{_OPEN_HEADERS if config.is_open else _GUARDED_HEADERS}
{_upstreams(locations.upstreams or config.upstreams)}
{_tracks(config)}
{_key_maps() if config.checks_keys else "    geo $key_name { default all; }"}
{zones}
{"    geo $certificate { default tls; }" if config.ends_tls else ""}
    server {{
        listen {locations.http};
        include {locations.root}{IPV6_FILE}*;
{_tls(locations) if config.ends_tls else ""}\
        set $engine_authorization {"$http_authorization" if config.is_open else '""'};
        include {locations.root}{ENGINE_KEY_FOLDER}/{HEADER_ENTRY}*;
{_choice(f"{locations.root}{SHARES_FOLDER}")}
        # Tells an nginx in front not to buffer either.
        add_header X-Accel-Buffering no;
{_TRACK_ANSWER if config.canary_service else ""}\
{_key_check(locations) if config.checks_keys else ""}
{limits}
        location = {HEALTH_PATH} {{ access_log off; {awaits_filter}return 200 '{{}}'; }}
{_OPEN_ROUTE if config.is_open else _routes(config, run)}{errors}\
    }}
}}
"""


def _header(config: ProxyConfig) -> str:
    """On several lines, since nginx refuses a comment of over 4 kB."""
    settings = config.model_dump_json(by_alias=True, exclude_defaults=True)
    return "\n".join(f"# {line}" for line in re.findall(".{1,1000}", settings))


def header_of(text: str) -> ProxyConfig | None:
    """The settings that the first lines of an nginx.conf state."""
    lines = itertools.takewhile(lambda line: line.startswith("# "), text.splitlines())
    try:
        return ProxyConfig.model_validate_json("".join(line[2:] for line in lines))
    except ValueError:
        return None


def config_of(text: str) -> ProxyConfig | None:
    """What `text` was generated from, or None if it is not exactly a config of ours."""
    config = header_of(text)
    return config if config and nginx_conf(config) == text else None


def _routes(config: ProxyConfig, run: str) -> str:
    passes = {"GET": _TO_ENGINE, "POST": _to_filter(run) if config.filters_media else _TO_ENGINE}
    return "".join(
        [
            "        location / { return 404; }\n",
            *(_route(f"= {path}", verb, path, passes[verb]) for path, verb in ROUTES.items()),
            _route(_ONE_MODEL, "GET", "/v1/models/$model", _TO_ENGINE),
            f"\n        location {ENGINE_LOCATION} {{ {_TO_ENGINE} }}\n",
        ]
    )


def _route(match: str, method: str, path: str, passes: str) -> str:
    return f"""
        location {match} {{
            if ($request_method != {method}) {{ return 405; }}
            set $route {path};
            {passes}
        }}
"""


def _to_filter(run: str) -> str:
    """The filter answers with an error, or with a redirect on which nginx sends the body again."""
    return (
        "proxy_request_buffering on; proxy_ignore_headers X-Accel-Buffering; "
        f"{_OWN_SPELLING} proxy_pass http://unix:{run}/{SOCKET_FILE};"
    )


def _upstreams(addresses: Mapping[str, str]) -> str:
    """A request that an engine cannot take goes to the second of its pair."""
    pairs = {"stable": ("stable", "next"), "next": ("next", "stable")}
    if "canary" in addresses:
        pairs |= {"canary": ("canary", "stable"), "canary-only": ("canary",)}
    hosts = "".join(f"{name} {addresses[first]}; " for name, (first, *_) in pairs.items())
    # A service mesh routes by this header, and the client's would lead back to the proxy.
    blocks = [
        f"    map $upstream $engine_host {{ {hosts}}}",
        "    proxy_set_header Host $engine_host;",
    ]
    for name, (first, *others) in pairs.items():
        backups = "".join(f"server {addresses[each]} max_fails=0 backup; " for each in others)
        servers = f"server {addresses[first]} max_fails=0; {backups}"
        blocks.append(f"    upstream {name} {{ {servers}keepalive_requests 1; }}")
    return "\n".join(blocks)


def _tracks(config: ProxyConfig) -> str:
    weight = round(config.canary_weight, 2) if config.canary_service else 0
    # nginx takes no share of 0%.
    share = f"{weight:.2f}% canary; " if weight else ""
    canary = "canary canary-only; " if config.canary_service else ""
    return f"""\
    split_clients $request_id $drawn {{ {share}* stable; }}
    map $request_id $percentile {{ "~([0-9])[a-f]*([0-9])" $1$2; default 00; }}
    map $http_x_kimi_track $asked {{ stable stable; {canary}default ""; }}
    # A comma stands before the address of a second attempt.
    map "$upstream $upstream_addr" $track {{ "~^canary[^,]*$" canary; default stable; }}"""


def _choice(shares: str) -> str:
    """Sets $upstream."""
    return f"""\
        set $upstream stable;
        if (-f {shares}/{CANARY_FILE}) {{ set $upstream $drawn; }}
        if ($asked) {{ set $upstream $asked; }}
        if (-f {shares}/{MOVED_PREFIX}$upstream-$percentile) {{ set $upstream next; }}"""


def _error(status: int, sent: int, code: str, message: str) -> str:
    kind = "server_error" if sent >= 500 else "invalid_request_error"
    body = json.dumps({"error": {"message": message, "type": kind, "code": code}})
    challenge = "add_header WWW-Authenticate Bearer always; " if sent == 401 else ""
    return f"""
        error_page {status} = @{code};
        location @{code} {{ client_max_body_size 0; {challenge}return {sent} '{body}'; }}
"""


def _key_maps() -> str:
    return f"""
    map $http_authorization $credential {{
        "" "Bearer $http_x_api_key";
        default $http_authorization;
    }}
    map $credential $key {{
        "~^(?i:bearer) +({KEY_PATTERN})$" $1;
        default "";
    }}
    map $key_target $key_name {{
        "~/{NAMES_FOLDER}/({NAME_PATTERN})$" $1;
        default "";
    }}
"""


def _key_check(locations: Locations) -> str:
    # Before a location is chosen, so that a stranger learns nothing about routes or limits.
    folder = f"{locations.root}{KEYS_FOLDER}"
    return f"""
        set $key_target "";
        set $needed "{FILE_PREFIX}${{key}}{FILE_SUFFIX}";
        if ($uri = {HEALTH_PATH}) {{ set $needed {READY_FILE}; }}
        if (!-f "{folder}/$needed") {{ return 401; }}
        # The key's link leads to a file that has its name.
        root "{folder}/$needed";
        set $key_target $realpath_root;
"""


def _tls(locations: Locations) -> str:
    return f"""\
        listen {locations.https} ssl;
        ssl_protocols TLSv1.2 TLSv1.3;
        # A variable makes nginx read the files at each handshake, so a renewal needs no restart.
        ssl_certificate {locations.root}{TLS_FOLDER}/$certificate.crt;
        ssl_certificate_key {locations.root}{TLS_FOLDER}/$certificate.key;
"""
