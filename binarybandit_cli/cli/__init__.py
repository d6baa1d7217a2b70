"""The `bb` command. Each module imports what is slow only where it is needed."""

COMMANDS = (
    "size",
    "solve",
    "lookup",
    "info",
    "export",
    "evaluate",
    "simulate",
    "report",
    "index",
    "next",
    "allocate",
    "analyze",
    "sweep",
    "bench",
)
