"""A journal's SQLite file. docs/trial.md gives its format."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ..errors import BanditError, BusyError, DamagedFileError, InputError
from ..runtime.files import PathLike, require_free

APPLICATION = int.from_bytes(b"bbJL")
CHANCES = {1: "prob_c", 2: "prob"}  # the column that differs between the formats
PATIENCE = 120  # seconds to wait for other runs

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {{format}};
CREATE TABLE trial (name TEXT NOT NULL, value TEXT NOT NULL);
CREATE TABLE allocations (
    number INTEGER PRIMARY KEY, time TEXT NOT NULL, subject TEXT NOT NULL UNIQUE,
    arm TEXT NOT NULL, {{chance}} REAL, draw REAL);
CREATE TABLE outcomes (
    allocated INTEGER NOT NULL, time TEXT NOT NULL,
    number INTEGER NOT NULL REFERENCES allocations, outcome TEXT NOT NULL);
CREATE TABLE checksum (sha256 TEXT NOT NULL);
INSERT INTO checksum VALUES ('')"""


class Entry(NamedTuple):
    number: int  # from 1
    time: str
    subject: str
    arm: str
    prob: float | None  # of C; with more arms, of the arm given
    draw: float | None  # both are None for a subject who was allocated before the journal began


class News(NamedTuple):
    allocated: int  # the subjects so far
    time: str
    number: int  # whose outcome it is
    outcome: str


class Tables(NamedTuple):
    """Rows are only ever added."""

    trial: list[tuple[str, str]]
    allocations: list[Entry]
    outcomes: list[News]

    @property
    def checksum(self) -> str:
        """SQLite checks its own structure, but not the values."""
        return hashlib.sha256(json.dumps(self, default=repr).encode()).hexdigest()


def format_for(arms: int) -> int:
    return 1 if arms == 2 else 2


def read_journal(path: PathLike) -> Tables:
    if not os.path.isfile(path):
        raise InputError(f"Cannot read the journal {path}: there is no such file.")
    with _connected(path, "ro") as db:
        db.execute("BEGIN")
        return _read(db, path)


@contextmanager
def appending(path: PathLike, arms: int) -> Iterator[Tables]:
    """The tables, for this run alone. If the block ends well, the rows it added are on the disk."""
    require_free(path, force=True)
    with _connected(path, "rwc") as db:
        db.execute("PRAGMA synchronous = EXTRA")  # FULL, and the folder too
        db.execute("BEGIN IMMEDIATE")
        if os.path.getsize(path):
            tables = _read(db, path)
        else:
            tables, version = Tables([], [], []), format_for(arms)
            for statement in _SCHEMA.format(format=version, chance=CHANCES[version]).split(";"):
                db.execute(statement)
        sizes = {name: len(rows) for name, rows in tables._asdict().items()}
        yield tables
        new = [(name, row) for name, size in sizes.items() for row in getattr(tables, name)[size:]]
        for name, row in new:
            db.execute(f"INSERT INTO {name} VALUES ({', '.join('?' * len(row))})", row)
        if new:
            db.execute("UPDATE checksum SET sha256 = ?", [tables.checksum])
            db.execute("COMMIT")


def _read(db: sqlite3.Connection, path: PathLike) -> Tables:
    if db.execute("PRAGMA application_id").fetchone() != (APPLICATION,):
        raise _no_journal(path)
    if (version := db.execute("PRAGMA user_version").fetchone()[0]) not in CHANCES:
        raise InputError(f"{path} is a journal of format {version}, which needs a newer bb.")
    if db.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
        raise _damaged(path, "it fails SQLite's check")
    trial, allocations, outcomes, checksum = (
        db.execute(f"SELECT * FROM {name} ORDER BY rowid").fetchall()
        for name in (*Tables._fields, "checksum")
    )
    if checksum != [(Tables(trial, allocations, outcomes).checksum,)]:
        raise _damaged(path, "its checksum does not match")
    return Tables(trial, list(map(Entry._make, allocations)), list(map(News._make, outcomes)))


@contextmanager
def _connected(path: PathLike, mode: str) -> Iterator[sqlite3.Connection]:
    """Closing undoes whatever was not committed."""
    uri = f"{Path(path).absolute().as_uri()}?mode={mode}"
    try:
        with closing(sqlite3.connect(uri, PATIENCE, isolation_level=None, uri=True)) as db:
            yield db
    except (sqlite3.Error, UnicodeDecodeError) as error:  # a message may quote the damage
        raise _explained(path, error) from error


def _explained(path: PathLike, error: Exception) -> BanditError:
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
    if code == sqlite3.SQLITE_READONLY_ROLLBACK:
        return BanditError(
            f"The last allocation in {path} was interrupted. Run that bb allocate again first."
        )
    match code & 0xFF:
        case sqlite3.SQLITE_NOTADB:
            return _no_journal(path)
        case sqlite3.SQLITE_BUSY:
            return BusyError(f"Another run has held {path} for {PATIENCE} seconds. Try again.")
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_ERROR:
            return _damaged(path, "SQLite cannot read it")
        case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY:
            return InputError(f"Cannot use the journal {path}: {error}. Check it and its folder.")
    return BanditError(f"Could not use the journal {path}: {error}.")


def _no_journal(path: PathLike) -> InputError:
    return InputError(f"{path} is not a journal from bb allocate. It was left as it is.")


def _damaged(path: PathLike, sign: str) -> DamagedFileError:
    return DamagedFileError(
        f"The journal {path} is damaged: {sign}. It was left as it is. Restore it from a backup."
    )
