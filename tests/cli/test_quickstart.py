"""The set-up script, with stand-ins for every program that would change something."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import PATIENCE, REPOSITORY, Case, lines_of, write

NOISY = 'echo "${0##*/} $*" >> calls; echo chatter; cat >/dev/null'


def stand_in(path, script):
    write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)


class Quickstart(Case):
    def setUp(self):
        super().setUp()
        os.makedirs("my clone/packaging")
        shutil.copy(REPOSITORY / "packaging/quickstart", "my clone/packaging")
        write("calls", "")
        for name in "apt-get", "cmake", "ctest":
            stand_in(f"bin/{name}", NOISY)
        stand_in("bin/sudo", 'printf "sudo " >> calls; "$@"')
        stand_in("bin/id", 'echo "${USER_ID:-0}"')
        stand_in("bin/dpkg-query", 'case " $MISSING " in *" $4 "*) exit 1; esac; echo installed')
        stand_in("my clone/build/dirwatch", 'printf "<%s>" "$@"; cat; exit 2')
        for name in "cat", "dirname", "env", "grep", "nproc":
            os.symlink(shutil.which(name), f"bin/{name}")

    def quickstart(self, *args, **variables):
        return subprocess.run(["my clone/packaging/quickstart", *args], input="stdin", text=True,
                              env={"PATH": str(self.dir / "bin"), **variables},
                              capture_output=True, timeout=PATIENCE)

    def calls(self, word=""):
        return [call for call in lines_of(Path("calls").read_text()) if word in call]

    def test_dirwatch_gets_the_arguments_stdin_and_stdout_and_gives_the_status(self):
        done = self.quickstart("watch", "a b", "-g", "*", MISSING="cmake")
        self.assertEqual((done.stdout, done.returncode), ("<a b><-g><*>stdin", 2))
        self.assertTrue(self.calls("-DBUILD_TESTING=OFF"))

    def test_only_what_the_build_lacks_is_installed_and_it_is_named(self):
        done = self.quickstart("watch", "in", MISSING="libfmt-dev zsh")
        self.assertIn("installing libfmt-dev\n", done.stderr)
        self.assertRegex(self.calls("apt-get")[-1], r"^apt-get .*install( -\S+)* libfmt-dev$")

    def test_a_user_needs_sudo_only_if_something_is_missing(self):
        self.quickstart("watch", "in", USER_ID="1000")
        self.assertEqual(self.calls("sudo") + self.calls("apt-get"), [])
        self.quickstart("watch", "in", USER_ID="1000", MISSING="g++")
        self.assertRegex(self.calls("apt-get")[-1], r"^sudo apt-get .* g\+\+$")

    def test_a_user_without_sudo_is_told_what_to_do(self):
        os.remove("bin/sudo")
        done = self.quickstart("watch", "in", USER_ID="1000", MISSING="make")
        self.assertRegex(done.stderr, "make\n.*as root")
        self.assertEqual((self.calls(), done.returncode), ([], 1))

    def test_on_another_system_the_packages_are_named(self):
        os.remove("bin/apt-get")
        self.assertIn("libpcre2-dev", self.quickstart("watch", "in").stderr)
        self.assertTrue(self.calls("cmake --build"))

    def test_the_tests_get_their_packages_and_the_compiler_flags(self):
        done = self.quickstart("test", MISSING="zsh", CXXFLAGS="-Werror -g")
        self.assertEqual(done.returncode, 0)
        self.assertTrue(self.calls("apt-get")[-1].endswith(" zsh"))
        self.assertTrue(self.calls("-DBUILD_TESTING=ON -DCMAKE_CXX_FLAGS=-Werror -g"))
        self.assertRegex(self.calls()[-1], "^ctest .*--output-on-failure")

    def test_a_failed_build_ends_it(self):
        stand_in("bin/cmake", '[ "$1" != --build ]')
        self.assertEqual(self.quickstart("test").returncode, 1)
        self.assertEqual(self.calls("ctest"), [])

    def test_bad_usage_does_nothing(self):
        for args in [], ["watch"], ["wach", "in"]:
            done = self.quickstart(*args)
            self.assertRegex(done.stderr, "^usage: ")
            self.assertEqual((self.calls(), done.returncode), ([], 1))
