from kimi_serving.stacks._provider.server import main

main()
