"""Every stack config in the repository loads, and every link in the docs leads somewhere."""

import re

import pytest

from kimi_serving.stacks._checks.review import review as review_plan
from kimi_serving.stacks._config.stack import read_stack_file
from kimi_serving.stacks._plan.planner import plan_stack
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
STACK_FILES = sorted([*ROOT.glob("Pulumi.*.yaml"), *(ROOT / "examples").rglob("Pulumi.*.yaml")])
SNIPPETS = [
    pytest.param(block, id=f"{page.name}-{index}")
    for page in PAGES
    for index, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL))
    if "kimi-serving:" in block
]


def _errors(file):
    plan = plan_stack(read_stack_file(file))
    assert plan.documents()
    return [str(p) for p in review_plan(plan, offline=True).problems if p.severity == "error"]


@pytest.mark.parametrize("snippet", SNIPPETS)
def test_a_config_in_the_docs_passes_the_offline_checks(snippet, tmp_path):
    (tmp_path / "Pulumi.docs.yaml").write_text(snippet)
    assert _errors(tmp_path / "Pulumi.docs.yaml") == []


@pytest.mark.parametrize("file", STACK_FILES, ids=lambda file: str(file.relative_to(ROOT)))
def test_a_stack_file_passes_the_offline_checks(file):
    assert _errors(file) == []


def _anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in _anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
