"""bb among other processes, signals, and settings that were meant for other programs."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import BB, command, leftovers, record, records, run
from survival import wait_for

KERNELS = """
from binarybandit_cli.runtime.jit import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def outer(x):
    return double(x) + 1

print(outer(20), outer(0.25), len(outer.stats.cache_hits))
"""
COMPILED, LOADED = "41 1.5 0\n", "41 1.5 2\n"


def python(code, *arguments, **env):
    result = subprocess.run(
        [sys.executable, "-c", code, *arguments],
        env=os.environ | env,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def shell(line):
    result = subprocess.run(["sh", "-c", f'"$0" {line}', BB], capture_output=True, text=True)
    assert "Traceback" not in result.stderr
    return result.returncode, result.stdout


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path / "binarybandit"


def test_damaged_kernels_are_compiled_again(cache):
    assert python(KERNELS) == COMPILED
    files = sorted(cache.glob("*/*"))
    a, b, c, d = (file.read_bytes() for file in files)
    hurt = b"", b[: len(b) // 2], c[:1000] + bytes(1000) + c[2000:], c
    for file, content in zip(files, hurt, strict=True):
        file.write_bytes(content)
    assert (python(KERNELS), python(KERNELS)) == (COMPILED, LOADED)
    assert sorted(cache.glob("*/*")) == files


def test_each_cpu_and_setting_has_its_own_kernels(cache):
    for settings in {}, {"NUMBA_CPU_NAME": "generic"}, {"NUMBA_BOUNDSCHECK": "1"}:
        assert python(KERNELS, **settings) == COMPILED
    assert python(KERNELS) == LOADED


def test_a_suspended_compiler_holds_up_nobody(cache):
    stop = (
        "import os, signal\nfrom numba.core import event\n"
        "class Stop(event.Listener):\n"
        "    on_start = on_end = lambda *_: os.kill(os.getpid(), signal.SIGSTOP)\n"
        "event.register('numba:compile', Stop())"
    )
    with subprocess.Popen([sys.executable, "-c", stop + KERNELS]) as suspended:
        try:
            assert os.WIFSTOPPED(os.waitpid(suspended.pid, os.WUNTRACED)[1])
            assert python(KERNELS) == COMPILED
        finally:
            suspended.kill()


def test_closures_from_different_processes_get_different_symbols(cache):
    """Or the linker could take one for the other, in a process that loads both."""
    code = """
import sys, numba
from binarybandit_cli.runtime.jit import kernel

def adding(n):
    return numba.njit(lambda x: x + n)

add = adding(int(sys.argv[1]))

@kernel
def outer(x):
    return add(x)

print(outer(0), add.overloads[add.signatures[0]].fndesc.mangled_name)
"""
    one, two = (python(code, n, NUMBA_CACHE_DIR=str(cache / n)).split() for n in "12")
    assert (one[0], two[0]) == ("1", "2")
    assert one[1] != two[1]


@pytest.mark.parametrize(
    "change",
    [
        "del numba.core.compiler.CompileResult._rebuild, numba.core.compiler.CompileResult._reduce",
        "sys.modules['binarybandit_cli.runtime.kernel_cache'] = None",  # as if Numba had changed
    ],
)
@pytest.mark.slow
def test_kernels_run_if_numbas_private_interface_changes(cache, change):
    python(KERNELS)
    assert python(f"import numba, sys\n{change}{KERNELS}") == COMPILED


def test_only_versions_long_unused_are_removed(cache):
    for name in "0000aaaa", "0000bbbb", "notes":
        (cache / name).mkdir(parents=True)
    for name in "0000aaaa", "notes":
        os.utime(cache / name, (0, 0))
    python(KERNELS)
    assert [(cache / x).exists() for x in ("0000aaaa", "0000bbbb", "notes")] == [False, True, True]


@pytest.mark.slow
def test_the_evaluator_and_simulator_stay_within_bounds():
    designs = "--T 70 --design thompson --design optimal"
    for arguments in (
        f"evaluate {designs} --null 0.5 --tests --drift 0 --drift 0.1",
        f"simulate {designs} --means 0.3,0.5 --runs 9 --seed 1 --delay 3",
    ):
        checked = records(arguments, env={"NUMBA_BOUNDSCHECK": "1"})
        for row, usual in zip(checked, records(arguments), strict=True):
            assert row["successes_mean"] == pytest.approx(usual["successes_mean"])


def signalled(kind, handler, body="time.sleep(60)"):
    """The status of a run that gets a signal while it has a draft open, and runs a rule's file."""
    Path("rule.py").write_text(
        f"import os, time\ndef wait():\n    open('ready', 'w').close()\n    {body}\n"
        "class Finalised:\n    __del__ = lambda self: wait()\n"
        "Finalised() if os.path.exists('finalise') else wait()\n"
        "while not os.path.exists('go'):\n    time.sleep(0.01)\n"
        "f = lambda sC, *_: 0 * sC\n"
    )
    with subprocess.Popen(
        command("evaluate --T 4 --design rule.py:f --plot p.svg"),
        preexec_fn=lambda: signal.signal(kind, handler),
        stdout=subprocess.DEVNULL,
    ) as child:
        try:
            wait_for("ready", child)
            child.send_signal(kind)
            if handler == signal.SIG_IGN:
                Path("go").touch()
            return child.wait(120)
        finally:
            child.kill()


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_it_clears_up_and_dies_by_the_signal(kind):
    assert signalled(kind, signal.SIG_DFL) == -kind
    assert leftovers() == ["ready", "rule.py"]


def test_a_signal_in_a_finaliser_is_not_lost():
    Path("finalise").touch()
    assert signalled(signal.SIGTERM, signal.SIG_DFL) == -signal.SIGTERM


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGHUP])
def test_an_ignored_signal_stays_ignored(kind):
    assert signalled(kind, signal.SIG_IGN, "pass") == 0
    assert "p.svg" in leftovers()


def test_matplotlibs_settings_change_nothing(design60):
    run("info", design60, "--plot plain.png")
    Path("matplotlibrc").write_bytes(b"text.usetex: True\nsavefig.dpi: 9000\n# caf\xe9\n")
    settings = {
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "MATPLOTLIBRC": os.path.abspath("matplotlibrc"),
    }
    run("info", design60, "--plot p.png", env=settings)
    assert Path("p.png").read_bytes() == Path("plain.png").read_bytes()


def test_numbas_debugging_settings():
    settings = {"NUMBA_DISABLE_JIT": "1", "NUMBA_DUMP_IR": "1", "NUMBA_NUM_THREADS": "0"}
    assert record("solve --T 60", env=settings)["value"] == pytest.approx(38.562343246635564)
    code = "import binarybandit_cli as bb\ntry: bb.solve(9)\nexcept bb.BanditError as x: print(x)"
    assert "Unset NUMBA_DISABLE_JIT" in python(code, NUMBA_DISABLE_JIT="1")


@pytest.mark.parametrize("closing", ["2>&-", "2>&- <&-", "2</dev/null"])
def test_without_stderr(closing):
    code, out = shell(f"solve --T 60 --progress --out d.h5 {closing}")
    assert (code, "38.5623" in out) == (0, True)
    assert shell(f"solve --T 0 {closing}") == (2, "")


@pytest.mark.parametrize("arguments", ["lookup {}", "analyze {}", "analyze {} -"])
def test_without_stdin(design60, arguments):
    assert shell(arguments.format(design60) + " <&-") == (2, "")
