"""Bayes-optimal designs for finite-horizon bandits with binary outcomes.

Names are imported on first use, so that reading a design never loads Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from .errors import BanditError as BanditError
    from .errors import DamagedFileError as DamagedFileError
    from .errors import InputError as InputError
    from .evaluating import evaluate as evaluate
    from .evaluating import final_laws as final_laws
    from .evaluation.law import Law as Law
    from .evaluation.measures import Evaluation as Evaluation
    from .exporting import export_csv as export_csv
    from .exporting import export_policy as export_policy
    from .indexing import index as index
    from .model import Action as Action
    from .model import Problem as Problem
    from .model import Solution as Solution
    from .simulating import Simulation as Simulation
    from .simulating import simulate as simulate
    from .simulating import trace as trace
    from .solving import estimate as estimate
    from .solving import solve as solve
    from .store.design import Design as Design
    from .store.design import ThreeArmDesign as ThreeArmDesign
    from .store.design import open_design as open_design
    from .sweeping import Study as Study
    from .sweeping import sweep as sweep
    from .trial.allocation import Allocation as Allocation
    from .trial.allocation import allocate as allocate
    from .trial.analysis import Analysis as Analysis
    from .trial.analysis import analyze as analyze
    from .trial.form import LogFormat as LogFormat

_MODULES = {
    "errors": ["BanditError", "DamagedFileError", "InputError"],
    "evaluating": ["evaluate", "final_laws"],
    "evaluation.law": ["Law"],
    "evaluation.measures": ["Evaluation"],
    "model": ["Action", "Problem", "Solution"],
    "exporting": ["export_csv", "export_policy"],
    "indexing": ["index"],
    "simulating": ["Simulation", "simulate", "trace"],
    "trial.allocation": ["Allocation", "allocate"],
    "trial.analysis": ["Analysis", "analyze"],
    "trial.form": ["LogFormat"],
    "sweeping": ["Study", "sweep"],
    "solving": ["estimate", "solve"],
    "store.design": ["Design", "ThreeArmDesign", "open_design"],
}
__all__ = [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
