"""Metrics as text for a terminal."""

from .metrics import Metrics

HEADLINES = (
    "accuracy",
    "macro_f1",
    "known_f1",
    "novel_f1",
    "auroc",
    "fpr95",
    "false_alarms",
    "batch_macro_f1",
)


def format_report(metrics: Metrics) -> str:
    """The table of relations, weakest last, and then the headline figures, all in percent."""
    lines = []
    if table := metrics.get("per_relation"):
        lines.append("precision  recall      F1    rows  relation")
        for name, s in sorted(table.items(), key=lambda item: -item[1]["f1"]):
            shares = f"{100 * s['precision']:9.1f}{100 * s['recall']:8.1f}{100 * s['f1']:8.1f}"
            lines.append(f"{shares}{s['rows']:8}  {name if name.isprintable() else ascii(name)}")
        lines.append("")
    if novel := metrics.get("novel_relations"):
        lines += [f"Counted as novel: {', '.join(map(repr, novel))}", ""]
    if configs := metrics.get("configs"):
        lines += [f"{c}: accuracy {_percent(m['accuracy'])}" for c, m in configs.items()]
        lines += ["", "Mean of the configs:"]
    lines += [f"{name:<14}{_percent(metrics[name]):>7}" for name in HEADLINES if name in metrics]
    return "\n".join(lines)


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{100 * share:.2f}"
