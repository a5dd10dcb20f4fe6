"""The text summary of a run on Spark."""

from donorpool.engine.spark.job import SparkRun
from donorpool.errors import counted, printable
from donorpool.hotdeck.pools import DonorSource
from donorpool.report.text.wording import aligned, classes_line


def spark_summary(run: SparkRun) -> str:
    """For each pattern of gaps, how many were filled, with which classes, and from which kinds of pool."""
    lines = [f"{counted(run.encoded.size, 'record')} in scope, on Spark; seed {run.plan.job.seed}"]
    for pattern in run.patterns:
        counts = pattern.source_counts
        gaps = int(counts.sum())
        filled = gaps - counts[DonorSource.NO_DONOR]
        sources = ", ".join(f"{source.text} {counts[source]:,}" for source in DonorSource if counts[source])
        rows = [["Classes", classes_line(pattern.definition)], ["Drawn from", sources or "-"]]
        lines += ["", f"{printable(', '.join(pattern.columns))}: {counted(gaps, 'gap')}, {filled:,} filled"]
        lines += aligned(rows, left=(0, 1))
        for group in pattern.extrapolated:
            lines.append(f"  Note: Extrapolated to the records with {group.description}.")
    return "\n".join(lines)
