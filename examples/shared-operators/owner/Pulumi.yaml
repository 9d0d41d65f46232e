name: operators
description: Installs the operators that other stacks share
runtime:
  name: python
  options:
    virtualenv: ../../../.venv
