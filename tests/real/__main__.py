"""`make test-real`: installs the real parts, and runs pytest beside them in private namespaces.

Its arguments go to pytest.
"""

import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

from filelock import FileLock

from kimi_serving.rehearsal._embedded import install_tools
from kimi_serving.rehearsal._errors import RehearsalError
from tests.real.harness import debian, machine, tools
from tests.real.harness.layout import FOLDER, LOGS
from tests.real.harness.sandbox import ENDINGS, run_in_sandbox


def install():
    """The downloads go on beside the builds."""
    with ThreadPoolExecutor(1) as pool:
        downloads = [pool.submit(debian.prefix), pool.submit(tools.install_packages)]
        install_tools(small_model=True)
        tools.build_controllers()
        for download in downloads:
            download.result()


def main(arguments):
    machine.require_support()
    install()
    for ending in ENDINGS:
        signal.signal(ending, signal.default_int_handler)
    with FileLock(f"{FOLDER.root}.lock"):
        for folder in (FOLDER.root, LOGS):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(mode=0o700)
        before = machine.snapshot()
        try:
            code = run_in_sandbox([sys.executable, "-m", "tests.real.harness.inside", *arguments])
        except KeyboardInterrupt:
            code = 128 + signal.SIGINT
        finally:
            shutil.rmtree(FOLDER.root)
        if changes := machine.differences(before, machine.snapshot()):
            raise RehearsalError("\n  ".join(["The machine is not as it was before:", *changes]))
    print(f"The machine is as it was: {len(before)} settings, mounts and links, and no process.")
    if code:
        print(f"The logs of the cluster and of its pods are in {LOGS}", file=sys.stderr)
    return code


if __name__ == "__main__":
    os.umask(0o022)  # Pods that are not root read what is installed.
    try:
        sys.exit(main(sys.argv[1:]))
    except RehearsalError as error:
        sys.exit(str(error))
