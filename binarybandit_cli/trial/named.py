"""Follow a named design or a user's rule, with the simulator's own scoring."""

import hashlib
import inspect
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..designs.sources import Source, gather_sources
from ..simulation.players import rule_of
from ..simulation.rounds import next_chance
from ..simulation.runs import new_batch
from ..simulation.scores import Noise
from ..store.header import fingerprint
from ..vector import Floats, Ints
from ..workers import thread_count
from .protocol import Protocol


def _chances(source: Source, states: Ints, allocated: Ints) -> Floats:
    problem = source.problem
    if not source.named:
        return source.call(list(states.T.copy()))
    rule, pulls = rule_of(source.named, problem.horizon, list(problem.priors), sampling=False)
    batch = new_batch(list(problem.priors), 1, pulls)
    noise = Noise(np.empty((0, 0)), np.empty((0, 0)), np.empty(0, np.int64))
    given = source.stored.chances(states, allocated) if source.stored else np.zeros(len(states))
    chances, lane = np.empty(len(states)), slice(None, None, batch.lanes)
    for at, state in enumerate(states):
        batch.s[lane], batch.f[lane], batch.n[lane] = state[::2], state[1::2], allocated[at]
        batch.scores[lane] = given[at], 1 - given[at]
        chances[at] = next_chance(rule, batch, noise, problem.horizon)
    return chances


def named_protocol(
    design: Any, horizon: int | None, priors: tuple[Any, Any], threads: int | None, stack: ExitStack
) -> Protocol:
    (source,) = gather_sources([design], [] if horizon is None else [horizon], priors, stack)
    ready = stack.enter_context(source.solved(thread_count(threads)))
    digest = hashlib.sha256(fingerprint(source.problem, 64).encode())
    if source.named:
        digest.update(
            repr((source.named.name, *map(float, source.named.settings.values()))).encode()
        )
    elif source.function:
        digest.update(source.label.rpartition(":")[2].encode())
        with suppress(OSError, TypeError):
            digest.update(Path(inspect.getfile(source.function)).read_bytes())
    return Protocol(ready, source.problem, digest.hexdigest(), partial(_chances, ready))
