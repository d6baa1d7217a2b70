"""The `bb` command. Each module imports what is slow only where it is needed."""
