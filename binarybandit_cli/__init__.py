"""Bayes-optimal designs for finite-horizon bandits with binary outcomes.

Names are imported on first use, so that reading a design never loads Numba.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
