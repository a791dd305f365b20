#!/usr/bin/env python3
"""Installs the last commit in each way that the manual gives, and imports it in each way.

Two builds without optimisation serve them all. One is of the archive, and goes into a prefix and into the
Debian package. The other is of a clone, as a Meson subproject, and is then installed too.
"""

import os
import shutil
import unittest
from pathlib import Path

from project import PAGE, Project, take_over
from shell import ROOT, block, enter_new_folder, forget_settings, output, run, succeed

WRAPPERS = "mpicc solver.c -o solver && mpifort ocean.f90 -o ocean"


def setUpModule() -> None:
    forget_settings()


class Clone(Project):
    def test_as_a_subproject_and_then_installed(self) -> None:
        Path("meson.build").write_text(block(PAGE, "meson", "'belay'"))
        Path("subprojects").mkdir()
        Path("subprojects/belay.wrap").write_text(block(PAGE, "ini").replace("URL", ROOT.as_uri()))
        options = (
            f"--force-fallback-for belay --prefix {Path.cwd()}/first --buildtype plain -Dcpp_args=-pthread"
        )
        succeed(f"CC=clang-19 CXX=clang++-19 meson setup build {options} && ninja -C build -j $(nproc)")
        succeed("meson test -C build && meson install -C build")
        self.assertRegex(Path("build/meson-logs/testlog.txt").read_text(), "rank 1 of 2: 1")

        shutil.rmtree("build")
        shutil.rmtree("subprojects")
        self.addCleanup(os.environ.update, dict(os.environ))
        take_over(Path("first"), Path.cwd() / "second place")
        output(WRAPPERS)
        self.expect_c_and_fortran(".")


class Archive(Project):
    package: Path

    @classmethod
    def setUpClass(cls) -> None:
        folder = enter_new_folder(cls.addClassCleanup)
        succeed(f"git clone {ROOT.as_uri()} clone")
        succeed("cd clone && meson setup build --native-file tools/clang-19.ini -Dtests=false")
        succeed("meson dist -C clone/build --no-tests && tar xf clone/build/meson-dist/belay-*.tar.xz")
        shutil.rmtree("clone")
        os.environ["MESON_OPTIONS"] = "-Doptimization=0 -Db_lto=false"
        succeed("belay-*/tools/install 'first place' && belay-*/tools/package && rm -r belay-*")
        cls.package = next(folder.glob("belay_*.deb"))
        cls.addClassCleanup(os.environ.update, dict(os.environ))
        take_over(Path("first place"), folder / "second place")
        succeed("chmod -R a-w 'second place'")
        cls.addClassCleanup(succeed, f"chmod -R u+w '{folder}'")

    def test_the_wrappers_under_make(self) -> None:
        shutil.copy("app.cpp", "twin.cpp")
        output(f"{WRAPPERS} && make -j CXX=mpicxx CXXFLAGS='-std=c++23 -ffast-math' app twin")
        self.expect_c_and_fortran(".")
        self.expect_app(".")

    def test_cmake_imports_it(self) -> None:
        Path("CMakeLists.txt").write_text(block(PAGE, "cmake", "belay::belay"))
        self.assertIn("needs Clang 19+", run("CXX=g++-12 cmake -G Ninja -B old").stderr)
        succeed("export CXXFLAGS=-ffast-math && " + block(PAGE, "sh", "cmake -G"))
        self.expect_app("build")

    def test_meson_imports_it(self) -> None:
        Path("meson.build").write_text(block(PAGE, "meson", "'belay'"))
        succeed(block(PAGE, "sh", "meson setup"))
        succeed("meson test -C build")
        self.expect_app("build")

    def test_the_debian_package_takes_no_name_that_another_mpi_could(self) -> None:
        output(f"dpkg-deb --extract {self.package} root")
        files = [path.relative_to("root") for path in Path("root").rglob("*") if not path.is_dir()]
        self.assertEqual([path for path in files if "belay" not in str(path)], [])
        self.assertTrue(all(Path("root", path).exists() for path in files))
        self.assertEqual(
            output(f"dpkg-deb --ctrl-tarfile {self.package} | tar t").split(), ["./", "./control"]
        )
        self.assertRegex(
            output(f"dpkg-deb --field {self.package} Depends"), "libfabric1.*libhwloc|libhwloc.*libfabric1"
        )

        flags = output("PKG_CONFIG_PATH=root/usr/lib/pkgconfig pkg-config --cflags belay")
        self.assertEqual(flags.strip(), "-I/usr/lib/belay/include")
        output("root/usr/bin/mpicc.belay solver.c -o solver")
        self.assertIn(f"{Path.cwd()}/root/usr/lib/belay/lib/libmpi_abi.so.1", output("ldd solver"))
        self.assertIn("rank 1 heard from 0", output("root/usr/bin/mpiexec.belay -n 2 ./solver"))


if __name__ == "__main__":
    unittest.main(verbosity=2)
