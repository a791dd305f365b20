#!/usr/bin/env python3
"""every_procedure.py MPIEXEC RANK_TESTS LIVES HEADER PROCEDURES: the tests really use every procedure.

It runs them under a profiling layer that notes the result of each call. A call that is refused does not
count, unless refusing is all that the procedure can do.
"""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

MPIEXEC, RANK_TESTS, LIVES, HEADER, PROCEDURES = (str(Path(sys.argv.pop(1)).resolve()) for _ in range(5))
PROTOTYPES = re.findall(r"^(\w+) P(MPI_\w+)\((.*)\);$", Path(HEADER).read_text(), re.MULTILINE)

# Fortran's properties are fixed, and the tool interface has no enumerations, events or sources.
NEVER_SUCCEED = r"MPI_Abi_set_fortran_\w+|MPI_T_(enum|event|source)_(?!get_num$)\w+"
JOBS = [
    [RANK_TESTS, "--source-file-exclude=*/huge.cpp,*/api*.cpp"],
    *([LIVES, life] for life in ("stages", "set_by_tool", "abort_job")),
]

LAYER = """
#include <mpi.h>
#include <stdio.h>
static void note(const char* name, int refused, char* seen) {
  if (__atomic_exchange_n(&seen[refused], 1, __ATOMIC_RELAXED)) return;
  FILE* notes = fopen(NOTES, "a");
  fprintf(notes, "%s %s\\n", name, refused ? "refused" : "worked");
  fclose(notes);
}
"""


def wrapper(result: str, name: str, parameters: str) -> str:
    arguments = ", ".join(re.findall(r"[ *](\w+)(?:\[\w*\])*(?:,|$)", parameters))
    call = f"P{name}({arguments})"
    if name == "MPI_Abort":
        body = f'note("{name}", 0, seen); return {call};'
    else:
        refused = "code != MPI_SUCCESS" if result == "int" and not name.endswith("_toint") else "0"
        body = f'{result} code = {call}; note("{name}", {refused}, seen); return code;'
    return f"{result} {name}({parameters}) {{ static char seen[2]; {body} }}\n"


def notes_of_the_jobs(folder: Path) -> set[str]:
    layer, notes = folder / "layer.so", folder / "notes"
    source = LAYER + "".join(wrapper(*prototype) for prototype in PROTOTYPES)
    flags = ["-shared", "-fPIC", "-w", f"-I{Path(HEADER).parent}", f'-DNOTES="{notes}"']
    subprocess.run(["cc", *flags, "-xc", "-", "-o", layer], input=source, text=True, check=True)
    for job in JOBS:
        words = [MPIEXEC, "-n", "2", "--timeout", "100", "env", f"LD_PRELOAD={layer}", *job]
        subprocess.run(words, cwd=folder, check="abort_job" not in job)
    return set(notes.read_text().splitlines())


class EveryProcedure(unittest.TestCase):
    def test_each_is_called_and_does_its_work(self) -> None:
        missing = re.findall(r"(\w+) missing$", Path(PROCEDURES).read_text(), re.MULTILINE)
        wanted = {
            f"{name} {'refused' if name in missing or re.fullmatch(NEVER_SUCCEED, name) else 'worked'}"
            for _, name, _ in PROTOTYPES
        }
        self.assertEqual(len(wanted), 662)
        with tempfile.TemporaryDirectory() as folder:
            untested = sorted(wanted - notes_of_the_jobs(Path(folder)))
        self.assertFalse(untested, "Give each of these a case in tests/ranks:\n" + "\n".join(untested))


if __name__ == "__main__":
    unittest.main()
