"""~/ in the places where a shell does not expand it."""

import os

from delivery_case import DeliveryCase, contents, put
from harness import write


class Home(DeliveryCase):
    def spawn(self, *args, **options):
        options.setdefault("env", {**os.environ, "HOME": str(self.dir / "home")})
        return super().spawn(*args, **options)

    def test_options_operands_and_the_program(self):
        put("a", directory="home/in")
        write("home/load", '#!/bin/sh\ntest -S "$HOME/sock"\n').chmod(0o755)
        self.complete("--scan-only", "~/in", "--move-done=~/done", "--state=~/s.db", "--settle=0",
                      "--output=~/log", "--control=~/sock", "-x", "~/load")
        self.assertEqual(contents("home/done"), {"a": "a"})
        self.assertEqual(sorted(os.listdir("home")), ["done", "in", "load", "log", "s.db"])
        self.assertFalse(os.path.exists("~"))

    def test_a_list(self):
        lock = write("home/build.lock")
        write("home/list", "\ufeff  ~/build.lock \r\n")
        wait = ("--scan-only", "--until", "gone", "--fromfile=~/list")
        self.complete(*wait, status=2)
        lock.unlink()
        self.complete(*wait)

    def test_other_tildes_are_names(self):
        put("a", directory="~")
        put("b", directory="~x")
        self.assertEqual(self.complete("--scan-only", "./~/a", "~x", "-f", "%f").lines, ["a", "b"])

    def test_without_a_home_it_is_refused(self):
        self.assert_refused("~/in", env={}, cause="HOME is not set")
