from kimi_serving.stacks import run

run()
