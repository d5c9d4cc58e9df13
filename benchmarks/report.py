"""The Markdown page of whatever has been measured."""

from pathlib import Path

from benchmarks.checks import CHECKS
from benchmarks.records import Record, Records


def write_report(records: Records, folder: Path) -> Path:
    blocks = ["# Benchmark results"]
    for name, check in CHECKS.items():
        if measured := records.of(name):
            blocks += [f"## {check.title}", *check.report(measured, folder)]
            blocks += sorted({_provenance(name, record) for record in measured})
    page = folder / "results.md"
    page.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return page


def _provenance(check: str, record: Record) -> str:
    options = [f"--check {check}"]
    for name, value in record["settings"].items():
        if value is not False:
            options.append(f"--{name.replace('_', '-')}" + ("" if value is True else f" {value:g}"))
    line = f"Measured with `{' '.join(options)}` on {record['machine']}."
    if (peers_machine := record.get("mark", record)["machine"]) != record["machine"]:
        line += f" The peers ran on {peers_machine}."
    return line
