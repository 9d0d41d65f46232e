"""Exit 0 is success, 1 is problems found, and 2 is a wrong call."""

import importlib
import io
import pkgutil
import sys

import typer

from ..kube._client import ClusterError
from ..kube._waiting import WaitFailed
from ..recipes._problems import Refused
from ..rehearsal._errors import RehearsalError
from . import _commands as commands


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="kimi-serving",
        help="Put a Kimi model in production with Pulumi.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f".{module.name}", commands.__name__).register(app)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        build_app()(prog_name="kimi-serving")
    except (Refused, RehearsalError, ClusterError, WaitFailed) as error:
        print(error, file=sys.stderr)
        sys.exit(1)
