name: weights-only
description: A cache of verified weights, with no engine
runtime:
  name: python
  options:
    virtualenv: ../../.venv
