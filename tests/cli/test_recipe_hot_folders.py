"""The recipes of dirwatch-recipes(7) for drop folders, run by a user who is not root."""

import hashlib
import os
import signal
import time
from collections import Counter
from pathlib import Path

from delivery_case import contents, numbered
from harness import lines_of, wait_until, write
from pasting import LOAD, UnprivilegedCase, recipe

SERVE, LIST, FORGET, RETRY = recipe("What failed last night")
HEALTH, METRICS = recipe("Health and metrics")


def at_once(text):
    """Where another user cannot see a close, a recipe waits for 40 seconds."""
    return text.replace("dirwatch ", "dirwatch --settle 0 ", 1)


def wait_for_paths(*paths):
    wait_until(lambda: all(map(os.path.exists, paths)), " and ".join(paths))


def write_checksum(name, text):
    write(f"in/{name}.sha256", f"{hashlib.sha256(text.encode()).hexdigest()}  {name}\n")


class Sets(UnprivilegedCase):
    def test_data_is_loaded_with_a_right_checksum_in_either_order(self):
        self.paste_watcher(recipe("Data with a checksum")[0])
        write_checksum("sum first.csv", "1")
        write("in/data first.csv", "2")
        write("in/cut.csv", "wh")
        write_checksum("cut.csv", "whole")
        wait_for_paths("failed/cut.csv", "failed/cut.csv.sha256")
        self.assertEqual(self.loaded(), [])
        write("in/sum first.csv", "1")
        write_checksum("data first.csv", "2")
        wait_for_paths(*(f"done/{name} first.csv{end}" for name in ("sum", "data")
                         for end in ("", ".sha256")))
        self.assertCountEqual(self.loaded(), ["in/sum first.csv", "in/data first.csv"])

    def test_a_run_folder_is_loaded_and_moved_whole_once_it_is_marked(self):
        os.mkdir("runs")
        self.paste_watcher(self.changed(recipe("Whole folders")[0], "10s", "100ms"))
        for run in "early", "marked":
            for number in range(8):
                write(f"runs/{run}/lane/{number}")
        write("runs/marked/_SUCCESS", "")
        wait_for_paths("done/marked")
        self.assertEqual((self.loaded(), len(contents("done"))), (["runs/marked"], 9))
        write("runs/early/_SUCCESS", "")
        wait_for_paths("done/early")
        self.assertEqual((self.loaded()[1:], len(contents("done"))), (["runs/early"], 18))

    def test_the_archive_has_a_folder_for_each_day_and_the_inbox_is_pruned(self):
        os.mkdir("in/acme")
        self.paste_watcher(at_once(recipe("A dated archive")[0]))
        days = {time.strftime("%Y/%m/%d")}
        write("in/acme/a.csv")
        wait_until(lambda: os.listdir("in") == [], "an empty inbox")
        days.add(time.strftime("%Y/%m/%d"))
        self.assertIn(contents("archive"), [{f"{day}/acme/a.csv": "x"} for day in days])


class Operations(UnprivilegedCase):
    def test_from_a_red_check_to_the_cause_and_back_to_green(self):
        write("load", LOAD.replace("exit 1", '{ echo "no such column" >&2; exit 1; }'))
        self.paste_watcher(at_once(SERVE))
        write("in/good.csv")
        for name in "bad.csv", "junk.csv":
            write(f"in/{name}", "fail")
        listing = wait_until(lambda: "junk.csv" in (text := self.output_of(LIST)) and text, "a row")
        self.assertEqual(self.health()[0], 1)
        self.assertRegex(listing, r"bad\.csv.*exit status 1: no such column")
        self.assertNotIn("good.csv", listing)
        self.output_of(FORGET)
        write("failed/bad.csv", "mended")
        self.assertEqual(self.output_of(RETRY), "Retrying 1 file.\n")
        wait_for_paths("done/bad.csv")
        self.assertEqual(self.loaded(), ["in/good.csv", "in/bad.csv"])
        wait_until(lambda: self.output_of(LIST) == "", "the rows to go")
        self.assertEqual((self.health()[0], os.listdir("failed")), (0, ["junk.csv"]))

    def test_an_outage_sets_no_file_aside(self):
        write("load", '#!/bin/sh\necho tried; [ -e database ] || exit 75\n')
        job = self.paste_watcher(self.changed(SERVE, "--retry-on", "--retry-delay 1ms --retry-on"))
        write("in/a")
        job.out.wait_for("tried", 4)
        write("database")
        wait_for_paths("done/a")
        self.assertEqual(contents("failed"), {})

    def health(self):
        job = self.paste(HEALTH)
        return job.wait(), job.out.text + job.err.text

    def test_health_tells_a_failure_that_stands_and_a_dirwatch_that_is_down(self):
        job = self.paste_watcher(at_once(SERVE))
        self.assertEqual(self.health()[0], 0)
        write("in/bad", "fail")
        wait_until(lambda: self.health()[0] == 1, "bad health")
        [line] = lines_of(self.health()[1])
        self.assertIn("fail", line)
        write("failed/bad", "mended")
        self.output_of(RETRY)
        wait_until(lambda: self.health()[0] == 0, "good health")
        job.end()
        self.assertEqual(self.health()[0], 1)

    def test_the_metrics_are_in_the_collectors_file_for_as_long_as_dirwatch_runs(self):
        def metrics():
            self.output_of(METRICS)
            return lines_of(Path("textfile/dirwatch.prom").read_text())

        os.mkdir("textfile")
        job = self.paste_watcher(SERVE)
        write("in/a")
        wait_until(lambda: "dirwatch_delivered_total 1" in metrics(), "the count")
        job.end()
        self.paste(METRICS).wait()
        self.assertEqual(list(Path("textfile").glob("*.prom")), [])


class Instances(UnprivilegedCase):
    def test_three_share_the_files_and_take_up_those_of_one_that_is_killed(self):
        write("load", '#!/bin/sh\nprintf "%s\\0" "$1" >> loaded; echo "$1"\n')
        text = self.changed(recipe("Several instances on one folder")[0], "5s", "200ms")
        victim, *others = [self.paste_watcher(text) for _ in range(3)]
        names = numbered(2000)
        for name in names:
            write(f"in/{name}")
        victim.out.wait_for("\n", 50)
        victim.end(signal.SIGKILL)
        wait_until(lambda: len(os.listdir("done")) >= len(names), "every move")
        for job in others:
            job.end()
            self.assertNotEqual(job.out.text, "")
        self.assertEqual(sorted(os.listdir("done")), names)
        runs = Counter(self.loaded())
        self.assertEqual(sorted(runs), [f"in/{name}" for name in names])
        in_hand = lines_of(victim.out.text)[-1].removeprefix(f"{self.dir}/")
        self.assertIn(runs - Counter(set(runs)), ({}, {in_hand: 1}))
