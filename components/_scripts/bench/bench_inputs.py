"""Putting a run's trace, tokenizer and certificates where AIPerf reads them."""

import gzip
import hashlib
import os
import ssl
import zlib
from pathlib import Path

from ..job_io import Fatal


def stage_trace(parts: Path, sha256: str, traces: Path) -> Path:
    """Join the compressed pieces at `parts/<number>/part` into one file under `traces`."""
    pieces = sorted(parts.glob("*/part"), key=lambda piece: int(piece.parent.name))
    try:
        content = gzip.decompress(b"".join(piece.read_bytes() for piece in pieces))
    except (OSError, EOFError, zlib.error):
        content = b""
    if hashlib.sha256(content).hexdigest() != sha256:
        raise Fatal("The trace did not arrive whole. Run the benchmark again.")
    traces.mkdir(parents=True, exist_ok=True)
    partial = traces / f"{os.urandom(8).hex()}.partial"
    partial.write_bytes(content)
    return partial.replace(traces / f"{sha256}.jsonl")


def trusting(ca: str, folder: Path) -> dict[str, str]:
    """The variables by which pip and the hub's client trust `ca` beside the system's own."""
    system = ssl.create_default_context().get_ca_certs(binary_form=True)
    bundle = folder / "ca.pem"
    bundle.write_text("".join(map(ssl.DER_cert_to_PEM_cert, system)) + ca)
    return dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT"), str(bundle))


def link_tokenizer(served_home: Path, repo: str, own_home: Path) -> None:
    """Make the served checkpoint `main` of a hub cache of our own.

    AIPerf's workers find a tokenizer only by its id, and AIPerf writes in the hub cache that it
    is given. So it is not given the engine's.
    """
    folder = Path("hub", f"models--{repo.replace('/', '--')}")
    try:
        commit = (served_home / folder / "refs" / "main").read_text().strip()
        files = list((served_home / folder / "snapshots" / commit).iterdir())
    except OSError:
        raise Fatal(f"{repo} is not on the cache. Run `pulumi up`, which fetches it.") from None
    snapshot = own_home / folder / "snapshots" / commit
    snapshot.mkdir(parents=True, exist_ok=True)
    for file in files:
        link = snapshot / file.name
        if file.is_file() and not os.path.lexists(link):
            link.symlink_to(os.path.relpath(file.resolve(), snapshot.resolve()))
    (own_home / folder / "refs").mkdir(exist_ok=True)
    (own_home / folder / "refs" / "main").write_text(commit)
