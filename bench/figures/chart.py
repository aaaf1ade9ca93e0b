"""The README's chart: whole models on one thread, with a bar for each CPU."""

import io

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .kept import Cpu
from .markdown import flagged
from .model_tables import PEERS, comparisons, pairings

# It has a contrast of over 4 with both white and GitHub's dark background.
INK = "#777777"
# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"]
STYLE = {
    **dict.fromkeys(
        ["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], INK
    ),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "lanewise",  # Or its ids would be random.
}


def models_chart(cpus: list[Cpu]) -> str:
    cpus = [cpu for cpu in cpus if comparisons(cpu)]
    rows = pairings(cpus)
    step = len(cpus) + 0.7
    with matplotlib.style.context(["default", STYLE]):
        legend_height = 0.25 * ((len(cpus) + 2) // 3)
        height = 0.9 + legend_height + 0.17 * step * len(rows)
        figure = Figure(figsize=(9, height))
        # Fixed margins, so that no font's measurements move anything.
        figure.subplots_adjust(0.36, 0.6 / height, 0.97, 1 - (0.15 + legend_height) / height)
        axes = figure.subplots()
        keys = []
        for number, cpu in enumerate(cpus):
            colour = COLOURS[number % len(COLOURS)]
            keys.append(Patch(color=colour, label=cpu.name))
            for each in comparisons(cpu):
                if each.threads == 1:
                    place = rows.index((each.model, each.peer)) * step + number
                    bar = axes.barh(
                        place, each.ratio, 0.9, color=colour, alpha=0.4 if each.is_untrusted else 1
                    )
                    label = flagged(f"{each.ratio:.2f}x", [each.is_untrusted])
                    axes.bar_label(bar, [label], padding=3, fontsize=9)
        usual = PEERS["ONNX Runtime"]
        labels = [model if peer == usual else f"{model}, against {peer}" for model, peer in rows]
        axes.set_yticks([i * step + (len(cpus) - 1) / 2 for i in range(len(rows))], labels)
        axes.tick_params(axis="y", length=0)
        axes.invert_yaxis()
        axes.margins(x=0.12, y=0.02)
        axes.axvline(1, color=INK, linewidth=1, linestyle="--")
        axes.set_xlabel(f"Speed over {usual}'s CPU provider, in f32 on one thread")
        figure.legend(handles=keys, loc="upper center", ncols=3, frameon=False)
        svg = io.StringIO()
        unstamped = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(svg, format="svg", transparent=True, metadata=unstamped)
    return "".join(line.rstrip() + "\n" for line in svg.getvalue().splitlines())
