"""What the tests that act as a user share: running commands, and taking programs from the manual."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
Command = str | Sequence[str | Path]  # a line for the shell, or a program and its arguments


def run(
    command: Command, text: str = "", seconds: int = 300, **settings: Any
) -> subprocess.CompletedProcess[str]:
    """`text` is the command's input."""
    settings.update(shell=isinstance(command, str), input=text, timeout=seconds)
    return subprocess.run(command, capture_output=True, text=True, check=False, **settings)


def output(command: Command, text: str = "", **settings: Any) -> str:
    """The command must succeed, and warn of nothing."""
    done = run(command, text, **settings)
    assert (done.returncode, done.stderr) == (0, ""), f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def succeed(command: Command) -> str:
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
