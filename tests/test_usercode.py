"""Rules that differ have different sources, and one rule has the same in every process."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

RULES = """
import functools, hashlib, threading
import numpy as np
from binarybandit_cli.runtime.usercode import given_function

def plain(sC, p=0.5):
    return 0 * sC + p

@functools.cache
def decorated(sC):
    return sC

def closure(p):
    lock, names = threading.Lock(), {"a", "b", "c"}
    def rule(sC):
        return lock and names and p
    return rule

def wrapped(p):
    return functools.wraps(plain)(lambda sC: plain(sC, p))

class Rule:
    def __init__(self, p):
        self.p = p
    def __call__(self, sC):
        return self.p
    def other(self, sC):
        return 1 - self.p

def typed(text):
    exec(text, names := {})
    return names["f"]

big = np.zeros(5000)
values = 0.25, 0.5, big, np.where(np.arange(5000) == 2500, 1, big), np.sin, np.cos, np.float64(3)
makers = closure, wrapped, Rule, lambda p: Rule(p).other, lambda p: functools.partial(plain, p=p)
rules = [make(p) for make in makers for p in values]
rules += [lambda sC: 0.25, lambda sC: 0.5, *(lambda sC, p=p: p for p in values)]
for p in 1, 2:
    rules += [typed(f"def f(sC): return {p}"), typed(f"p = {p}\\ndef f(sC): return p")]
    rules += [typed(f"class F:\\n def __call__(self, sC): return {p}\\nf = F()")]
for rule in plain, decorated, *rules:
    print(hashlib.sha256(given_function(rule).source).hexdigest())
"""


def test_sources():
    Path("rules.py").write_text(RULES)
    first, second = (
        subprocess.check_output(
            [sys.executable, "rules.py"], env=os.environ | {"PYTHONHASHSEED": seed}, text=True
        ).split()
        for seed in "12"
    )
    assert first == second
    assert first[:2] == [hashlib.sha256(RULES.encode()).hexdigest()] * 2
    assert len(set(first[1:])) == len(first[1:]) == 51
