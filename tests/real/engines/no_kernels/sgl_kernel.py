"""In place of SGLang's compiled kernels, which it imports on the CPU too and never calls."""

import sys
from importlib.machinery import ModuleSpec

__path__ = []


class _Missing:
    """Has any attribute, and raises when it is called."""

    def __getattr__(self, name):
        return __getattr__(name)

    def __call__(self, *arguments, **options):
        raise NotImplementedError("sgl_kernel is not installed")


def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return _Missing()


class _Submodules:
    def find_spec(self, name, path, target=None):
        is_ours = name.startswith(f"{__name__}.")
        return ModuleSpec(name, self, is_package=True) if is_ours else None

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        module.__getattr__ = __getattr__


sys.meta_path.append(_Submodules())
