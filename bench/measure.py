"""Times the engines on one model, each in its own process, in alternating rounds."""

import json
import signal
import statistics
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

Facts = dict[str, Any]


class Worker:
    """A process that answers in lines of JSON. It is stopped between its turns, since idle thread
    pools spin."""

    def __init__(self, module: str, engine: str, model: Path, setting: int | str) -> None:
        command = [sys.executable, "-m", module, engine, str(model), str(setting)]
        pipe = subprocess.PIPE
        self.name = f"{engine} on {model}"
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)

    def answer(self) -> Any:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"{self.name} ended with status {self.process.wait()}")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(line)

    def ask(self, amount: float) -> None:
        self.process.send_signal(signal.SIGCONT)
        print(amount, file=self.process.stdin, flush=True)

    def turn(self, seconds: float) -> Any:
        self.ask(seconds)
        return self.answer()

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def read_through(folder: Path) -> None:
    """Brings the model's files into the page cache, so that no engine pays for the disk."""
    for path in filter(Path.is_file, folder.iterdir()):
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass


def compare(
    folder: Path, engines: list[str], threads: int, rounds: int, seconds: float
) -> dict[str, Facts]:
    """The facts of each engine. Its "ms" is the median over the rounds of each round's median."""
    read_through(folder)
    facts: dict[str, Facts] = {}
    timed: dict[str, Worker] = {}
    with ExitStack() as workers:
        for engine in engines:
            worker = workers.enter_context(closing(Worker("bench.worker", engine, folder, threads)))
            try:
                facts[engine] = worker.answer()
            except RuntimeError as crash:
                facts[engine] = {"refused": str(crash)}
            if "refused" not in facts[engine]:
                timed[engine] = worker

        for index in range(rounds):
            for engine in reversed(timed) if index % 2 else timed:
                median = statistics.median(timed[engine].turn(seconds))
                facts[engine].setdefault("rounds_ms", []).append(median)
    for engine in timed:
        facts[engine]["ms"] = statistics.median(facts[engine]["rounds_ms"])
    return facts


def command_peak_mb(karat: Path, folder: Path, threads: int) -> float | None:
    """The peak resident memory of the whole process of `karat bench`, or None if that fails."""
    command = [str(karat), "bench", str(folder / "model.onnx"), "--runs=1", f"--threads={threads}"]
    for path in sorted(folder.glob("test_data_set_0/input_*.pb"), key=lambda p: (len(p.name), p)):
        command += ["-i", str(path)]
    done = subprocess.run([*command, "--json"], stdout=subprocess.PIPE, check=False)
    return None if done.returncode else float(json.loads(done.stdout)["peak_memory_mb"])


def fma_peak_gflops(program: Path, threads: int) -> float:
    return float(subprocess.check_output([program, str(threads)]))
