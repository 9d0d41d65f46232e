"""Container logs: files, and the kubelet route through which the API server reads them."""

import ssl
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from .._folder import ClusterFolder
from .._web import Handler, Server


def log_file(
    folder: ClusterFolder, namespace: str, pod: str, container: str, previous: bool = False
) -> Path:
    return (
        folder.part("logs", "pods")
        / f"{namespace}_{pod}_{container}.{'old' if previous else 'log'}"
    )


def start_log_server(folder: ClusterFolder, certificate: Path, key: Path) -> Server:
    class Logs(Handler):
        def do_GET(self) -> None:
            url = urlsplit(self.path)
            query = {name: values[0] for name, values in parse_qs(url.query).items()}
            route, *names = url.path.strip("/").split("/")
            if route != "containerLogs" or len(names) != 3:
                return self.reply(404, b"the rehearsal's kubelet serves only logs")
            file = log_file(folder, names[0], names[1], names[2], query.get("previous") == "true")
            lines = file.read_bytes().splitlines(keepends=True) if file.exists() else []
            self.reply(200, b"".join(lines[-int(query.get("tailLines", 0)) :]))

    # Only the API server holds the certificate that this asks for.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    context.load_verify_locations(certificate)
    context.verify_mode = ssl.CERT_REQUIRED
    server = Server(("127.0.0.1", 0), Logs)
    server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    return server.start()
