"""One module per command: it reads the arguments, makes one call, and prints.

Each imports what it needs when it runs, so that no command waits for another's libraries.
"""
