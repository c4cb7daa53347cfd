"""-g, with bash as the judge. DIRWATCH_GLOBS sets how many random globs are compared."""

import os
import random
import subprocess

from facilities import require_tool
from watch_case import WatchCase, write_old

GLOBS = int(os.environ.get("DIRWATCH_GLOBS", 300))
PIECES = ["a", "b", "1", "0", "-", ".", "..", ",", "{", "}", "{}", "*", "?", "[ab]", "[!a]",
          "\\{", "\\}", "\\,"]
ENDS = ["1", "3", "10", "0", "-2", "01", "-02", "+2", "a", "c", "e", ""]


def random_glob(chance, depth=2):
    def piece():
        kind = chance.random()
        if kind < 0.3 and depth > 0:
            choices = [random_glob(chance, depth - 1) for _ in range(chance.randint(1, 3))]
            return "{" + ",".join(choices) + "}"
        if kind < 0.45:
            ends = chance.choice([ENDS[:8], ENDS[:8], ENDS[8:11], ENDS])
            return "{" + "..".join(chance.choices(ends, k=2)) + chance.choice(
                ["", "", "", "..2", "..-3", "..0"]) + "}"
        return chance.choice(PIECES)
    return "".join(piece() for _ in range(chance.randint(0, 1 + depth)))


def words_in_bash(settings, glob):
    done = subprocess.run(["bash", "-c", f'{settings}; printf "%s\\n" {glob}'], cwd="in",
                          env={**os.environ, "LC_ALL": "C"}, check=True, capture_output=True,
                          text=True)
    return done.stdout.split()


class AgainstBash(WatchCase):
    def test_random_globs(self):
        require_tool("bash")
        chance = random.Random(1)
        names, matches = set(), 0
        for _ in range(GLOBS):
            glob = random_glob(chance)
            words = words_in_bash("set -f", glob)
            if not 0 < len(words) < 5000:
                continue
            # The names from earlier globs are the near misses for this one.
            for word in chance.choices(words, k=3):
                name = word.replace("[ab]", "a").replace("[!a]", "b").replace("*", "1a")
                if name.strip("."):
                    names.add(name.replace("?", "0"))
                    write_old("in/" + name.replace("?", "0"))
            wanted = names.intersection(words_in_bash("shopt -s dotglob nullglob", glob))
            self.assertEqual(set(self.scan("in", f"--glob={glob}")), wanted, glob)
            matches += len(wanted)
        self.assertGreater(matches, GLOBS)

    def test_two_asterisks_span_directories_only_as_a_whole_part(self):
        require_tool("bash")
        directories = ["", "logs/", "logs1/", "logs/a/", "logs/a/logs/", "a/", "a/logs/"]
        files = {it + name for it in directories for name in ("x.c", "logsx.c", "ax.c")}
        write_old(*("in/" + it for it in files))
        parts = ["**", "**", "***", "*", "logs", "a", "logs**", "**s", "l**s", "{a,**}", "*{*,s}",
                 "?**", "[al]**", "\\***"]
        ends = ["x.c", "**", "***", "**.c", "logs**", "*"]
        chance = random.Random(1)
        globs = ["logs**/x.c", "logs/**.c", "**/logs/**", "***/x.c"]
        globs += ["/".join([*chance.choices(parts, k=chance.randint(1, 3)), chance.choice(ends)])
                  for _ in range(GLOBS // 3)]
        for glob in globs:
            wanted = files.intersection(words_in_bash("shopt -s globstar nullglob", glob))
            self.assertEqual(set(self.scan("in", "-r", f"--glob={glob}")), wanted, glob)


class Globs(WatchCase):
    def test_nested_braces_and_ranges(self):
        write_old("in/a.tar.gz", "in/a.tar.bz2", "in/a.zip", "in/part3.csv", "in/part9999.csv")
        self.assertEqual(self.scan("in", "-g", "*.{tar.{gz,xz},zip}"), ["a.tar.gz", "a.zip"])
        self.assertEqual(self.scan("in", "-g", "part{1..3}.csv"), ["part3.csv"])
        self.assertEqual(self.scan("in", "-g", "part{1..10000}.csv"), ["part3.csv", "part9999.csv"])

    def test_too_many_words_are_refused(self):
        for glob in ("{1..999999999}", "{0..10000}", "{a,b}" * 60, "{1..9999}{1..9999}",
                     "{-9223372036854775808..9223372036854775807}"):
            self.assert_refused("in", "-g", glob, cause="bad glob .* more than 10000 names")
        self.assert_refused("in", "-g", "{a," * 200 + "}" * 200, cause="nest more than 100 deep")

    def test_an_exclamation_mark_excludes(self):
        write_old("in/!a", "in/a.csv", "in/b.csv", "in/c.txt")
        self.assertEqual(self.scan("in", "-g", "!*.csv"), ["!a", "c.txt"])
        self.assertEqual(self.scan("in", "-g", "!b*", "-g", "*.csv", "--until", "ready"), ["a.csv"])
        self.assertEqual(self.scan("in", "-g", "\\!*"), ["!a"])

    def test_ignore_temp_skips_the_litter_of_desktops_and_servers(self):
        write_old("in/Thumbs.db", "in/Desktop.ini", "in/@eaDir/a.jpg", "in/a.iso.!qB", "in/a.db")
        self.assertEqual(self.scan("in", "-r", "--ignore-temp"), ["a.db"])
