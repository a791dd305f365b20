"""Every block of C++ in the manual is an excerpt of a file that the tests compile and run."""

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

    def test_the_procedure_is_a_real_one(self) -> None:
        [excerpt] = blocks("docs/procedures.md", "cpp")
        self.assertIn(excerpt, (ROOT / "abi/communicators.cpp").read_text())


unittest.main()
