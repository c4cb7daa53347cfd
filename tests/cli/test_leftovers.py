"""The hidden names and seals of dirwatch 1.2.0 are recovered; states/README.md has their story."""

import os
import subprocess
from pathlib import Path

from delivery_case import contents
from faults import preloading
from loading import DONE, FAILED, LoadCase

WITH = ("--with", "{}.sum")
PAIR = {"a": "one", "a.sum": "sum"}


class Leftovers(LoadCase):
    def unpack(self, case):
        archive = Path(__file__).parent / "states" / "leftovers.tar.gz"
        subprocess.run(["tar", "-xpzf", archive, "--no-same-owner", "--warning=no-timestamp",
                        "--strip-components=1", case], check=True)

    def recover(self, *args):
        """Leaves the inbox empty, and returns the loads that it took."""
        self.scan(*args, *self.load(), wrapper=preloading("fixed_identity.cpp"))
        self.assertEqual(os.listdir("in"), [])
        return self.loads()

    def test_a_taken_file_gets_its_name_back(self):
        self.unpack("taken")
        self.assertEqual(self.recover(*DONE), ["a=one"])
        self.assertEqual(contents("done"), {"a": "one"})

    def test_so_does_one_whose_name_is_in_two_parts(self):
        self.unpack("more")
        self.assertEqual(self.recover(*DONE), ["n" * 250 + "=one"])
        self.assertEqual(contents("done"), {"n" * 250: "one"})

    def test_a_taken_file_with_a_seal_and_a_companion_lacks_only_its_move(self):
        self.unpack("with")
        self.assertEqual(self.recover(*WITH, *DONE), [])
        self.assertEqual(contents("done"), PAIR)

    def test_a_sent_file_follows_its_companion(self):
        self.unpack("sent")
        self.assertEqual(self.recover(*WITH, *DONE), [])
        self.assertEqual(contents("done"), PAIR)

    def test_a_sent_file_that_had_failed_is_set_aside(self):
        self.unpack("sent-failed")
        self.assertEqual(self.recover(*WITH, *DONE, *FAILED), [])
        self.assertEqual((contents("done"), contents("failed")), ({}, PAIR))

    def test_a_spent_file_is_deleted_with_its_companion(self):
        self.unpack("spent")
        self.assertEqual(self.recover(*WITH, "--delete-done"), [])

    def test_a_spent_folder_is_deleted(self):
        self.unpack("spent-folder")
        run = self.scan("--folders", "--settle", 0, "--delete-done", "-x", "echo",
                        wrapper=preloading("fixed_identity.cpp"))
        self.assertEqual((run.lines, os.listdir("in")), ([], []))

    def test_a_sealed_file_lacks_only_its_move(self):
        self.unpack("seal")
        self.assertEqual(self.recover(*DONE), [])
        self.assertEqual(contents("done"), {"a": "one"})

    def test_a_kept_file_goes_after_its_hour(self):
        self.unpack("kept")
        self.assertEqual(self.recover("--delete-done"), [])

    def test_a_kept_file_that_has_grown_is_loaded_again(self):
        self.unpack("kept")
        [kept] = Path("in").glob(".dirwatch-kept-*")
        with open(kept, "a") as file:
            file.write("+more")
        self.assertEqual(self.recover("--delete-done"), ["a=one+more"])
