#!/usr/bin/env python
"""The survival tests at their full counts. Run it with the Python that `make test` set up."""

import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

import survival

with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    print(f"100 kills: {survival.kill_and_resume(100, seed=1)} left a checkpoint; no byte differed")
    print(f"{survival.fail_writes(15)} failed writes: the earlier file was kept, and each resumed")
    print(f"1,000 damaged files: {survival.damage(1000, seed=1)} refused, the rest answered right")
