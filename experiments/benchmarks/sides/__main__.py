"""Runs one side, and prints its figures as JSON.

python -m sides MODULE.FUNCTION WARM_SECONDS JSON_ARGUMENTS
"""

import importlib
import json
import resource
import sys
import time
import warnings

LONG_CALL = 12  # seconds; a longer first call is not repeated, and stands as the warm time too


def main(name: str, warm_seconds: str, arguments: str) -> None:
    warnings.simplefilter("ignore")
    module, function = name.split(".")
    work = getattr(importlib.import_module(f"sides.{module}"), function)(*json.loads(arguments))
    start = time.perf_counter()
    result = work.run()
    first = time.perf_counter() - start
    work.save(result)
    figures = {"finished": time.time(), "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}
    if float(warm_seconds):
        times = [first] if first > LONG_CALL and not work.compiles else []
        while sum(times) < float(warm_seconds):
            start = time.perf_counter()
            work.run()
            times.append(time.perf_counter() - start)
        figures |= {"warm": sorted(times)[len(times) // 2], "output": work.output(result)}
    print(f"\n{json.dumps(figures)}")


main(*sys.argv[1:])
