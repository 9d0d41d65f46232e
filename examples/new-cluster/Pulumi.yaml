name: new-cluster
description: From no cluster to an endpoint that has answered
runtime:
  name: python
  options:
    virtualenv: ../../.venv
