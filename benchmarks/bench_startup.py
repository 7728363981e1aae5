"""What LungRisk costs before it does anything: `--help`, and Slicer's start."""

import subprocess
import sys
from pathlib import Path

from benchmarks.harness import LUNGRISK, ROOT, measured_in_slicer, median_seconds, print_table, slicer_command


def run(scratch: Path) -> None:
    def process(*command: str) -> object:
        return lambda: subprocess.run(command, check=True, capture_output=True)

    bare, helped = median_seconds(process(sys.executable, "-c", "pass"), process(*LUNGRISK, "--help"), repeats=21)
    print_table(["Bare Python, ms", "lungrisk --help, ms", "Ratio"], [[1000 * bare, 1000 * helped, helped / bare]])

    start = ("--python-code", "pass")
    without, loaded = median_seconds(
        process(*slicer_command(*start, modules=())), process(*slicer_command(*start)), repeats=7
    )
    # Starts differ from each other by more than our share, so the modules' own code is also timed directly.
    own = measured_in_slicer(ROOT / "benchmarks" / "startup_in_slicer.py", ROOT, modules=())
    header = ["Slicer alone, s", "With our modules, s", "Difference", "Loading our modules, s", "Its share"]
    print_table(header, [[without, loaded, f"{loaded / without - 1:+.1%}", own, f"{own / without:.1%}"]])
