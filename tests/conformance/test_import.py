"""Each vendor's manifest, imported, renders as itself but for the listed departures."""

import pytest

from kimi_serving.operations._import.importer import import_manifests
from kimi_serving.stacks._config.stack import read_stack_file
from kimi_serving.stacks._plan.planner import plan_stack
from tests.conformance.manifests import WITH_MANIFEST, differences, manifest_names, unlisted
from tests.support import vendor_folder

MANIFESTS = {
    **{manifest_names(t)[0]: (manifest_names(t), t.model, t.gpu) for t in WITH_MANIFEST},
    (B300 := "dynamo/kimi-k3.1-pro/vllm-b300-agg"): ([B300], "kimi-k3.1-pro", "b300"),
}


def test_these_are_all_of_the_vendors_serving_manifests():
    files = [file for part in ("dynamo", "infera") for file in vendor_folder().glob(f"{part}/*/*")]
    serving = [file for file in files if "\n  backendFramework:" in file.read_text()]
    assert {str(file.relative_to(vendor_folder()).with_suffix("")) for file in serving} == set(
        MANIFESTS
    )


@pytest.mark.parametrize("name", MANIFESTS)
def test_it_imports_passes_the_checks_and_renders_as_itself(name, tmp_path):
    names, model, gpu = MANIFESTS[name]
    files = [vendor_folder() / f"{each}.yaml" for each in names]

    done = import_manifests(files, stack="moved", folder=tmp_path)

    plan = plan_stack(read_stack_file(tmp_path / "Pulumi.moved.yaml"))
    assert [p for p in done.problems if p.severity == "error" or p.check == "flags"] == []
    assert (plan.recipe.target.model, plan.recipe.target.gpu) == (model, gpu)
    assert plan.recipe.target.fragments == ["imported-moved"]
    assert unlisted(name, differences(plan, names)) == {}
