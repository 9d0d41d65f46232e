"""One module per command, each with a `register(app)`.

They import what they need when they run, so that no command pays for another's libraries.
"""
