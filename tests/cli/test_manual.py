"""The man pages are well formed, and keep up with the program."""

import re
import sqlite3
import subprocess
from contextlib import closing

from facilities import require_tool
from harness import DIRWATCH, REPOSITORY, Case
from manual import PAGES, options_in_help, section


class Manual(Case):
    def test_every_page_passes_the_linter(self):
        require_tool("mandoc")
        pages = sorted(PAGES.iterdir())
        self.assertIn(PAGES / "dirwatch.1", pages)
        lint = subprocess.run(["mandoc", "-Tlint", *pages], capture_output=True, text=True)
        self.assertEqual((lint.stdout + lint.stderr, lint.returncode), ("", 0))

    def test_the_page_and_the_help_have_the_same_options(self):
        tags = re.findall(r"^\.TP.*\n(.*)", section("dirwatch.1", "OPTIONS"), re.MULTILINE)
        names = re.findall(r"(?<=\\fB)-[\w-]+", " ".join(tags).replace(r"\-", "-"))
        self.assertIn("--events", names)
        self.assertEqual(set(names), options_in_help())

    def test_every_message_id_is_in_the_page(self):
        header = (REPOSITORY / "src/control/messages.h").read_text()
        ids = re.findall(r'"(\w+)"', re.search(r"kMessageIds = [^;]*;", header)[0])
        self.assertIn("bad_request", ids)
        listing = section("dirwatch.1", "CONTROL").rpartition("message_id")[2]
        in_bold = re.findall(r"^\.BR? (\w+)", listing, re.MULTILINE)
        self.assertEqual(set(ids), set(in_bold))

    def test_the_tables_of_the_page_are_those_of_a_new_state(self):
        subprocess.run([DIRWATCH, "--scan-only", "--state", "s.db", "."], check=True)
        with closing(sqlite3.connect("s.db")) as state:
            tables = state.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            columns = {name: [row[1] for row in state.execute(f"PRAGMA table_info({name})")]
                       for (name,) in tables}
        tags = re.findall(r"^\\fB(\w+)\\fP \((.*)\)$", section("dirwatch-state.5", "TABLES"),
                          re.MULTILINE)
        self.assertEqual({name: listed.split(", ") for name, listed in tags}, columns)

    def test_every_section_that_is_referred_to_exists(self):
        texts = [page.read_text() for page in PAGES.iterdir()]
        titles = set(re.findall(r"^\.SH (.*)", "".join(texts), re.MULTILINE))
        wanted = re.findall(r"\b[Ss]ee\s([A-Z]{3,}(?:\s[A-Z]+)*)\b", "".join(texts))
        self.assertIn("RESETS", wanted)
        self.assertEqual({" ".join(title.split()) for title in wanted} - titles, set())

    def test_every_page_names_the_version_of_the_build(self):
        build = (REPOSITORY / "CMakeLists.txt").read_text()
        version = re.search(r"project\(dirwatch VERSION (\S+)", build)[1]
        for page in PAGES.iterdir():
            self.assertIn(f'"dirwatch {version}"', page.read_text().partition("\n")[0], page)
