"""The recipes of dirwatch-recipes(7) for a git checkout that has a build directory."""

import os
import subprocess

from delivery_case import is_alive
from facilities import require_tool
from harness import lines_of, write
from pasting import RecipeCase, recipe

MAKEFILE = """\
build/server: $(wildcard src/*) FORCE
\t@mkdir -p build && cat src/* > $@ && chmod +x $@ && date > src/../build.log
test: build/server
\t@echo tested `cat src/*`. && test -e src/b
FORCE:
"""


class Checkout(RecipeCase):
    def setUp(self):
        super().setUp()
        require_tool("make")
        require_tool("git")
        os.mkdir("project")
        os.chdir("project")
        write(".gitignore", "/build/\n*.log\n")
        write("Makefile", MAKEFILE)
        self.git("init")

    def git(self, *args):
        subprocess.run(["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *args],
                       env=self.environment, check=True, capture_output=True)

    def commit(self):
        self.git("add", ".")
        self.git("commit", "-m", "Save")

    def test_the_tests_run_once_for_each_save_and_not_for_a_build_or_a_commit(self):
        write("src/a", "1")
        job = self.paste_watcher(recipe("Run the tests on save")[0])
        job.out.wait_for("tested 1.")
        self.commit()
        write("src/b", "2")
        job.out.wait_for("tested 12.")
        os.remove("src/a")
        job.out.wait_for("tested 2.")
        self.commit()
        # The end of the run would close a batch, if there were one.
        job.end()
        self.assertEqual(lines_of(job.out.text), ["tested 1.", "tested 12.", "tested 2."])

    def test_notes_are_committed_at_start_and_after_each_change_with_no_loop(self):
        self.git("config", "user.name", "test")
        self.git("config", "user.email", "test@example.org")
        [text] = recipe("Commit notes on every change")
        job = self.paste_watcher(self.changed(text, "5s", "0.1"))
        for runs, change in enumerate((lambda: write("ideas/a"), lambda: os.remove("Makefile")), 1):
            job.err.wait_for("sh is done", runs)
            change()
        job.err.wait_for("sh is done", 3)
        job.end()
        self.assertEqual(job.err.text.count("starting sh"), 2)
        self.assertEqual(self.output_of("git status -s; git log --format=%s"), "Notes\n" * 3)

    def test_the_server_is_built_and_started_again_for_each_save(self):
        def save(version):
            write("src/main", f"#!/bin/sh\nsleep 1000 & echo version {version} $$ $!; wait\n")

        save(1)
        job = self.paste_watcher(recipe("Restart a server on save")[0])
        for version in 2, 3:
            job.out.wait_for(f"version {version - 1} ")
            self.commit()
            save(version)
        job.out.wait_for("version 3 ")
        *old, new = [line.split() for line in lines_of(job.out.text)]
        self.assertEqual([line[1] for line in old], ["1", "2"])
        self.assertEqual([pid for line in old for pid in line[2:] if is_alive(pid)], [])
        self.assertTrue(all(map(is_alive, new[2:])))
        job.end()
        self.assertFalse(any(map(is_alive, new[2:])))
