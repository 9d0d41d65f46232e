"""Lists NIM's tuning files on NGC, whose header comments hold settings that users must copy."""

from collections.abc import Iterator

from ....inputs._problems import Refused
from ....recipes import Catalogue
from ..._scripts.job_io import Fatal
from ..._scripts.worker.ngc import header_of, list_files, read_file


def tuning_file_headers(
    api_key: str | None, org: str | None, mirror: str | None
) -> Iterator[tuple[str, str]]:
    if not api_key:
        raise Refused.because("NGC_API_KEY", "is not set. Export your NGC key in it.")
    resource = str(Catalogue.load().fragments["nim"].options["resource"])
    try:
        for name, url in sorted(list_files(resource, api_key, org, mirror).items()):
            yield name, header_of(read_file(url)) if name.endswith((".yaml", ".yml")) else ""
    except Fatal as error:
        raise Refused.because(resource, str(error)) from None
