"""Every block of C++ in the tutorial is an excerpt of an example that the tests compile and run."""

import unittest

from shell import ROOT, blocks

DOCS = ROOT / "docs"


def words(code: str) -> str:
    return " ".join(code.split())


class Manual(unittest.TestCase):
    def test_code_comes_from_the_examples(self) -> None:
        examples = words("".join(path.read_text() for path in (DOCS / "examples").glob("*.cpp")))
        excerpts = [each for page in DOCS.glob("cpp-*.md") for each in blocks(str(page), "cpp")]
        self.assertTrue(excerpts)
        for paragraph in "\n".join(excerpts).split("\n\n"):
            self.assertTrue(words(paragraph) in examples, paragraph)


unittest.main()
