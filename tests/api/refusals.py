"""Code that `import belay;` must refuse, each case with its diagnostic and a twin that compiles.

Usage: refusals.py BUILD. All cases share two runs of Clang, with the interfaces that the build made.
"""

import json
import re
import shlex
import sys
import unittest
from pathlib import Path
from typing import NamedTuple

from shell import run

BUILD = Path(sys.argv.pop(1))


class Case(NamedTuple):
    wrong: str
    right: str
    diagnostic: str


PRELUDE = """#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
import belay;
using std::span, std::vector;
struct Node { int key; Node* next; };
struct Leaf { int key; };
class Opaque { int secret; };
struct Named { std::string_view name; };
extern const belay::Comm& world;
extern belay::Window<int> window;
extern belay::Window<double> reals;
extern vector<int> ints;
extern const vector<int> constants;
extern belay::Request<int> request;
"""

DELETED = "deleted (copy )?constructor"
UNSENDABLE = "this type, or one inside it, cannot be sent"
CONST = "cannot receive into something that is const"
VIEW = "a request must own its buffer"

# A template reports each of its arguments once, so cases with one diagnostic use different types.
CASES = [
    Case(
        "auto a = world.duplicate(); auto b = a", "auto a = world.duplicate(); auto b = std::move(a)", DELETED
    ),
    Case("auto a = world.group(); auto b = a", "auto a = world.group(); auto b = std::move(a)", DELETED),
    Case("auto b = request", "auto b = std::move(request)", DELETED),
    Case("auto b = window", "auto b = std::move(window)", DELETED),
    Case("auto a = window.lock(0); auto b = a", "auto a = window.lock(0); auto b = std::move(a)", DELETED),
    Case("belay::Buffer<int> a(1); auto b = a", "belay::Buffer<int> a(1); auto b = std::move(a)", DELETED),
    Case("belay::Comm comm", "belay::Comm comm = world.duplicate()", "no matching constructor"),
    Case(
        "belay::Comm a = world.split(std::nullopt)", "belay::Comm a = world.split(0)", "no viable conversion"
    ),
    Case("request.wait()", "std::move(request).wait()", "waiting consumes a request"),
    Case("world.isend(1, {0})", "world.isend(1, {0}).wait()", "ignoring return value"),
    Case("world.send(1, 0)", "world.send(1, {.to = 0})", "no matching member function"),
    Case("world.send(ints.data(), {0})", "world.send(ints, {0})", "a pointer means nothing"),
    Case("world.send(Node(), {0})", "world.send(Leaf(), {0})", UNSENDABLE),
    Case("world.send(vector<Opaque>(), {0})", "world.send(vector<Leaf>(), {0})", UNSENDABLE),
    Case("Named a; world.recv(a, {})", "Named a; world.send(a, {0})", "a view inside a value"),
    Case("world.recv(constants, {})", "world.recv(ints, {})", CONST),
    Case("world.recv(vector<int>(), {})", "world.recv(span(ints), {})", "received into a temporary"),
    Case("auto a = world.isend(span(ints), {0})", "auto a = world.isend(ints, {0})", VIEW),
    Case(
        "belay::lend(vector<int>(), [](auto) {})", "belay::lend(ints, [](auto) {})", "cannot lend a temporary"
    ),
    Case(
        "belay::lend(constants, [](auto a) { world.irecv(a, {}); })",
        "belay::lend(constants, [](auto a) { world.isend(a, {0}); })",
        CONST,
    ),
    Case(
        "belay::lend(ints, [](auto a) { world.recv(a, {}); })",
        "belay::lend(ints, [](auto a) { world.irecv(a, {}); })",
        "a loan is for nonblocking calls",
    ),
    Case(
        "belay::lend(ints, [](auto a) { a[0]; })",
        "belay::lend(ints, [](auto a) { (void)a.size(); })",
        "subscript",
    ),
    Case("belay::Loan<span<int>> a(span(ints), {})", "span<int> a(ints)", "private constructor"),
    Case(
        "auto a = world.nonblocking().allgather(1, ints)",
        "auto a = world.nonblocking().allgather(1, std::move(ints))",
        "must own its input and output",
    ),
    Case(
        "auto a = world.allreduce(Leaf(), belay::sum)",
        "auto a = world.allreduce(1, belay::sum)",
        "must combine two",
    ),
    Case(
        "world.allreduce(1.0, belay::sum, ints)", "world.allreduce(1, belay::sum, ints)", "the same elements"
    ),
    Case(
        "world.allreduce(belay::Datatype<int>::strided(2, 2).of(ints), belay::sum, ints)",
        "(void)world.broadcast(belay::Datatype<int>::strided(2, 2).of(ints))",
        "cannot work on a Slice",
    ),
    Case(
        "auto a = world.allgather(vector<std::string>())",
        "auto a = world.broadcast(vector<std::string>())",
        "takes plain values",
    ),
    Case("window.put(1, {0})", "window.lock(0).put(1, {0})", "no member named 'put'"),
    Case("window.lock(0).put(1.5, {0})", "reals.lock(0).put(1.5, {0})", "the window's own type"),
    Case(
        "window.lock(0).fetch_op(1, [](int a, int) { return a; }, {0})",
        "window.lock(0).fetch_op(1, belay::max, {0})",
        "a named operation",
    ),
    Case(
        "reals.lock(0).compare_and_swap(0, 1, {0})",
        "window.lock(0).compare_and_swap(0, 1, {0})",
        "a window of integers",
    ),
    Case(
        "int a = window.lock(0).iget(0, {0})",
        "int a = window.lock(0).iget(0, {0}).wait()",
        "no viable conversion",
    ),
]


def diagnostics(bodies: list[str]) -> list[str]:
    """Each with its notes. Body N is in a file named caseN."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    command = next(entry["command"] for entry in entries if entry["file"].endswith("ranks/api_types.cpp"))
    words = shlex.split(command.partition(" -MD ")[0])
    functions = (f'#line 1 "case{n}"\nvoid case{n}() {{ {body}; }}\n' for n, body in enumerate(bodies))
    flags = ["-Wno-unused-variable", "-Wno-unused-private-field", "-Werror", "-ferror-limit=0"]
    plainly = ["-fno-color-diagnostics", "-fno-caret-diagnostics", "-ftemplate-backtrace-limit=0"]
    source = PRELUDE + "".join(functions)
    result = run([*words, *flags, *plainly, "-fsyntax-only", "-xc++", "-"], source, cwd=BUILD)
    return re.split(r"^(?=.*error: )", result.stderr, flags=re.MULTILINE)[1:]


class Refusals(unittest.TestCase):
    maxDiff = None

    def test_each_mistake_gets_its_diagnostic_first(self) -> None:
        found = diagnostics([case.wrong for case in CASES])
        for number, case in enumerate(CASES):
            with self.subTest(case.wrong):
                first = next((each for each in found if f"case{number}:" in each), "it compiled")
                self.assertRegex(first.partition("\n")[0], case.diagnostic)

    def test_each_twin_compiles(self) -> None:
        self.assertEqual(diagnostics([case.right for case in CASES]), [])


unittest.main()
