"""Every block of C++ in the tutorial is an excerpt of an example that the tests compile and run."""

import re
import unittest
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"


def words(code: str) -> str:
    return " ".join(code.split())


class Manual(unittest.TestCase):
    def test_code_comes_from_the_examples(self) -> None:
        examples = words("".join(path.read_text() for path in (DOCS / "examples").glob("*.cpp")))
        pages = "".join(path.read_text() for path in DOCS.glob("cpp-*.md"))
        blocks = re.findall(r"```cpp\n(.*?)```", pages, re.DOTALL)
        self.assertTrue(blocks)
        for paragraph in "\n".join(blocks).split("\n\n"):
            self.assertTrue(words(paragraph) in examples, paragraph)


unittest.main()
