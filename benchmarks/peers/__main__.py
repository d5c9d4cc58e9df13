"""A peer's process: `MODULE INSTANCE.pickle`, then a line `SETTING SEED SECONDS` for each run."""

import pickle
import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    module, parcel = import_module(f"benchmarks.peers.{sys.argv[1]}"), Path(sys.argv[2])
    solver = module.Solver(pickle.loads(parcel.read_bytes()), parcel.parent)
    for line in sys.stdin:
        setting, seed, seconds = line.split()
        solver.run(setting, int(seed), float(seconds))
