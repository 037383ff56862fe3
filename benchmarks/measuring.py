"""The order of a run: prepare, warm up, then time the sides in turn while the others wait."""

import concurrent.futures
import dataclasses
import importlib.util
import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from benchmarks import table, workers
from benchmarks.plan import Row, Sample, Setup, Side
from benchmarks.runner import Figures
from benchmarks.workers import Worker, call_by_name

# Many processes share the device, so none may take most of its memory in advance.
_SHARING = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
_OFF_THE_DEVICE = {"JAX_PLATFORMS": "cpu"}
_OUT_OF_MEMORY = re.compile("out.of.memory|resource.exhausted|alloc|not.initialized", re.IGNORECASE)
_WOKEN_BYTES = 4 << 30
_STARTED = time.perf_counter()


@dataclasses.dataclass
class Entrant:
    """A side with its worker. Its first error ends it, and is kept in place of its figures."""

    side: Side
    sample: Sample
    setup: Setup
    worker: Worker | None = None
    warm_up_seconds: float | None = None
    runs: list[Figures] = dataclasses.field(default_factory=list)
    details: Figures = dataclasses.field(default_factory=dict)
    error: str = ""

    def start(self) -> None:
        caches = tempfile.mkdtemp(dir=self.setup.scratch)
        environment = {"JAX_COMPILATION_CACHE_DIR": caches, "TORCHINDUCTOR_CACHE_DIR": caches}
        # Peers use the product's tokenizing and templates, which import JAX.
        ours = self.side.runner.startswith(("ours.", "starting."))
        self.worker = Worker(environment | (_SHARING if ours else _OFF_THE_DEVICE))
        self._attempt(workers.load, self.side, self.sample, self.setup)
        cap = self.setup.compile_cap if self.side.capped else None
        self.warm_up_seconds = self._attempt(workers.warm_up, limit=cap)
        if not self.error:
            _say(f"{self}: ready")

    def run(self) -> None:
        if not (self.error or self.setup.accelerated or self.setup.tiny):
            _wake_memory()
        if figures := self._attempt(workers.run):
            self.runs.append(figures)
            _say(f"{self}: {figures['seconds']:.3f} s")

    def finish(self) -> Figures:
        self.details = self._attempt(workers.details)
        self.close()
        if self.error:
            return {"label": self.side.label, "error": self.error}
        return table.summary(self.side.label, self.runs, self.warm_up_seconds) | self.details

    def close(self) -> None:
        if self.worker:
            self.worker.close()

    def _attempt(self, function: Callable, *arguments: Any, limit: float | None = None) -> Any:
        if self.error or not self.worker:
            return None
        try:
            return self.worker.call(function, *arguments, limit=limit or self.setup.patience)
        except Exception as error:  # Whatever went wrong, the other rows are still wanted.
            self.error = _described(error, str(self))
            self.close()
            return None

    def __str__(self) -> str:
        return f"{self.sample.name}, {self.side.runner} on {self.side.system.name}"


class Heat:
    """The rows that share a sample. Their sides are timed together, so a peer runs only once."""

    def __init__(self, rows: Sequence[Row], setup: Setup) -> None:
        self.rows = rows
        self.sample = rows[0].sample
        sides = dict.fromkeys(side for row in rows for side in (row.ours, *row.peers))
        self.entrants = [Entrant(side, self.sample, setup) for side in sides]
        self._setup = setup

    def time(self) -> dict[Side, Figures]:
        for number, entrant in itertools.product(range(self._setup.rounds), self.entrants):
            # On an accelerator, more rounds of new processes would outlast all the other rows.
            if not (number and entrant.side.spawns and self._setup.accelerated):
                entrant.run()
        return {entrant.side: entrant.finish() for entrant in self.entrants}

    def lacked_memory(self) -> bool:
        return any(_OUT_OF_MEMORY.search(entrant.error) for entrant in self.entrants)


def measure(rows: Sequence[Row], setup: Setup, record: Callable[[Figures], None]) -> None:
    if not importlib.util.find_spec("ctranslate2"):
        for row in rows:
            if row.name.endswith("/ctranslate2"):
                record({**table.blank(row), "skipped": "CTranslate2 is not installed."})
        rows = [row for row in rows if not row.name.endswith("/ctranslate2")]
    setup, machine, samples = _prepare(rows, setup)
    heats = []
    for sample, facts in samples.items():
        members = [row for row in rows if row.sample == sample]
        if "error" in facts:
            for row in members:
                record(table.blank(row) | facts)
        else:
            heats.append(Heat(members, setup))

    def report(heat: Heat) -> None:
        sides = heat.time()
        for row in heat.rows:
            record(table.result(row, sides, samples[heat.sample], machine))

    for wave in [heats] if setup.accelerated else [[heat] for heat in heats]:
        _run_wave(wave, setup, report)
    if setup.accelerated:
        # With the device to themselves, they may fit.
        again = [Heat(heat.rows, setup) for heat in heats if heat.lacked_memory()]
        _run_wave(again, setup, report)


def _run_wave(heats: Sequence[Heat], setup: Setup, report: Callable[[Heat], None]) -> None:
    """Compiling is work for the host, so beside an accelerator all sides do it at once."""
    entrants = [entrant for heat in heats for entrant in heat.entrants]
    try:
        _each(Entrant.start, entrants, len(entrants) if setup.accelerated else 1)
        for heat in heats:
            report(heat)
    finally:
        for entrant in entrants:
            entrant.close()


def _prepare(rows: Sequence[Row], setup: Setup) -> tuple[Setup, Figures, dict[Sample, Figures]]:
    """Look at the device, and write the models and the samples that the rows need."""
    sides = [side for row in rows for side in (row.ours, *row.peers)]
    samples = list(dict.fromkeys(row.sample for row in rows))
    systems = list(dict.fromkeys(user.system for user in (*sides, *samples)))
    cores = os.cpu_count() or 1
    probe = Worker(_SHARING)
    try:
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            looking = pool.submit(probe.call, call_by_name, "machine.describe")
            built = _on_the_host("systems.write", systems, setup, cores)
            machine = looking.result()
        setup = setup._replace(platform=machine["platform"], dtype=machine["dtype"])
        drawn = _on_the_host("samples.write", samples, setup, cores)
        machine["matmul_flops"] = probe.call(call_by_name, "machine.matmul_flops", setup)
    finally:
        probe.close()
    _say(f"prepared for {machine['device']}")
    facts = {s: built[s.system] if "error" in built[s.system] else drawn[s] for s in samples}
    return setup, machine, facts


def _on_the_host(function: str, items: Sequence[Any], setup: Setup, cores: int) -> dict:
    """Each item's result or error, from as many workers as there are cores."""

    def work(share: Sequence[Any]) -> None:
        worker = Worker(_OFF_THE_DEVICE)
        try:
            for item in share:
                try:
                    results[item] = worker.call(call_by_name, function, item, setup)
                except Exception as error:
                    results[item] = {"error": _described(error, item.name)}
        finally:
            worker.close()

    results: dict[Any, Figures] = {}
    _each(work, [items[first::cores] for first in range(min(cores, len(items)))], cores)
    return results


def _wake_memory() -> None:
    """A virtual machine's host takes back memory that lies free while a side waits for its turn.

    Getting it again costs a round seconds that a run without pauses never pays.
    """
    # Not in this process, whose peak memory every later worker would inherit.
    touch = f"import numpy; numpy.ones({_WOKEN_BYTES}, 'uint8')"
    subprocess.run([sys.executable, "-c", touch], check=False)


def _each(function: Callable, items: Iterable, at_once: int) -> None:
    pool = concurrent.futures.ThreadPoolExecutor(max(1, at_once))
    try:
        list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _described(error: Exception, subject: str) -> str:
    _say(f"{subject} failed:\n{''.join(traceback.format_exception(error.__cause__ or error))}")
    return f"{type(error).__name__}: {error}"[:1000]


def _say(message: str) -> None:
    print(f"[{time.perf_counter() - _STARTED:4.0f} s] {message}", file=sys.stderr, flush=True)
