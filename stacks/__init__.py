"""Stack config to resources: settings, plan, checks, components, outputs.

Names resolve on first use, so that rendering a stack never imports Pulumi.
`__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
