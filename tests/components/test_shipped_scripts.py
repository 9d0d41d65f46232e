"""The scripts have packages here, and reach a pod as one flat package."""

import subprocess
import sys

import pytest

from kimi_serving.components._base.jobs import (
    SCRIPTS_FOLDER,
    SCRIPTS_PACKAGE,
    script_files,
    script_paths,
)
from tests.download_pods import shipped_scripts


def test_no_two_share_a_file_name():
    assert len(script_paths()) == len(list(SCRIPTS_FOLDER.rglob("[!_]*.py")))


@pytest.mark.parametrize("module", sorted(script_paths()))
def test_each_imports_from_its_config_map_with_the_standard_library_alone(module, tmp_path):
    shipped_scripts(module, tmp_path / SCRIPTS_PACKAGE)
    command = [sys.executable, "-S", "-B", "-c", f"import {SCRIPTS_PACKAGE}.{module}"]
    subprocess.run(command, cwd=tmp_path, check=True)


@pytest.mark.parametrize("module", ["await_name", "drain", "kernels", "model_card"])
def test_what_is_hashed_into_a_worker_is_one_file_as_it_is_written(module):
    assert script_files(module) == {f"{module}.py": script_paths()[module].read_text()}
