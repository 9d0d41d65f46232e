name: chat-app
description: A platform repo that reads a Kimi stack's outputs
runtime:
  name: python
  options:
    virtualenv: ../../.venv
