import shutil

import pytest

from kimi_serving.rehearsal._toolchain.cache import cached


def _install(folder):
    (folder / "program").write_text("works")
    (folder / "link").symlink_to(folder / "program")


def test_a_tool_outlives_the_link_that_it_was_installed_through(tmp_path, monkeypatch):
    shared, passing = tmp_path / "shared", tmp_path / "passing"
    (shared / "tools").mkdir(parents=True)
    passing.mkdir()
    (passing / "tools").symlink_to(shared / "tools")
    monkeypatch.setenv("KIMI_SERVING_CACHE", str(passing))
    cached("tool", _install)
    shutil.rmtree(passing)

    monkeypatch.setenv("KIMI_SERVING_CACHE", str(shared))
    assert (cached("tool", _install) / "link").read_text() == "works"


def test_an_interrupted_install_starts_again_and_a_finished_one_does_not(tmp_path, monkeypatch):
    def interrupted(folder):
        _install(folder)
        raise InterruptedError

    monkeypatch.setenv("KIMI_SERVING_CACHE", str(tmp_path))
    with pytest.raises(InterruptedError):
        cached("tool", interrupted)
    cached("tool", _install)
    assert (cached("tool", interrupted) / "link").read_text() == "works"
