from tests.regenerate import generated_files


def test_the_schemas_and_the_reference_are_current():
    stale = [path.name for path, text in generated_files().items() if path.read_text() != text]
    assert not stale, "run: .venv/bin/python -m tests.regenerate"
