name: components
description: The components one by one, from a recipe's args
runtime:
  name: python
  options:
    virtualenv: ../../.venv
