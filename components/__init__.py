"""Reusable Pulumi components. Each works alone, without stack config.

Names resolve on first use, so that importing a component's pure half never imports Pulumi.
`__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
