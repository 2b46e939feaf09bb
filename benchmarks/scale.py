"""Wall time and peak memory of whole `tilescope` commands, from start-up to large jobs.

Run: python benchmarks/scale.py
"""

import os
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
EXAMPLES, LARGE = HERE.parent / "examples", HERE / "workloads" / "large.py"
TILESCOPE = (sys.executable, "-m", "workbench")
QUICK = {
    "`tilescope --help`": (*TILESCOPE, "--help"),
    "`tilescope list`": (*TILESCOPE, "list"),
    "`tilescope layout`": (*TILESCOPE, "layout", "--shape", "2,40,48"),
    "`import torch` alone": (sys.executable, "-c", "import torch"),
    "`tilescope run add_kernels.py`": (*TILESCOPE, "run", EXAMPLES / "add_kernels.py"),
}
LONG = {
    "`tilescope replay`": (*TILESCOPE, "replay"),
    "8192×8192 bfloat16 add": (*TILESCOPE, "run", LARGE, "--", "add"),
    "[1,1,337920,4] height-sharded pad": (*TILESCOPE, "run", LARGE, "--", "pad"),
    "transformer block": (*TILESCOPE, "run", EXAMPLES / "transformer_block.py"),
    "5,000 ops on 64×64": (*TILESCOPE, "run", LARGE, "--", "loop"),
    "1,000 ops on 1024×1024": (*TILESCOPE, "run", LARGE, "--", "overflow"),
}


def measure(command):
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    return time.perf_counter() - start, usage.ru_maxrss / 1024, "FAILED" if status else output


if __name__ == "__main__":
    os.environ["TILESCOPE_TTNN"] = "builtin"
    print("| job | whole command (s) | peak memory (MiB) | |\n|---|--:|--:|---|")
    for name, command in (QUICK | LONG).items():
        seconds, memory, output = min(measure(command) for _ in range(9 if name in QUICK else 1))
        remark = output.replace("\n", "") if "run" in command or output == "FAILED" else ""
        print(f"| {name} | {seconds:.2f} | {memory:.0f} | {remark} |", flush=True)
