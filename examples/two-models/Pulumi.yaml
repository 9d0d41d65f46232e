name: two-models
description: KimiServing twice in one program
runtime:
  name: python
  options:
    virtualenv: ../../.venv
