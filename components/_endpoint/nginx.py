"""The proxy's nginx.conf. Of a user's input only numbers and two DNS labels enter it."""

import json
from dataclasses import dataclass

from pydantic import PositiveInt

from ...inputs._model import Model
from ...inputs._values import DnsLabel
from .._scripts.api_keys import FILE_PREFIX, FILE_SUFFIX, KEY_PATTERN, READY_FILE
from .args import PORT

HTTP_PORT = 8080
HTTPS_PORT = 8443
HEALTH_PATH = "/healthz"
CONFIG_FILE = "/proxy/config/nginx.conf"
KEYS_FOLDER = "/proxy/keys"
TLS_FOLDER = "/proxy/tls"
COMMAND = ("nginx", "-e", "stderr", "-c", CONFIG_FILE)

ROUTES = {
    "/v1/models": "GET",
    "/v1/chat/completions": "POST",
    "/v1/completions": "POST",
    "/v1/responses": "POST",
    "/v1/messages": "POST",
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


class ProxyConfig(Model):
    service: DnsLabel
    namespace: DnsLabel
    checks_keys: bool
    ends_tls: bool
    timeout_seconds: PositiveInt
    max_body_bytes: PositiveInt

    @property
    def upstream(self) -> str:
        return f"{self.service}.{self.namespace}.svc:{PORT}"


@dataclass(frozen=True)
class Locations:
    """Where nginx listens, forwards and finds its files. By default, as in its pod."""

    http: str = str(HTTP_PORT)
    https: str = str(HTTPS_PORT)
    upstream: str | None = None
    root: str = ""


def nginx_conf(config: ProxyConfig, locations: Locations | None = None) -> str:
    locations = locations or Locations()
    temporary = "\n".join(
        f"    {kind}_temp_path {locations.root}/tmp/{kind};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    upstream = locations.upstream or config.upstream
    routes = "".join(_route(path, method, upstream) for path, method in ROUTES.items())
    errors = "".join(_error(status, *reply) for status, reply in _ERRORS.items())
    return f"""\
# {config.model_dump_json(by_alias=True)}
daemon off;
pid {locations.root}/tmp/nginx.pid;
error_log stderr warn;
# Not auto, which would count every core of a GPU node.
worker_processes 2;
worker_rlimit_nofile 16384;
events {{ worker_connections 8192; }}

http {{
{temporary}
    server_tokens off;
    default_type application/json;
    types {{ }}
    log_format brief '$time_iso8601 $remote_addr $request_method $uri $status $request_time';
    access_log /dev/stdout brief;

    client_max_body_size {config.max_body_bytes};
    send_timeout {config.timeout_seconds}s;
    # Longer than a load balancer's idle timeout, so that it is the one to close.
    keepalive_timeout 650s;
    proxy_connect_timeout 10s;
    proxy_read_timeout {config.timeout_seconds}s;
    proxy_send_timeout {config.timeout_seconds}s;
    proxy_http_version 1.1;
    proxy_buffering off;
    proxy_request_buffering off;
    proxy_ignore_headers X-Accel-Redirect X-Accel-Buffering;
    # A connection per request, so that the Service spreads them and follows a new engine.
    proxy_set_header Connection close;
    proxy_set_header Authorization "";
    proxy_set_header X-Api-Key "";
{_key_maps() if config.checks_keys else ""}\
{"    geo $certificate { default tls; }" if config.ends_tls else ""}
    server {{
        listen {locations.http};
{_tls(locations) if config.ends_tls else ""}\
        # Tells an nginx in front not to buffer either.
        add_header X-Accel-Buffering no;
{_key_check(locations) if config.checks_keys else ""}
        location = {HEALTH_PATH} {{ access_log off; return 200 '{{}}'; }}
        location / {{ return 404; }}
{routes}{errors}\
    }}
}}
"""


def header_of(text: str) -> ProxyConfig | None:
    """The settings that the first line of an nginx.conf states."""
    try:
        return ProxyConfig.model_validate_json(text.partition("\n")[0].removeprefix("# "))
    except ValueError:
        return None


def config_of(text: str) -> ProxyConfig | None:
    """What `text` was generated from, or None if it is not exactly a config of ours."""
    config = header_of(text)
    return config if config and nginx_conf(config) == text else None


def _route(path: str, method: str, upstream: str) -> str:
    # With a path after the address, the engine gets that path and never the client's spelling.
    return f"""
        location = {path} {{
            if ($request_method != {method}) {{ return 405; }}
            proxy_pass http://{upstream}{path};
        }}
"""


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
"""


def _key_check(locations: Locations) -> str:
    # Before a location is chosen, so that a stranger learns nothing about routes or limits.
    folder = f"{locations.root}{KEYS_FOLDER}"
    return f"""
        set $needed "{FILE_PREFIX}${{key}}{FILE_SUFFIX}";
        if ($uri = {HEALTH_PATH}) {{ set $needed {READY_FILE}; }}
        if (!-f "{folder}/$needed") {{ return 401; }}
"""


def _tls(locations: Locations) -> str:
    return f"""\
        listen {locations.https} ssl;
        ssl_protocols TLSv1.2 TLSv1.3;
        # A variable makes nginx read the files at each handshake, so a renewal needs no restart.
        ssl_certificate {locations.root}{TLS_FOLDER}/$certificate.crt;
        ssl_certificate_key {locations.root}{TLS_FOLDER}/$certificate.key;
"""
