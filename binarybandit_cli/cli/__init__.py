"""The `bb` command. Each module imports what is slow only where it is needed."""

GROUPS = {
    "Design a trial": ("size", "solve", "report"),
    "Read a design": ("lookup", "info", "export"),
    "Compare designs": ("evaluate", "simulate", "sweep"),
    "Run a trial or an experiment": ("allocate", "next", "analyze"),
    "Other tools": ("index", "bench"),
}
COMMANDS = tuple(name for names in GROUPS.values() for name in names)
