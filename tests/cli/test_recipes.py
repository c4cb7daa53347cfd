"""The short recipes of dirwatch-recipes(7), taken from the page."""

import json
import os
import signal
import tarfile
from pathlib import Path

from facilities import require_tool
from harness import lines_of, wait_until, write
from pasting import HOSTILE_NAMES, RecipeCase, recipe


class Artifact(RecipeCase):
    [text] = recipe("WAIT FOR A CI ARTIFACT")

    def test_one_that_is_there_is_taken(self):
        write("build/out/app 1.zip")
        self.assertEqual(self.paste(self.text).wait(), 0)
        self.assertEqual(self.loaded(), ["build/out/app 1.zip"])

    def test_one_whose_folder_comes_later_is_taken(self):
        job = self.paste_watcher(self.text)
        write("build/out/log.txt")
        write("build/out/app.zip")
        self.assertEqual(job.wait(), 0)
        self.assertEqual(self.loaded(), ["build/out/app.zip"])

    def test_a_timeout_gives_2(self):
        self.assertEqual(self.paste(self.changed(self.text, "5m", "50ms")).wait(), 2)


class QuietFolder(RecipeCase):
    def setUp(self):
        super().setUp()
        [text] = recipe("WAIT UNTIL A FOLDER IS QUIET")
        self.text = self.changed(text, "30s", "50ms")
        self.upload = self.hold(open(write("upload/sub/a"), "wb", buffering=0))

    def test_it_is_packed_when_the_upload_is_over(self):
        job = self.paste_watcher(self.text)
        self.upload.write(b"whole")
        self.upload.close()
        self.assertEqual(job.wait(), 0)
        with tarfile.open("upload.tar.gz") as archive:
            self.assertEqual(archive.extractfile("upload/sub/a").read(), b"whole")

    def test_it_is_not_packed_while_an_upload_is_open(self):
        self.assertEqual(self.paste(self.changed(self.text, "1h", "500ms")).wait(), 2)
        self.assertFalse(os.path.exists("upload.tar.gz"))


class Others(RecipeCase):
    def test_cron_reports_changes_and_is_silent_without_any(self):
        command = recipe("A CRON REPORT")[0].split(maxsplit=5)[5]
        self.assertNotIn("%", command, "cron takes it for a newline")
        old = write(self.dir / "data/sub/old")
        self.assertEqual(self.output_of(command), f"EXISTING {old}\n")
        self.assertEqual(self.output_of(command), "")
        new = write(self.dir / "data/new", mtime=1)
        old.unlink()
        self.assertCountEqual(lines_of(self.output_of(command)),
                              [f"EXISTING {new}", f"DELETED {old}"])

    def test_a_marker_has_its_file_loaded_once(self):
        [text] = recipe("A MARKER FILE")
        job = self.paste_watcher(text)
        write("in/b.csv")
        write("in/a.csv")
        write("in/a.csv.done", "")
        self.assertEqual(self.wait_for_loads(1), ["in/a.csv"])
        job.end()
        self.paste_watcher(text)
        write("in/b.csv.done", "")
        self.assertEqual(self.wait_for_loads(2), ["in/a.csv", "in/b.csv"])

    def test_sources_are_rebuilt_after_each_change_and_after_a_failure(self):
        require_tool("make")
        write("Makefile", "all:\n\t@echo built `cat src/*.c src/sub/*.h`.\n\t@test -e src/b.c\n")
        write("src/a.c", "a")
        write("src/sub/a.h", "1")
        job = self.paste_watcher(recipe("REBUILD ON CHANGE")[0])
        job.out.wait_for("built a1.")
        write("src/b.c", "b")
        job.out.wait_for("built ab1.")
        write("src/sub/a.h", "2")
        job.out.wait_for("built ab2.")
        os.remove("src/a.c")
        job.out.wait_for("built b2.")

    def check_the_loop_in(self, shell):
        require_tool(shell)
        paths = [str(write(f"in/{name}")) for name in HOSTILE_NAMES]
        self.paste_watcher(recipe("A SAFE LOOP")[0], shell)
        self.assertCountEqual(self.wait_for_loads(len(paths)), paths)

    def test_the_loop_gets_every_name_exactly_in_bash(self):
        self.check_the_loop_in("bash")

    def test_the_loop_gets_every_name_exactly_in_zsh(self):
        self.check_the_loop_in("zsh")

    def test_rolled_logs_have_each_record_once_across_a_kill(self):
        [text] = recipe("ROLLED LOGS")
        text = self.changed(text, "10000", "2")

        def logs():
            return [[json.loads(line)["name"] for line in lines_of(log.read_text())]
                    for log in sorted(Path("logs").glob("events_*.log"))]

        for name in "abc":
            write(f"data/{name}", mtime=1)
        job = self.paste_watcher(text)
        self.assertEqual(wait_until(logs, "the first log"), [["a", "b"]])
        job.end(signal.SIGKILL)
        write("data/d", mtime=2)
        write("data/e", mtime=3)
        job = self.paste_watcher(text)
        wait_until(lambda: "d" in sum(logs(), []), "the log of what came meanwhile")
        job.end()
        self.assertEqual(sum(logs(), []), list("abcde"))
