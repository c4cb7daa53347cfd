"""--gitignore, with git as the judge. DIRWATCH_IGNORE_TREES sets how many trees are compared."""

import os
import random
import subprocess

from facilities import NOBODY, require_tool, without_privilege
from harness import wait_until, write
from watch_case import WatchCase, frozen, warnings_of, watched_inodes, write_old

TREES = int(os.environ.get("DIRWATCH_IGNORE_TREES", 40))
NAMES = ["a", "b", "ab", "ba", "a.o", "b.o", ".a", "A", "1", "a b", "a ", " a", "#a", "!a", "*",
         "?", "[a]", "]", "-", "a\\", "\\a", "{a,b}", "é", "a\tb", os.fsdecode(b"\xe9")]
PIECES = ["a", "b", ".o", ".", "A", "1", "é", " ", "\\ ", "\t", "#", "\\#", "!", "\\!", "*", "*",
          "*", "?", "??", "\\*", "\\?", "\\[a]", "\\\\", "\\a", "{a,b}", "[ab]", "[!a]", "[^a]",
          "[a-b]", "[b-a]", "[]]", "[!]]", "[a-]", "[-a]", "[\\]]", "[A-\\]]", "[a/]", "[[a]",
          "[[:alpha:]]", "[[:digit:][:upper:]]", "[![:punct:]]", "[[:space:]-]", "[[:a]", "[a",
          "[[:wrong:]]"]


def random_pattern(chance: random.Random) -> str:
    def part() -> str:
        kind = chance.random()
        if kind < 0.15:
            return chance.choice(["**", "**", "***"])
        if kind < 0.5:
            return chance.choice(NAMES[:6])
        return "".join(chance.choices(PIECES, k=chance.randint(1, 3)))
    parts = [part() for _ in range(chance.choice([1, 1, 1, 2, 2, 3]))]
    # Older gits let "a**/b" span directories, against their own manual.
    parts = [it.replace("**", "*") if it.strip("*") else it for it in parts]
    return (chance.choice(["", "", "", "!", "!", "/", "!/", "#"]) + "/".join(parts)
            + chance.choice(["", "", "", "", "", "/", "/", "  ", "/ ", "\\", "//"]))


def random_ignore_file(chance: random.Random) -> str:
    lines = [random_pattern(chance) if chance.random() < 0.9 else ""
             for _ in range(chance.randint(1, 6))]
    newline = chance.choice(["\n", "\n", "\r\n"])
    return chance.choice(["", "", "\ufeff"]) + newline.join(lines) + chance.choice(["", newline])


def make_random_tree(chance: random.Random, top: str, depth: int) -> None:
    os.makedirs(top, exist_ok=True)
    if chance.random() < 0.6:
        write(f"{top}/.gitignore", random_ignore_file(chance))
    for name in sorted({*chance.sample(NAMES[:6], 3), *chance.sample(NAMES, 5)}):
        kind = chance.random()
        if kind < 0.1 * depth:
            make_random_tree(chance, f"{top}/{name}", depth - 1)
        elif kind > 0.95:
            os.symlink(".", f"{top}/{name}")
        else:
            write_old(f"{top}/{name}")


class IgnoreCase(WatchCase):
    def setUp(self):
        super().setUp()
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith(("GIT_", "XDG_"))}
        self.env.update(HOME=str(self.dir / "home"), GIT_CONFIG_NOSYSTEM="1")
        os.mkdir("home")

    def spawn(self, *args, **options):
        return super().spawn("-r", "--gitignore", *args, env=self.env, **options)

    def git(self, directory, *args):
        require_tool("git")
        return subprocess.run(["git", "-C", directory, *args], env=self.env, check=True,
                              capture_output=True).stdout

    def assert_same_as_git(self, directory, what=None):
        wanted = self.git(directory, "ls-files", "-z", "--others", "--exclude-standard")
        found = self.complete("--scan-only", "-0", "-f", "%P", directory).out.text
        self.assertEqual(sorted(found.split("\0")), sorted(os.fsdecode(wanted).split("\0")), what)
        return found.count("\0")


class AgainstGit(IgnoreCase):
    def test_random_trees_with_random_ignore_files(self):
        for seed in range(TREES):
            chance = random.Random(seed)
            top = f"tree{seed}"
            make_random_tree(chance, top, 4)
            self.git(top, "init", "-q", "--template=")
            write(f"{top}/.git/info/exclude", random_ignore_file(chance))
            write("home/.config/git/ignore", random_ignore_file(chance))
            self.assert_same_as_git(top, f"seed {seed}")
            # A PATH further down, unless git ignores all of it.
            kept = os.fsdecode(self.git(top, "ls-files", "-z", "--others", "--exclude-standard"))
            below = os.path.dirname(chance.choice(kept.split("\0")))
            self.assert_same_as_git(f"{top}/{below}", f"seed {seed}, in {below!r}")

    def test_a_linked_work_tree_uses_the_excludes_of_its_repository(self):
        self.git("in", "init", "-q")
        self.git("in", "-c", "user.name=a", "-c", "user.email=a@example.org",
                 "commit", "--allow-empty", "-m", "a")
        self.git("in", "worktree", "add", "../linked")
        write("in/.git/info/exclude", "*.o")
        write_old("linked/a.c", "linked/a.o")
        self.assertEqual(self.assert_same_as_git("linked"), 1)

    def test_xdg_config_home_moves_the_global_file(self):
        self.git("in", "init", "-q")
        self.env["XDG_CONFIG_HOME"] = str(self.dir / "config")
        write("config/git/ignore", "a")
        write("home/.config/git/ignore", "b\nc")
        write_old("in/a", "in/b", "in/c")
        self.assertEqual(self.assert_same_as_git("in"), 2)


class Scanning(IgnoreCase):
    def found(self, *args, **options):
        return sorted(self.scan("--exclude", "gitignore$", *args, **options))

    def test_outside_a_repository_files_above_the_path_do_not_count(self):
        write(".gitignore", "a")
        write("in/.gitignore", "b")
        write("home/.config/git/ignore", "c")
        write_old("in/a", "in/b", "in/c")
        self.assertEqual(self.found("in"), ["a"])

    def test_a_repository_inside_has_only_its_own_rules(self):
        write("in/.gitignore", "a")
        write("in/inner/.git/info/exclude", "b")
        write_old("in/a", "in/b", "in/inner/a", "in/inner/b")
        self.assertEqual(self.found("in"), ["b", "inner/a"])

    def test_a_path_is_never_ignored_itself(self):
        write(".git/info/exclude", "in\n*.o")
        write_old("in/a.c", "in/a.o", "b.o")
        self.assertEqual(self.found("in", "b.o"), ["a.c", "b.o"])

    def test_an_ignore_file_that_is_not_a_regular_file_is_not_read(self):
        write_old("in/link/a", "in/fifo/a", "in/directory/a", "in/directory/.gitignore/b")
        os.symlink(write("patterns", "a").resolve(), "in/link/.gitignore")
        os.mkfifo("in/fifo/.gitignore")
        self.assertEqual(self.found("in", "-g", "a"), ["directory/a", "fifo/a", "link/a"])

    def test_one_that_cannot_be_read_gets_one_warning(self):
        write("in/locked/.gitignore", "a").chmod(0)
        os.truncate(write("in/huge/.gitignore", "a\n"), 1 << 30)
        write_old("in/locked/a", "in/huge/a")
        process = self.watch("in", "-g", "a", "--poll", "always", "--poll-interval", "20ms",
                             wrapper=without_privilege())
        write("in/a")
        self.expect(process, "EXISTING huge/a", "EXISTING locked/a", "EXISTING a")
        huge, locked = sorted(warnings_of(process))
        self.assertIn("huge/.gitignore: it is larger than 16 MiB", huge)
        self.assertIn("locked/.gitignore: Permission denied", locked)

    def test_what_became_ignored_while_it_was_down_is_not_deleted(self):
        write_old("in/a.o", "in/build/b", "in/gone")
        self.assertEqual(len(self.found("in", "--state", "s.db")), 3)
        write("in/.gitignore", "*.o\nbuild/")
        os.unlink("in/gone")
        self.assertEqual(self.found("in", "--state", "s.db", "-e", "both"), ["gone"])


class Watching(IgnoreCase):
    def follow(self, *args):
        return self.watch(*args, "-e", "both", "--no-initial-scan", "--exclude", "gitignore")

    def is_watched(self, process, path):
        return os.stat(path).st_ino in watched_inodes(process)

    def test_ignored_files_give_no_event_and_ignored_directories_take_no_watch(self):
        write("in/.gitignore", "*.o\nbuild/")
        write_old("in/build/deep/old", "in/.git/objects/old", "in/.git/info/exclude")
        process = self.follow("in")
        for path in "a.o", "build/a", ".git/index", "new/build/a", "new/a.o", "a.c":
            write(f"in/{path}")
        self.expect(process, "CLOSE_WRITE a.c")
        for path in "build", "build/deep", ".git/objects", "new/build":
            self.assertFalse(self.is_watched(process, f"in/{path}"), path)
        self.expect_no_more(process)

    def test_a_new_directory_brings_its_own_ignore_file(self):
        process = self.follow("in")
        write("new/.gitignore", "*.o")
        write_old("new/a.o", "new/a.c")
        os.rename("new", "in/new")
        self.expect(process, "MOVED_TO new/a.c")
        self.expect_no_more(process)

    def check_change(self, ignore_file):
        write_old("in/a.o", "in/build/b")
        process = self.follow("in")
        with frozen(process):
            write(ignore_file, "*.o\nbuild/")
            write("in/next.o")
            write("in/build/next")
            os.unlink("in/a.o")
            write("in/a.c")
        self.expect(process, "CLOSE_WRITE a.c")
        wait_until(lambda: not self.is_watched(process, "in/build"), "its watch to go")
        write(ignore_file, "*.o")
        self.expect_in_any_order(process, "EXISTING build/b", "EXISTING build/next")
        os.unlink(ignore_file)
        self.expect(process, "EXISTING next.o")
        self.expect_no_more(process)

    def test_a_change_holds_for_the_very_next_event_and_deletes_nothing(self):
        self.check_change("in/.gitignore")

    def test_so_does_one_above_the_path(self):
        os.mkdir(".git")
        self.check_change(".gitignore")

    def test_so_does_one_to_the_excludes_of_the_repository(self):
        os.mkdir("in/.git")
        self.check_change("in/.git/info/exclude")

    def test_so_does_one_to_the_global_file(self):
        self.check_change("home/.config/git/ignore")

    def test_a_poll_takes_up_a_change_too(self):
        write_old("in/a.o", "in/build/b")
        write("in/.gitignore", "build/")
        process = self.follow("in", "--poll", "always", "--poll-interval", "20ms")
        os.rename(write("draft", "*.o"), "in/.gitignore")
        self.expect(process, "EXISTING build/b")
        self.expect_no_more(process)


class AnotherUsersTree(IgnoreCase):
    """dirwatch is root. The secret, taken as a pattern, would hide the file of its name."""

    def setUp(self):
        super().setUp()
        if os.geteuid() != 0:
            self.skipTest("needs root")
        os.chmod(".", 0o755)
        write_old("in/secret")
        write("private", "secret\n").chmod(0o600)
        write("closed/open", "secret\n").chmod(0o644)
        os.chmod("closed", 0o700)
        os.chown("in", NOBODY, NOBODY)

    def assert_unread(self, name):
        run = self.complete("--scan-only", "-f", "%P", "-g", "secret", "in")
        self.assertEqual(run.lines, ["secret"])
        self.assert_one_warning(run, f"cannot read .*{name}: not everyone who can write")
        self.assertNotIn("secret", run.err.text)

    def test_links_from_gits_files(self):
        for name in ".git", "g/commondir", "g/info/exclude":
            for target in "private", "closed/open":
                with self.subTest(name=name, target=target):
                    write("in/.git", "gitdir: g")
                    link = write(f"in/{name}")
                    link.unlink()
                    link.symlink_to(self.dir / target)
                    self.assert_unread(name)
                    link.unlink()

    def test_a_pointer_to_a_private_repository(self):
        write("closed/info/exclude", "secret\n")
        write("in/.git", "gitdir: ../closed")
        self.assert_unread("exclude")

    def test_a_private_file_under_the_name_of_an_ignore_file(self):
        os.rename("private", "in/.gitignore")
        self.assert_unread(".gitignore")

    def test_a_folder_of_roots_in_which_others_can_write(self):
        os.chown("in", 0, 0)
        os.makedirs("in/.git/info")
        os.symlink(self.dir / "private", "in/.git/info/exclude")
        for mode in 0o1777, 0o775:
            os.chmod("in", mode)
            self.assert_unread("exclude")

    def test_the_owners_own_files_and_open_ones_count(self):
        write_old("in/a", "in/b")
        os.chown(write("in/.gitignore", "a"), NOBODY, NOBODY)
        os.chmod("in/.gitignore", 0o600)
        os.chmod("private", 0o644)
        os.makedirs("in/.git/info")
        os.symlink(self.dir / "private", "in/.git/info/exclude")
        self.assertEqual(sorted(self.scan("in")), [".gitignore", "b"])


class Limits(IgnoreCase):
    def test_a_file_with_too_many_rules_is_left_out(self):
        write_old("in/a")
        for text in "a\n" * 250_001, "a\n" + "b/" * 250_000:
            write("in/.gitignore", text)
            run = self.complete("--scan-only", "-f", "%P", "-g", "a", "in")
            self.assertEqual(run.lines, ["a"])
            self.assert_one_warning(run, "more than 250000 lines and slashes")


class IndexAndSettings(IgnoreCase):
    def setUp(self):
        super().setUp()
        self.git("in", "init")

    def test_random_trees_with_tracked_files(self):
        for seed in range(TREES):
            chance = random.Random(seed)
            top = f"tree{seed}"
            make_random_tree(chance, top, 3)
            self.git(top, "init")
            files = self.git(top, "ls-files", "-z", "--others").split(b"\0")[:-1]
            self.git(top, "update-index", "--add", "--", *chance.sample(files, len(files) // 6))
            self.git(top, "config", "core.ignorecase", chance.choice(["no", "yes"]))
            self.git(top, "config", "core.excludesFile", "~/hidden")
            write("home/hidden", random_ignore_file(chance))
            ignored = self.git(top, "ls-files", "-z", "-oi", "--exclude-standard").split(b"\0")
            found = self.complete("--scan-only", "-0", "-f", "%P", top).out.text.split("\0")[:-1]
            self.assertEqual(set(map(os.fsencode, found)), set(files) - set(ignored), seed)

    def test_only_the_tracked_files_of_an_ignored_directory_count(self):
        write("in/.gitignore", "build/\n!*.c\n")
        write_old("in/src/build/a/kept.c", "in/src/build/a/other.c", "in/src/build/b/other.c")
        self.git("in", "add", "-f", "src/build/a/kept.c")
        self.assertEqual(self.scan("in/src"), ["build/a/kept.c"])

    def test_changes_take_effect_while_watching(self):
        write("in/.git/info/exclude", "build\n")
        write("in/.git/hidden", "B.TXT\n")
        write_old("in/build/a", "in/b.txt")
        self.git("in", "config", "core.excludesFile", ".git/hidden")
        self.git("in", "config", "--global", "core.ignorecase", "true")
        process = self.watch("in")
        self.git("in", "add", "-f", "build/a")
        self.expect(process, "EXISTING build/a")
        write("in/build/other")
        write("in/build/a")
        self.expect(process, "CLOSE_WRITE build/a")
        self.git("in", "config", "--global", "core.ignorecase", "false")
        self.expect(process, "EXISTING b.txt")
        self.expect_no_more(process)

    def test_without_git_the_ignore_files_decide(self):
        write("in/.git/info/exclude", "a\n")
        write_old("in/a", "in/b")
        self.git("in", "add", "-f", "a")
        self.env["GIT_DIR"] = "/nowhere"
        self.assertEqual(self.scan("in"), ["a", "b"])
        self.env["PATH"] = str(self.dir / "home")
        self.assertEqual(self.scan("in"), ["b"])

    def test_nothing_that_the_tree_names_is_run(self):
        trap = write("home/git", f"#!/bin/sh\ntouch {self.dir}/ran\nexit 1\n").resolve()
        trap.chmod(0o755)
        write_old("in/a", "in/sub/b")
        self.git("in", "add", ".")
        self.git("in", "-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-m", "a")
        # With a sparse index whose tree is missing, git turns to the remote of a partial clone.
        self.git("in", "sparse-checkout", "set", "--cone", "--sparse-index", "other")
        tree = self.git("in", "rev-parse", "HEAD:sub").decode().strip()
        os.remove(f"in/.git/objects/{tree[:2]}/{tree[2:]}")
        for name, value in (("remote.origin.url", self.dir), ("remote.origin.promisor", "true"),
                            ("remote.origin.uploadpack", trap), ("protocol.allow", "always"),
                            ("core.pager", trap), ("pager.ls-files", trap),
                            ("core.fsmonitor", trap)):
            self.git("in", "config", name, value)
        self.assertEqual(self.scan("in"), ["a"])
        self.env["PATH"] = "home:" + self.env["PATH"]
        self.assertEqual(self.scan("in"), ["a"])
        self.assertFalse(os.path.exists("ran"))
