import shutil
import sys
from pathlib import Path

import pytest

from kimi_serving.rehearsal._embedded import install_tools
from kimi_serving.rehearsal._errors import RehearsalError
from kimi_serving.rehearsal._folder import ClusterFolder
from kimi_serving.rehearsal._toolchain.cache import cached
from kimi_serving.rehearsal._toolchain.packages import GIVEN_PULUMI, Package, installed_pulumi
from kimi_serving.rehearsal._toolchain.provider import GIVEN_PROVIDER, installed_plugin, sdk_version
from kimi_serving.rehearsal._toolchain.provider_build import PLUGIN, built_plugin
from kimi_serving.rehearsal._workspace import pulumi_env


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


def _script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def _cli(folder, says="v3.200.0", name="pulumi", host=True):
    if host:
        _script(folder / "pulumi-language-python", "#!/bin/sh\n")
    return _script(folder / name, f"#!/bin/sh\necho {says}\n")


PROVIDER = """#!{python}
from concurrent.futures import ThreadPoolExecutor
import grpc
from pulumi.runtime.proto import plugin_pb2, provider_pb2_grpc as rpc

class Provider(rpc.ResourceProviderServicer):
    def GetPluginInfo(self, request, context):
        return plugin_pb2.PluginInfo(version="{version}")

server = grpc.server(ThreadPoolExecutor())
rpc.add_ResourceProviderServicer_to_server(Provider(), server)
port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(port, flush=True)
server.wait_for_termination()
"""


def _provider(folder, version):
    return _script(folder / "provider", PROVIDER.format(python=sys.executable, version=version))


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    """It has no tool, and an attempt to install one fails the test."""
    for variable in ("KIMI_SERVING_CACHE", "PULUMI_HOME", "PATH"):
        monkeypatch.setenv(variable, str(tmp_path / "empty"))
    for variable in (GIVEN_PULUMI, GIVEN_PROVIDER):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(Package, "_install", lambda self, _: pytest.fail(f"installed {self.name}"))


def _not_executable(folder):
    (folder / "pulumi").touch()
    return folder / "pulumi"


@pytest.mark.parametrize(
    ("variable", "make", "words"),
    [
        (GIVEN_PULUMI, lambda folder: folder / "pulumi", "does not exist"),
        (GIVEN_PULUMI, lambda folder: folder, "is a folder"),
        (GIVEN_PULUMI, _not_executable, "is not executable"),
        (GIVEN_PULUMI, lambda folder: _cli(folder, "v3.99.1"), "3.99.1. Name Pulumi 3.125 or"),
        (GIVEN_PULUMI, lambda folder: _cli(folder, "hello"), "does not answer"),
        (GIVEN_PULUMI, lambda folder: _script(folder / "pulumi", "text"), "does not answer"),
        (GIVEN_PULUMI, lambda folder: _cli(folder, name="pulumi-3"), "is not named `pulumi`"),
        (GIVEN_PULUMI, lambda folder: _cli(folder, host=False), "no pulumi-language-python"),
        (GIVEN_PROVIDER, lambda folder: folder / "provider", "does not exist"),
        (GIVEN_PROVIDER, _not_executable, "is not executable"),
        (GIVEN_PROVIDER, _cli, "does not answer as a provider"),
        (GIVEN_PROVIDER, lambda folder: _script(folder / "p", "text"), "does not answer"),
        (GIVEN_PROVIDER, lambda folder: _provider(folder, "4.9.0"), "is version 4.9.0. Name"),
        (GIVEN_PROVIDER, lambda folder: _provider(folder, "4.999.0"), "pulumi-kubernetes==4.999.0"),
    ],
)
def test_an_unusable_given_program_is_refused_before_anything_is_installed(
    bare_machine, tmp_path, monkeypatch, variable, make, words
):
    path = make(tmp_path)
    monkeypatch.setenv(variable, str(path))
    with pytest.raises(RehearsalError) as refusal:
        install_tools()
    assert str(refusal.value).startswith(f"{variable}: {path} ")
    assert words in str(refusal.value)


def test_given_programs_replace_those_that_a_cluster_used_before(
    bare_machine, tmp_path, monkeypatch
):
    assert (installed_pulumi(), installed_plugin()) == (None, None)
    monkeypatch.setenv("PATH", str(_cli(tmp_path / "own").parent))
    for name in ("first", "second"):
        cli, provider = _cli(tmp_path / name), _provider(tmp_path / name, sdk_version())
        monkeypatch.setenv(GIVEN_PULUMI, str(cli))
        monkeypatch.setenv(GIVEN_PROVIDER, str(provider))

        env = pulumi_env(ClusterFolder(tmp_path / "cluster"))

        assert shutil.which("pulumi", path=env["PATH"]) == str(cli)
        plugins = Path(env["PULUMI_HOME"]).glob("plugins/*/*")
        assert [plugin.resolve() for plugin in plugins] == [provider]


def test_a_provider_that_a_release_built_is_not_built_again(bare_machine):
    folder = cached("kubernetes-provider-4.25.0", lambda folder: (folder / PLUGIN).touch())
    assert built_plugin() == folder / PLUGIN
