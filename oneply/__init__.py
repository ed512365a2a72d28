"""oneply: searchless chess. The names in `__init__.pyi` are the whole public Python API.

They resolve on first use, so that importing oneply costs nothing, labelling needs no JAX and playing needs no Beam.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
