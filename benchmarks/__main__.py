"""Measure grayfactor beside its peers, and write the tables and plots.

Each result is added to OUT/results.jsonl as it comes, and the same command continues a stopped run.
"""

import argparse
import sys
import traceback
from contextlib import suppress
from dataclasses import fields
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from time import perf_counter

from benchmarks.checks import CHECKS
from benchmarks.peers.process import PeerError
from benchmarks.records import Protocol, Records, settings_of
from benchmarks.report import write_report
from benchmarks.suite import FAMILIES, Instance, read_manifest
from grayfactor import InputError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add, usual = parser.add_argument, Protocol()
    add("--instances", type=Path, metavar="DIR", help="a folder with a manifest.csv")
    add("--all-files", action="store_true", help="compare on all its files, grouped by format")
    add("--check", nargs="+", choices=[*CHECKS, "all"], default=["peers"], help="default: peers")
    add("--only", nargs="+", metavar="NAME", help=f"instances, patterns or {', '.join(FAMILIES)}")
    add("--out", type=Path, default=Path("build/benchmark"), help="default: %(default)s")
    add("--report-only", action="store_true", help="measure nothing")
    add("--again", action="store_true", help="measure grayfactor anew, and keep the peers' results")
    add("--seconds", type=float, default=usual.seconds, help="each solver's budget (%(default)g)")
    add("--patience", type=float, default=usual.patience, help="to match a peer (%(default)g s)")
    add("--seeds", type=int, default=usual.seeds, help="default: %(default)s")
    add("--full-runs", action="store_true", help="also run our whole budget, for longer plots")
    add("--stop-at-reference", action="store_true", help="in the check of references")
    return parser


def main(command_line: list[str] | None = None) -> int:
    parser = _parser()
    asked = parser.parse_args(command_line)
    protocol = Protocol(**{field.name: getattr(asked, field.name) for field in fields(Protocol)})
    if not (protocol.seconds > 0 and protocol.patience > 0 and protocol.seeds > 0):
        parser.error("--seconds, --patience and --seeds must be above 0")
    try:
        jobs = [] if asked.report_only else _jobs(asked)
        asked.out.mkdir(parents=True, exist_ok=True)
    except (OSError, InputError) as error:
        parser.error(str(error))

    records, unmeasured = Records(asked.out / "results.jsonl"), list(jobs)
    with suppress(KeyboardInterrupt):
        for done, (name, instance) in enumerate(jobs):
            print(f"[{done + 1}/{len(jobs)}] {name}: {instance.name}", end=" ", flush=True)
            if _measure(name, instance, protocol, records, asked.again):
                unmeasured.remove((name, instance))
    print(f"wrote {write_report(records, asked.out)}")
    if unmeasured:
        print("not measured:", ", ".join(f"{name}: {i.name}" for name, i in unmeasured))
    return 1 if unmeasured else 0


def _jobs(asked: argparse.Namespace) -> list[tuple[str, Instance]]:
    files = read_manifest(asked.instances.resolve(), asked.all_files) if asked.instances else []
    names = list(CHECKS) if "all" in asked.check else asked.check
    jobs = [(name, instance) for name in names for instance in CHECKS[name].choose(files)]
    patterns = asked.only or ["*"]
    for pattern in patterns:
        if not any(_matches(instance, pattern) for _, instance in jobs):
            hint = "" if files else "; most instances need --instances"
            raise InputError(f"no instance of these checks matches {pattern!r}{hint}")
    return [job for job in jobs if any(_matches(job[1], pattern) for pattern in patterns)]


def _matches(instance: Instance, pattern: str) -> bool:
    return pattern == instance.family or fnmatchcase(instance.name, pattern)


def _measure(
    name: str, instance: Instance, protocol: Protocol, records: Records, again: bool
) -> bool:
    """One failure does not end a long run. It leaves no record, so the next run tries again."""
    check, start = CHECKS[name], perf_counter()
    measure = partial(check.measure, instance, protocol, records)
    try:
        records.ensure(name, instance.name, settings_of(protocol, *check.settings), measure, again)
    except (InputError, PeerError) as error:
        print(f"failed: {error}")
    except Exception:
        traceback.print_exc()
    else:
        print(f"({perf_counter() - start:.0f} s)")
        return True
    return False


if __name__ == "__main__":
    sys.exit(main())
