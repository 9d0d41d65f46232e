"""What our pods run. A script is shipped in a ConfigMap, and run by the image's Python.

So they import only the standard library and, with `from .x import y`, each other. They take
every path and URL from the environment, and run on Python 3.10. A ConfigMap has no folders, so
they arrive as one flat package, and no two may share a file name.
"""
