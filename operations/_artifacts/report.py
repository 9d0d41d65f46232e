"""The list of artifacts, as tables and as JSON. A `mirror` of None means that there is no copy."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from pydantic.alias_generators import to_camel

from ...inputs._problems import Problem, printable
from .._terminal import table_lines


@dataclass(frozen=True)
class ImageArtifact:
    source: str
    mirror: str | None
    used_by: list[str]


@dataclass(frozen=True)
class Chart:
    operator: str
    version: str
    source: str
    """An oci:// address, or the chart's name in `repository`."""
    repository: str | None
    mirror: str | None


@dataclass(frozen=True)
class CheckpointArtifact:
    repo: str
    revision: str
    gigabytes: float | None
    gated: bool | None
    source: str
    mirror: str | None
    used_by: list[str]


@dataclass(frozen=True)
class FileArtifact:
    source: str
    mirror: str | None
    used_by: list[str]


@dataclass
class Artifacts:
    images: list[ImageArtifact] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    checkpoints: list[CheckpointArtifact] = field(default_factory=list)
    files: list[FileArtifact] = field(default_factory=list)
    gaps: list[Problem] = field(default_factory=list)
    """What the list may lack, and what the mirror settings do not reach."""

    def json(self) -> str:
        lists = {
            kind: [
                {to_camel(key): value for key, value in asdict(item).items()}
                for item in getattr(self, kind)
            ]
            for kind in ("images", "charts", "checkpoints", "files")
        }
        warnings = [{"key": gap.key, "message": gap.message} for gap in self.gaps]
        return json.dumps({**lists, "warnings": warnings}, indent=2)

    def text(self) -> str:
        charts = [
            (f"{c.repository}/{c.source}" if c.repository else c.source, c.version, c.mirror)
            for c in self.charts
        ]
        checkpoints = [
            (c.source, c.revision, _size(c.gigabytes), c.mirror, c.used_by)
            for c in self.checkpoints
        ]
        tables = [
            _by_user("images", self.images),
            _table(("chart", "version", "mirror"), charts),
            _table(("checkpoint", "revision", "size", "mirror", "used by"), checkpoints),
            _by_user("files", self.files),
        ]
        return "\n\n".join(filter(None, tables))


def _by_user(title: str, items: Sequence[ImageArtifact | FileArtifact]) -> str:
    """Two names with a digest are too wide for one row."""
    groups: dict[str, list[str]] = {}
    for item in items:
        lines = groups.setdefault(f"{title} for {', '.join(item.used_by)}", [])
        lines += [f"  {item.source}", *([f"    -> {item.mirror}"] if item.mirror else [])]
    return printable("\n".join(line for head, lines in groups.items() for line in [head, *lines]))


def _size(gigabytes: float | None) -> str:
    return "unknown" if gigabytes is None else f"{round(gigabytes, 2):g} GB"


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        return printable(", ".join(value) if isinstance(value, list) else str(value or "-"))

    return "\n".join(table_lines(header, [list(map(cell, row)) for row in rows])) if rows else ""
