#!/usr/bin/env python3
"""bad_arguments.py CALLS HEADER: calls every procedure with each of its arguments spoilt in turn."""

import re
import subprocess
import sys
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

CALLS, HEADER = sys.argv.pop(1), Path(sys.argv.pop(1)).read_text()
MPI = dict(re.findall(r"^#define MPI_(\w+) .*?(-?\d+)\)?$", HEADER, re.MULTILINE))

# A good handle of each type, and the error class of a bad one.
HANDLES = {
    "MPI_Comm": (MPI["COMM_WORLD"], "ERR_COMM"),
    "MPI_Datatype": (MPI["INT"], "ERR_TYPE"),
    "MPI_Errhandler": (MPI["ERRORS_RETURN"], "ERR_ERRHANDLER"),
    "MPI_File": ("file", "ERR_FILE"),
    "MPI_Group": (MPI["GROUP_EMPTY"], "ERR_GROUP"),
    "MPI_Info": (MPI["INFO_ENV"], "ERR_INFO"),
    "MPI_Op": (MPI["SUM"], "ERR_OP"),
    "MPI_Request": (MPI["REQUEST_NULL"], "ERR_REQUEST"),
    "MPI_Session": ("session", "ERR_SESSION"),
    "MPI_Win": ("window", "ERR_WIN"),
}
ZERO = r"root|rank|target_rank|target_disp|assert"
FORGED = "0x1234567"
# These end the job, or give no error code.
LEFT_OUT = r"MPI_(Abort|Finalize|\w+_toint)"
MAY_BE_NULL = (
    r"status|array_of_statuses|argv|extra_state|attribute_val|\w*(copy|delete)\w*_fn|base|location|obj_handle"
)
# These take any value, or have arguments that are not significant in a job of one.
LENIENT = (
    r"MPI_(I?[eE]xscan\w*|Intercomm_create_from_groups|Grequest_start|Status_set_(source|tag)|T_\w+_info)"
)


class Call(NamedTuple):
    line: str
    good: str  # the same call with nothing spoilt
    error: str  # what it must give if that succeeds: a class, "any", or "" for anything but a crash


def good_value(c_type: str, name: str) -> str:
    if "function" in c_type:
        return "callback"
    if c_type == "const char*":
        return "text"
    if c_type == "const MPI_Datatype*":
        return f"&{MPI['INT']}"
    if c_type.endswith("*"):
        return "&1" if re.fullmatch(r"\w+counts|degrees|index|buflen|pset_len", name) else "&0"
    if c_type in HANDLES:
        return HANDLES[c_type][0]
    return MPI["PROC_NULL"] if name in ("source", "dest") else "0" if re.fullmatch(ZERO, name) else "1"


def bad_values(c_type: str, name: str) -> list[tuple[str, str]]:
    if c_type in HANDLES:
        return [(value, HANDLES[c_type][1]) for value in ("0", FORGED, MPI["MESSAGE_NO_PROC"])]
    if c_type.endswith("*"):
        return [("0", "" if re.fullmatch(MAY_BE_NULL, name) else "any")]
    return [("-7", "any" if re.fullmatch(r"\w*(count|tag)|source|dest|root", name) else "")]


def calls() -> Iterator[Call]:
    for procedure, declarations in re.findall(r"^int P(MPI_\w+)\((.*)\);$", HEADER, re.MULTILINE):
        if re.fullmatch(LEFT_OUT, procedure):
            continue
        parameters = [
            (c_type + "*" * bool(array), name)
            for c_type, name, array in re.findall(r"(\w[\w *]*) (\w+)(\[)?", declarations)
        ]
        values = [good_value(*parameter) for parameter in parameters]
        good = " ".join([procedure, *values])
        yield Call(good, good, "")
        for place, parameter in enumerate(parameters):
            for value, error in bad_values(*parameter):
                line = " ".join([procedure, *values[:place], value, *values[place + 1 :]])
                yield Call(line, good, "" if re.fullmatch(LENIENT, procedure) else error)


class BadArguments(unittest.TestCase):
    def test_each_is_an_error_and_none_a_crash(self) -> None:
        made = list(calls())
        script = "".join(f"{call.line}\n" for call in made)
        job = subprocess.run(CALLS, input=script, capture_output=True, text=True, timeout=60, check=False)
        answers = job.stdout.split()
        self.assertEqual(job.returncode, 0, (made[len(answers) :][:1], job.stderr))
        codes = {call.line: code for call, code in zip(made, answers, strict=True)}
        judged = [call for call in made if call.error and codes[call.good] == MPI["SUCCESS"]]
        self.assertGreater(len(judged), 1500)
        wrong = [
            f"{call.line} gave {codes[call.line]}, not {call.error} error"
            for call in judged
            if codes[call.line] == MPI["SUCCESS"] or codes[call.line] != MPI.get(call.error, codes[call.line])
        ]
        self.assertFalse(wrong, "\n".join(wrong))


if __name__ == "__main__":
    unittest.main()
