"""Draws first-run.svg, the README's picture, from a real run on a new embedded cluster.

.venv/bin/python docs/first_run.py
"""

import io
import os
import subprocess
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from kimi_serving.rehearsal._embedded import EmbeddedCluster, install_tools
from kimi_serving.rehearsal._toolchain.cache import cache_folder

DOCS = Path(__file__).parent
COMMAND = ["make", "up", "STACK=mi355x-pd"]
COLUMNS = 100
# rich's own template loads its font from another host.
TEMPLATE = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font: {char_height}px Menlo, Consolas, "DejaVu Sans Mono", monospace }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">
{backgrounds}
<g class="{unique_id}-matrix">{matrix}</g>
</g>
</svg>
"""


def run() -> str:
    """What a terminal is left with. The cache is named by its default path."""
    install_tools()
    subprocess.run(["make", "setup"], cwd=DOCS.parent, check=True)
    with tempfile.TemporaryDirectory() as cache:
        Path(cache, "tools").symlink_to(cache_folder() / "tools")
        screen = {"TERM": "xterm", "FORCE_COLOR": "1"}
        env = os.environ | screen | {"COLUMNS": str(COLUMNS), "KIMI_SERVING_CACHE": cache}
        env.pop("NO_COLOR", None)
        try:
            printed = subprocess.check_output(
                COMMAND, cwd=DOCS.parent, env=env, stderr=subprocess.STDOUT, text=True
            )
        finally:
            EmbeddedCluster(Path(cache, "cluster")).stop()
    # A terminal shows a spinner in place of the lines that start with a dash.
    lines = [line for line in printed.splitlines() if not line.startswith("-")]
    return "\n".join(lines).replace(cache, "~/.cache/kimi-serving")


def draw(printed: str) -> str:
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text.assemble(("$ ", "dim"), (" ".join(COMMAND), "bold")))
    console.print(Text.from_ansi(printed))
    return console.export_svg(title="", theme=MONOKAI, code_format=TEMPLATE, unique_id="run")


if __name__ == "__main__":
    (DOCS / "first-run.svg").write_text(draw(run()))
