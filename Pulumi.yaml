name: kimi-serving
description: A Kimi model, from empty storage to an endpoint that has answered
runtime:
  name: python
  options:
    virtualenv: .venv
