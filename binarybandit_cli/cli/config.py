"""--config FILE: a command's defaults from its table in a TOML file."""

from pathlib import Path
from typing import Any

import click

from ..errors import InputError
from . import COMMANDS
from .ranges import Horizons

_KINDS: list[tuple[type, tuple[type, ...], str]] = [
    (click.types.BoolParamType, (bool,), "true or false"),
    (Horizons, (int, str), 'a whole number, or a range such as "100:1000:100"'),
    (click.types.IntParamType, (int,), "a whole number"),
    (click.types.FloatParamType, (int, float), "a number"),
    (click.ParamType, (str,), "text in quotes"),
]


def _read(path: str) -> dict[str, Any]:
    import tomllib

    try:
        tables = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    for name, table in tables.items():
        if name not in COMMANDS or not isinstance(table, dict):
            choices = ", ".join(f"[{command}]" for command in COMMANDS)
            raise InputError(f"{path}: '{name}' is not a command's table. Use {choices}.")
    return tables


def _checked(option: click.Option, value: Any, where: str) -> Any:
    """The value for one use of an option. Click itself would take 2.9 for 2."""
    types, wanted = next(kind[1:] for kind in _KINDS if isinstance(option.type, kind[0]))
    parts = value if option.nargs > 1 and isinstance(value, list) else [value]
    if len(parts) != option.nargs or any(type(part) not in types for part in parts):
        if option.nargs > 1:
            wanted = f"a list of {option.nargs} values, each {wanted}"
        raise InputError(f"{where} must be {wanted}, not {value!r}.")
    return value


def _beside(path: str, value: Any) -> Any:
    """A FILE.py:NAME, with its file taken from the config's folder if it is there."""
    if isinstance(value, str) and ".py:" in value:
        file, _, name = value.rpartition(":")
        if (near := Path(path).parent / file).is_file():
            return f"{near}:{name}"
    return value


def apply_config(ctx: click.Context, param: click.Parameter, path: str) -> None:
    options = {
        flag.removeprefix("--"): option
        for option in ctx.command.params
        if isinstance(option, click.Option) and option is not param
        for flag in option.opts
        if flag.startswith("--")
    }
    defaults: dict[str, Any] = {}
    if (name := str(ctx.command.name)) not in (tables := _read(path)):
        found = ", ".join(f"[{other}]" for other in tables) or "none"
        raise InputError(f"{path} has no [{name}] table. It has {found}.")
    for key, value in tables[name].items():
        where = f"{path}: '{key}' in [{name}]"
        if key not in options:
            raise InputError(f"{where} is not a setting. Choose from {', '.join(options)}.")
        option = options[key]
        if option.name in defaults:
            raise InputError(f"{where} repeats a setting under another name.")
        repeats = option.multiple and isinstance(value, list)
        if repeats and option.nargs > 1:
            repeats = all(isinstance(item, list) for item in value)
        uses = [_beside(path, _checked(option, x, where)) for x in (value if repeats else [value])]
        defaults[str(option.name)] = uses if option.multiple else uses[0]
    ctx.default_map = defaults
