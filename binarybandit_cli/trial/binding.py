"""What ties a journal to one trial: its design, its key and its log's coding."""

import hmac
import os
from shlex import join, quote
from typing import Any

from ..checks import listed
from ..design import Design
from ..errors import InputError
from ..schedule import Stopping
from ..text.tables import name_key
from .form import LogFormat, Outcome


def binding_of(design: Design, form: LogFormat, key: bytes) -> list[tuple[str, str]]:
    salt = os.urandom(16).hex()
    return [*_terms(design, form).items(), ("salt", salt), ("key check", _key_check(key, salt))]


def arms_in(bound: dict[str, str]) -> int:
    return int(bound.get("arms", 2))


def require_same(bound: dict[str, str], design: Design, form: LogFormat, key: bytes | None) -> None:
    if (arms := arms_in(bound)) != len(form.arms):
        raise InputError(
            f"Its trial has {arms} arms, and this run has {len(form.arms)}. "
            "Use the trial's own, or name another journal."
        )
    for name, given in _terms(design, form).items():
        if given != bound[name]:
            raise InputError(
                f"Its trial has the {name} {bound[name]}, and this run has {given}. "
                "Use the trial's own, or name another journal."
            )
    if key and _key_check(key, bound["salt"]) != bound["key check"]:
        raise InputError("Its trial has another key. Use the trial's own, or name another journal.")


def _key_check(key: bytes, salt: str) -> str:
    return hmac.digest(salt.encode(), key, "sha256").hex()


def _terms(design: Design, form: LogFormat) -> dict[str, str]:
    """Codes for missing outcomes are free, since nobody can foresee them all."""
    many = len(form.arms) > 2
    coding = {
        "arm_labels": [join(form.arms) if many else " ".join(form.arms)],
        "outcome_column": [quote(name_key(form.outcome_column))],
        "success": sorted(map(quote, form.codes[Outcome.SUCCESS])),
        "failure": sorted(map(quote, form.codes[Outcome.FAILURE])),
    }
    usual = vars(Stopping())
    test = {name: x for name, x in vars(design.stopping).items() if x != usual[name]}
    if design.stopping.spending:  # which settles the boundaries
        test.pop("efficacy", None)
    return ({"arms": str(len(form.arms))} if many else {}) | {
        "design fingerprint": design.fingerprint,
        "schedule": _as_flags(vars(design.schedule)),
        "test and looks": _as_flags(test) or "(the defaults)",
        "coding": _as_flags(coding),
    }


def _as_flags(settings: dict[str, Any]) -> str:
    return " ".join(
        f"--{name.replace('_', '-')}" + f" {x}" * (x is not True)
        for name, values in settings.items()
        for x in listed(values)
    )
