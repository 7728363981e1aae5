"""`python -m benchmarks [NAME ...]` runs the named benchmarks, or all of them. `--list` names them."""

import importlib
import os
import pkgutil
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Unavailable


def main() -> None:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    known = [module.name.removeprefix("bench_") for module in modules if module.name.startswith("bench_")]
    chosen = sys.argv[1:] or known
    if not set(chosen) <= set(known):
        print("Benchmarks:", *known, sep="\n  ")
        sys.exit(0 if chosen == ["--list"] else 2)
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in chosen:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory(prefix="lungrisk-benchmark-") as scratch:
            try:
                importlib.import_module(f"benchmarks.bench_{name}").run(Path(scratch))
            except Unavailable as reason:
                print(f"NOT RUN: {reason}")


if __name__ == "__main__":
    main()
