"""How to build the benchmark for each MPI, and how to run each at its best."""

import hashlib
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

SOURCES = Path(__file__).parent


@dataclass(frozen=True)
class Settings:
    """A launcher's options and environment. `{prefix}` stands for the MPI's own."""

    options: str
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Kind:
    library: str
    one_host: Settings
    tcp: Settings | None = None


# Telling Open MPI that there are two slots lets it see when it is oversubscribed, and yield.
OPEN_MPI = "--allow-run-as-root --oversubscribe --host localhost:2 --bind-to none --mca pml ob1"
HYDRA = "-launcher fork -hosts 127.0.0.1 -iface lo"
HYDRA_ONE_HOST = Settings(HYDRA, {"UCX_TLS": "self,sm"})
MPICH_TCP = {
    "MPIR_CVAR_NOLOCAL": "1",
    "MPIR_CVAR_CH4_NETMOD": "ofi",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
}

KINDS = {
    "belay": Kind("libmpi_abi.so.1", Settings(""), Settings("--transport fabric")),
    "openmpi": Kind(
        "libmpi.so",
        Settings(f"{OPEN_MPI} --mca btl sm,self --mca osc ^ucx"),
        Settings(f"{OPEN_MPI} --mca btl tcp,self --mca btl_tcp_if_include lo"),
    ),
    "mpich": Kind("libmpi.so", HYDRA_ONE_HOST, Settings(HYDRA, MPICH_TCP)),
    "mvapich": Kind("libmpi.so", HYDRA_ONE_HOST),
    "intel": Kind(
        "libmpi.so.12", Settings("-bootstrap fork", {"I_MPI_FABRICS": "shm", "I_MPI_ROOT": "{prefix}"})
    ),
}


def find(prefixes: list[Path], *places: str) -> Path:
    for path in (prefix / place for prefix in prefixes for place in places):
        if path.exists():
            return path
    sys.exit(f"{prefixes[0]} has no {places[0]}. Is it the prefix of an MPI, or a build folder of Belay?")


@dataclass(frozen=True)
class Implementation:
    name: str
    prefix: Path
    program: Path

    def settings(self, tcp: bool) -> Settings | None:
        return KINDS[self.name].tcp if tcp else KINDS[self.name].one_host

    def command(self, settings: Settings, ranks: int, arguments: list[str]) -> list[str]:
        launcher = find([self.prefix], "bin/mpiexec", "tools/mpiexec")
        return [str(launcher), *settings.options.split(), "-n", str(ranks), str(self.program), *arguments]

    def environment(self, settings: Settings) -> dict[str, str]:
        added = {name: value.format(prefix=self.prefix) for name, value in settings.environment.items()}
        return {**os.environ, **added, "PATH": f"{self.prefix / 'bin'}:{os.environ['PATH']}"}


def build(name: str, prefixes: dict[str, Path], folder: Path) -> Implementation:
    """Every MPI gets the same compiler and flags. A program is kept until its sources change."""
    prefix = prefixes[name]
    # Intel's run-time package has no header, and shares MPICH's ABI.
    borrowed = [prefixes["mpich"]] if name == "intel" and "mpich" in prefixes else []
    header = find([prefix, *borrowed], "include/mpi.h", "abi/mpi.h", "mpi.h")
    library = find([prefix], *(place + KINDS[name].library for place in ("lib/", "lib/release/", "")))
    sources = sorted(SOURCES.glob("*.cpp"))
    command = [
        *(
            os.environ.get("CXX", "c++"),
            "-std=c++17",
            "-O3",
            "-pthread",
            "-DOMPI_SKIP_MPICXX",
            "-DMPICH_SKIP_MPICXX",
        ),
        *(f"-I{header.parent}", *map(str, sources), str(library)),
        *(f"-Wl,-rpath,{library.parent}", "-Wl,--allow-shlib-undefined"),
    ]
    digest = hashlib.sha256(repr(command).encode())
    for path in (header, *sources, *SOURCES.glob("*.hpp")):
        digest.update(path.read_bytes())
    program = folder / f"{name}-{digest.hexdigest()[:12]}"
    if not program.exists():
        print(f"building the benchmark for {name}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        if subprocess.run([*command, "-o", program], check=False).returncode != 0:
            sys.exit(f"the benchmark does not build for {name}")
    return Implementation(name, prefix, program)
