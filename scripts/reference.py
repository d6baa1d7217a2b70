#!/usr/bin/env python
"""Print docs/reference.md."""

from click.testing import CliRunner

from binarybandit_cli.cli import COMMANDS
from binarybandit_cli.cli.main import bb

print("# Command reference\n\nEach command's `--help`. `make reference` writes this page.")
for command in COMMANDS:
    text = CliRunner().invoke(bb, [command, "--help"], prog_name="bb", terminal_width=78).output
    print(f"\n## {command}\n\n```text\n{text}```")
