"""A local NGC. It holds a made-up tuning file for each name that a rehearsed stack asks for."""

import base64
import re
import secrets
from urllib.parse import parse_qs, quote, unquote, urlsplit

from ._folder import ClusterFolder
from ._web import Handler, Server

_FILES = re.compile(r"/v2/org/nim/team/nvidia/resources/[^/]+/[^/]+/files")
_PAGE = 2


def stock_ngc(folder: ClusterFolder, names: list[str]) -> None:
    folder.write("ngc-files", sorted({*names, *(folder.read("ngc-files") or [])}))


def start_ngc(folder: ClusterFolder) -> Server:
    traded = f"traded-{secrets.token_hex(8)}"
    signature = secrets.token_hex(8)

    class Ngc(Handler):
        def do_GET(self) -> None:
            url = urlsplit(self.path)
            query = {name: values[0] for name, values in parse_qs(url.query).items()}
            scheme, _, credential = self.headers.get("Authorization", "").partition(" ")
            if url.path == "/token":
                user = base64.b64decode(credential).partition(b":")[0]
                scoped = query.get("scope", "").startswith("group/ngc:")
                valid = (scheme, user, scoped) == ("Basic", b"$oauthtoken", True)
                self.reply(200 if valid else 401, {"token": traded} if valid else {})
            elif url.path.startswith("/signed/"):
                self._download(unquote(url.path.removeprefix("/signed/")), query, bool(scheme))
            elif not _FILES.fullmatch(url.path):
                self.reply(404, {})
            elif scheme != "Bearer" or not credential.startswith(("nvapi-", traded)):
                self.reply(401, {})
            else:
                self._list(int(query.get("page-number", 0)))

        def _list(self, page: int) -> None:
            names = (folder.read("ngc-files") or [])[page * _PAGE : (page + 1) * _PAGE]
            host = self.headers["Host"]
            urls = [f"http://{host}/signed/{quote(name)}?signature={signature}" for name in names]
            self.reply(200, {"filepath": names, "urls": urls})

        def _download(self, name: str, query: dict[str, str], has_key: bool) -> None:
            # Object stores refuse a pre-signed request that carries a second credential.
            if has_key or query.get("signature") != signature:
                return self.reply(400, {})
            self.reply(200, f"# Made up for a rehearsal: {name}\nrehearsal: true\n".encode())

    return Server(("127.0.0.1", 0), Ngc).start()
