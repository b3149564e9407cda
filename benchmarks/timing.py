"""Timed calls in fresh processes, and the rows of the table that compare them.

Only the standard library is imported here, since a peer may run under another Python.
"""

import os
import pickle
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

ROOT = Path(__file__).parent.parent
POOLS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"]
ONE_THREAD = dict.fromkeys([*POOLS, "NUMBA_NUM_THREADS", "NPROC", "PJRT_NPROC"], "1") | {
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false --xla_cpu_parallel_codegen_split_count=1"
}
SETTINGS = {"DDE_BACKEND": "pytorch", "JAX_PLATFORMS": "cpu", "JAX_ENABLE_X64": "1"}
SETTINGS |= {"TQDM_MININTERVAL": "1e9"}  # progress bars would garble the log
LOADS: list[float] = []  # CPU time over wall time, for each call on one thread


class Stopwatch:
    """Adds up the wall time and the CPU time, of all threads, between `start` and `stop`."""

    seconds = cpu = 0.0

    def start(self) -> None:
        self.began = perf_counter(), process_time()

    def stop(self) -> None:
        self.seconds += perf_counter() - self.began[0]
        self.cpu += process_time() - self.began[1]

    def reading(self) -> dict:
        return {"seconds": self.seconds, "cpu": self.cpu}


def timed(function, *args, **kwargs) -> tuple:
    """Return a call's result, and its times."""
    watch = Stopwatch()
    watch.start()
    result = function(*args, **kwargs)
    watch.stop()
    return result, watch.reading()


def fresh(name: str, *args, one_thread: bool = True, python: str | Path = sys.executable) -> dict:
    """Call "module.function" of this package in a new process, where every cache is cold."""
    settings = {key: value for key, value in os.environ.items() if key not in ONE_THREAD}
    settings |= SETTINGS | (ONE_THREAD if one_thread else {})
    with TemporaryDirectory() as folder:
        path = Path(folder, "call")
        path.write_bytes(pickle.dumps((name, args)))
        command = [python, "-m", "benchmarks.timing", path]
        subprocess.run(command, cwd=ROOT, env=settings, stdout=subprocess.DEVNULL, check=True)
        run = pickle.loads(path.read_bytes())
    if one_thread and run["seconds"] > 0.1:  # the CPU clock is too coarse for less
        LOADS.append(run["cpu"] / run["seconds"])
    facts = ", ".join(f"{key} {value:.3g}" for key, value in run.items() if type(value) is float)
    shown = tuple(arg for arg in args if len(repr(arg)) < 80)
    print(f"{name}{shown}: {facts}", file=sys.stderr, flush=True)
    return run


def in_turns(calls: dict, seeds) -> dict:
    """Run each side's (name, *args) with each seed, in turns so that a slow spell hits them all."""
    runs = {side: [] for side in calls}
    for seed in seeds:
        for side, call in calls.items():
            runs[side].append(fresh(*call, seed))
    return runs


def _answer(path: Path) -> None:
    """Make the call that a file holds, and leave the result in its place."""
    name, args = pickle.loads(path.read_bytes())
    module, function = name.split(".")
    result = getattr(import_module(f"benchmarks.{module}"), function)(*args)
    path.write_bytes(pickle.dumps(result))


def middle(runs: list[dict], key: str = "seconds") -> float:
    return median(run[key] for run in runs)


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def row(job: str, ours: str, peer="", ratio="", target="", met=None, note="") -> dict:
    result = "" if met is None else "met" if met else "missed"
    cells = {"Job": job, "Ours": ours, "Peer": peer, "Ratio": ratio, "Target": target}
    return cells | {"Result": result, "Note": note}


def versus(job: str, ours: float, peer: str, theirs: float, target=None, valid=True, note=""):
    """Compare two times. A comparison that is not `valid` misses its target at any speed."""
    ratio = theirs / ours
    factor = f"{float(f'{max(ratio, 1 / ratio):.3g}'):,g}x {'faster' if ratio >= 1 else 'slower'}"
    goal = "" if target is None else f"{target:g}x" if target >= 1 else f"{target:.0%} of its rate"
    met = None if target is None else bool(valid and ratio >= target)
    return row(job, duration(ours), f"{peer}: {duration(theirs)}", factor, goal, met, note)


if __name__ == "__main__":
    _answer(Path(sys.argv[1]))
