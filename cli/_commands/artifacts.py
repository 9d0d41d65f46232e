import sys

from .._arguments import AsJson, StackFile


def artifacts(file: StackFile, as_json: AsJson = False) -> None:
    """List every image, chart and checkpoint that a stack pulls, with its mirrored name."""
    from ...operations._artifacts.listing import artifacts_in_file

    found = artifacts_in_file(file)
    print(found.json() if as_json else found.text())
    for gap in found.gaps:
        print(f"warning: {gap}", file=sys.stderr)
