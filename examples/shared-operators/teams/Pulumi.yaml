name: kimi-serving
description: Two Kimi stacks that use an operator which is already there
runtime:
  name: python
  options:
    virtualenv: ../../../.venv
