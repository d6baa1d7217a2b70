class PowerSolver:
    pass
