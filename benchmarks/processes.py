"""Measuring a whole process."""

import os
import resource
import subprocess
import sys
import time

import psutil


def measured(arguments, folder, cap=None):
    """The seconds that Python takes with these arguments, and the most that it holds of its own."""
    start, peak = time.perf_counter(), 0
    # Arrow's own allocator reserves 1 GB of addresses, which this kind of cap would count.
    environment = os.environ | ({"ARROW_DEFAULT_MEMORY_POOL": "system"} if cap else {})
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment)
    if cap:
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (cap, cap))
    while process.poll() is None:
        memory = psutil.Process(process.pid).memory_info()
        peak = max(peak, memory.rss - memory.shared)
        time.sleep(0.05)
    if process.returncode:
        sys.exit("The process failed" + (f" under a cap of {cap / 1e9:.2f} GB." if cap else "."))
    return time.perf_counter() - start, peak
