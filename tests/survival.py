"""Ways to hurt a solve or its file. The tests use a few of each, and scripts/survive.py many."""

import resource
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from helpers import command, leftovers, process, run
from twins import layer_states

import binarybandit_cli as bb

SOLVE = "solve --T 700 --prior-c 2 3 --checkpoint-every 0 --force --out design.h5"
CHECKPOINT = "design.h5.bb-checkpoint"
SIGNALS = signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP


def content_after(arguments):
    run(arguments)
    return Path("design.h5").read_bytes()


def wait_for(name, child):
    while not Path(name).exists() and child.poll() is None:
        time.sleep(0.002)


def heed_signals():
    """The tests themselves may run under nohup, or in the background."""
    for kind in set(SIGNALS) - {signal.SIGKILL}:
        signal.signal(kind, signal.SIG_DFL)


def kill_and_resume(kills, seed):
    """Returns how many kills left a checkpoint to resume from."""
    random, resumable = np.random.default_rng(seed), 0
    whole = content_after(SOLVE.replace("every 0", "every inf"))
    began = time.monotonic()
    assert content_after(SOLVE) == whole
    span = time.monotonic() - began
    earlier = content_after("solve --T 9 --force --out design.h5")
    while kills:
        kind = SIGNALS[kills % len(SIGNALS)]
        with subprocess.Popen(
            command(SOLVE),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            preexec_fn=heed_signals,
        ) as child:
            with suppress(subprocess.TimeoutExpired):
                child.wait(random.uniform(0.15, 0.6) * span)
            if kills % 3:  # the others may come before the first checkpoint
                wait_for(CHECKPOINT, child)
            child.send_signal(kind)
            assert child.wait(60) in (0, -kind)
            assert child.stderr.read() == b""
        kills -= child.returncode != 0
        resumable += Path(CHECKPOINT).exists()
        assert Path("design.h5").read_bytes() in (whole, earlier)
        if child.returncode == 0:
            assert (Path("design.h5").read_bytes(), leftovers()) == (whole, ["design.h5"])
            Path("design.h5").write_bytes(earlier)
    assert (content_after(SOLVE), leftovers()) == (whole, ["design.h5"])
    return resumable


def fail_writes(count):
    """Cap the size of files, so that writes fail in the design and in checkpoints."""
    failures = 0
    for every, largest in ("inf", 1), ("0", 60):
        arguments = f"solve --T 300 --checkpoint-every {every} --force --out design.h5"
        whole = content_after(arguments)
        for size in np.geomspace(20, largest * len(whole) - 1, count).astype(int):
            earlier = content_after("solve --T 9 --force --out design.h5")
            code, out, err = process(arguments, limits={resource.RLIMIT_FSIZE: size})
            if code or size < len(whole):
                assert (code, out, err.count("\n")) == (1, "", 1), err
                assert "Could not write" in err
                assert Path("design.h5").read_bytes() == earlier
                failures += 1
            assert (content_after(arguments), leftovers()) == (whole, ["design.h5"])
    return failures


def damage(count, seed):
    """Flip a bit or cut the file short. Returns how often that was refused, not harmless."""
    random, refused = np.random.default_rng(seed), 0
    whole = content_after("solve --T 70 --prior-c 2 3 --after 1000 --force --out design.h5")
    states = np.concatenate([layer_states(t) for t in range(70)])

    def answers():
        with bb.open_design("design.h5") as design:
            return design.problem, design.solution, design.lookup_many(states).tobytes()

    right = answers()
    for turn in range(count):
        hurt, at = bytearray(whole), random.integers(len(whole))
        hurt[at] ^= 1 << random.integers(8)
        Path("design.h5").write_bytes(hurt if turn % 5 else whole[:at])
        try:
            assert answers() == right
            harmless = True
        except bb.BanditError:
            refused, harmless = refused + 1, False
        if turn % 20 < 2:
            code, _, err = process("info design.h5 --verify")
            assert (code, err) == (0, "") if harmless else code in (1, 2) and err.count("\n") == 1
    return refused
