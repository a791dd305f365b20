"""What the tests that act as a user share: running commands, and taking programs from the manual."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def run(command: str, seconds: int = 300) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, shell=True, capture_output=True, text=True, timeout=seconds, check=False)


def output(command: str) -> str:
    """The command must succeed, and warn of nothing."""
    done = run(command)
    assert (done.returncode, done.stderr) == (0, ""), f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def succeed(command: str) -> str:
    """For a build, which may be long and talkative."""
    done = run(command, seconds=3000)
    assert done.returncode == 0, f"{command}\n{done.stdout[-5000:]}{done.stderr}"
    return done.stdout


def enter_new_folder(add_cleanup: Callable[..., None]) -> Path:
    folder = Path(tempfile.mkdtemp()).resolve()
    add_cleanup(shutil.rmtree, folder)
    add_cleanup(os.chdir, os.getcwd())
    os.chdir(folder)
    return folder


def forget_settings() -> None:
    """Leaves the environment as a new user's would be."""
    for variable in list(os.environ):
        if re.match(r"LD_LIBRARY_PATH|(BELAY|OMPI|MPICH)_|(CC|CXX|FC)$", variable):
            del os.environ[variable]


def blocks(page: str, language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def block(page: str, language: str, containing: str = "") -> str:
    return next(each for each in blocks(page, language) if containing in each)


def profile_rows(report: str) -> dict[tuple[str, str], tuple[int, int, int]]:
    """Calls, bytes out and bytes in, by call and rank."""
    rows, call = {}, ""
    for name, rank, calls, sent, received in re.findall(
        r"^(.*?) +(all|\d+) +(\d+) +\d+\.\d+ +(\d+) +(\d+)", report, re.MULTILINE
    ):
        call = name or call
        rows[call, rank] = (int(calls), int(sent), int(received))
    return rows
