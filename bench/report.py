"""Turns the benchmark's results into Markdown tables and a chart.

`python -m bench.report results.json` writes them again beside a stored result.
"""

import json
import statistics
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from bench.measure import Facts

Results = dict[str, Any]

TITLES = {"karat": "Karat", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
PEERS = ("onnxruntime", "openvino")
HOT_SHARE = 0.02  # of a run's time


def ratio(engines: dict[str, Facts]) -> float | None:
    """The faster peer's time over Karat's."""
    peers = [engines[peer]["ms"] for peer in PEERS if "ms" in engines.get(peer, {})]
    return min(peers) / engines["karat"]["ms"] if peers and "ms" in engines["karat"] else None


def _mean_ratio(models: dict[str, Any]) -> float | None:
    ratios = list(filter(None, map(ratio, models.values())))
    return statistics.geometric_mean(ratios) if ratios else None


def _cell(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _cells(engines: dict[str, Facts], key: str, form: str) -> list[str]:
    """One figure for Karat and each peer."""
    each = (engines.get(engine, {}) for engine in TITLES)
    return ["refuses" if "refused" in facts else _cell(facts.get(key), form) for facts in each]


def table(header: list[str], rows: Iterable[list[str]], align: str = "--:") -> str:
    rule = ["---", *[align] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _threads(run: Results) -> str:
    return f"{run['threads']} thread{'s' * (run['threads'] > 1)}"


def _speed_table(runs: list[Results]) -> str:
    """The times of the first run, and the ratio of each."""
    rows = [
        [name, *_cells(engines, "ms", ".1f")]
        + [_cell(ratio(run["models"][name]), ".2f") for run in runs]
        for name, engines in runs[0]["models"].items()
    ]
    means = [_cell(_mean_ratio(run["models"]), ".2f") for run in runs]
    rows.append(["**Geometric mean**", *[""] * len(TITLES), *means])
    times = [f"{title}, ms" for title in TITLES.values()]
    return table(["Model", *times, *(f"Ratio, {_threads(run)}" for run in runs)], rows)


def _variants_table(run: Results) -> str:
    """For engines in other settings than their first: see engines.py."""
    models = run["models"]
    names = list(dict.fromkeys(engine for engines in models.values() for engine in engines))
    if set(names) <= set(TITLES):
        return ""

    def cell(facts: Facts) -> str:
        return f"{facts['ms']:.1f} ({facts['error']:.0e})" if "ms" in facts else "refuses"

    rows = ([model, *(cell(engines[name]) for name in names)] for model, engines in models.items())
    return table([f"ms (error), {_threads(run)}", *names], rows)


def _costs_table(run: Results) -> str:
    columns = (("peak_mb", ".0f"), ("first_result_ms", ".0f"), ("error", ".1e"))
    rows = (
        [
            name,
            _cell(engines["karat"].get("command_peak_mb"), ".0f"),
            *(" / ".join(_cells(engines, key, form)) for key, form in columns),
        ]
        for name, engines in run["models"].items()
    )
    header = ["Model", "`karat bench`, MB", "Added memory, MB", "Open to result, ms", "Error"]
    return table(header, rows)


def _remarks(run: Results) -> Iterator[str]:
    for name, engines in run["models"].items():
        shares = sorted(engines["karat"].get("reference_shares", {}).items(), key=lambda s: -s[1])
        if hot := [f"{op_type} {share:.0%}" for op_type, share in shares if share >= HOT_SHARE]:
            yield f"- {name} spends this much of its time on reference kernels: {', '.join(hot)}."
        for engine, title in TITLES.items():
            if reason := engines.get(engine, {}).get("refused"):
                yield f"- {title} refuses {name}: `{reason[:160].replace('`', '')}`"


def _setting(results: Results) -> str:
    known = {
        engine: facts
        for engines in results["runs"][0]["models"].values()
        for engine, facts in engines.items()
        if "version" in facts
    }
    parts = [results["cpu"], *(f"{TITLES[e]} {known[e]['version']}" for e in TITLES if e in known)]
    if ours := known.get("karat"):
        parts.append(f"Karat's kernels: {ours['isa']}; OpenBLAS's: {ours['openblas_kernel']}")
    parts += [f"`{name}={value}`" for name, value in results["environment"].items()]
    peaks = (f"{run['fma_peak_gflops']:.0f} GFLOP/s on {_threads(run)}" for run in results["runs"])
    return (
        f"{'. '.join(parts)}. The FMA peak is {' and '.join(peaks)}.\n\n"
        f"Times are on {_threads(results['runs'][0])}, and are medians over {results['rounds']} "
        f"alternating rounds of at least {results['seconds']} s. "
        "A ratio is the faster peer's time over Karat's."
    )


def markdown(results: Results) -> str:
    runs = results["runs"]
    parts = [_setting(results), _speed_table(runs), *map(_variants_table, runs)]
    last = runs[-1]
    parts += [
        f"### Memory, loading and error, {_threads(last)}",
        f"Each cell is {' / '.join(TITLES.values())}. `karat bench` is the peak resident memory "
        "of that whole process; added memory is the peak over that of a Python process with the "
        "engine imported. Error is the largest, as a share of the output's largest magnitude.",
        _costs_table(last),
        "\n".join(_remarks(last)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def draw_chart(results: Results, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    runs = results["runs"]
    names = [*runs[0]["models"], "geometric mean"]
    figure = Figure((7.5, 1.2 + 0.2 * len(names) * len(runs)), layout="constrained")
    axes, thickness = figure.subplots(), 0.8 / len(runs)
    for index, run in enumerate(runs):
        ratios = [*map(ratio, run["models"].values()), _mean_ratio(run["models"])]
        places = [row - 0.4 + (index + 0.5) * thickness for row in range(len(names))]
        bars = axes.barh(places, [r or 0 for r in ratios], thickness, label=_threads(run))
        axes.bar_label(bars, [_cell(r, ".2f") for r in ratios], padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=results["cpu"], xmargin=0.08)
    axes.set_title("Karat's speed, where the faster of ONNX Runtime and OpenVINO is 1", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(runs), frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "karat"}):  # small and repeatable
        figure.savefig(path, metadata={"Date": None})


def write(results: Results, folder: Path) -> None:
    text = markdown(results)
    print(text)
    (folder / "results.md").write_text(text)
    draw_chart(results, folder / "chart.svg")


if __name__ == "__main__":
    write(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[1]).parent)
