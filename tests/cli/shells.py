"""Real shells with dirwatch's completions. offers(line) is what Tab offers at the line's end."""

import os
import select
import shlex
import subprocess
import unittest
from pathlib import Path

from facilities import require_tool
from harness import PATIENCE, REPOSITORY, lines_of

COMPLETIONS = REPOSITORY / "completions"
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")


def environment(home):
    return {"HOME": str(home), "PATH": f"{home}/bin:/usr/bin:/bin", "TERM": "vt100",
            "LANG": "C.UTF-8"}


class LineEditor:
    """A shell on a terminal, whose `setup` makes Ctrl-T put every match on the line."""

    def __init__(self, case, command, setup):
        require_tool(command[0])
        try:
            self._terminal, other_end = os.openpty()
        except OSError as error:
            raise unittest.SkipTest(f"needs a pseudo-terminal: {error}")
        case.addCleanup(os.close, self._terminal)
        shell = subprocess.Popen(["setsid", "--ctty", *command], env=environment(case.dir),
                                 stdin=other_end, stdout=other_end, stderr=other_end)
        case.addCleanup(shell.wait)
        case.addCleanup(shell.kill)
        os.close(other_end)
        Path(".setup").write_text(f"""{setup}
            report() {{ printf '%s\\n' "$@" > .line; echo REPORTED; }}
            report""")
        self._type(". ./.setup\n")

    def _type(self, keys):
        os.write(self._terminal, keys.encode())
        shown = b""
        while b"REPORTED" not in shown:
            if not select.select([self._terminal], [], [], PATIENCE)[0]:
                raise AssertionError(f"the shell is stuck after {shown!r}")
            shown += os.read(self._terminal, 65536)

    def offers(self, line):
        ctrl_t, ctrl_a = "\x14", "\x01"
        self._type(f"{line}{ctrl_t}{ctrl_a}report \n")
        finished, _, begun = line.rpartition(" ")
        words = lines_of(Path(".line").read_text())[len(shlex.split(finished)):]
        return {word.rstrip("/") for word in words} - {begun}


def bash(case):
    if not BASH_COMPLETION.exists():
        raise unittest.SkipTest("bash-completion is not installed")
    return LineEditor(case, ["bash", "--norc", "-i"], f"""
        . {BASH_COMPLETION}
        . {shlex.quote(str(COMPLETIONS))}/dirwatch.bash
        bind '"\\C-t": insert-completions'""")


def zsh(case):
    return LineEditor(case, ["zsh", "-f", "-i"], f"""
        fpath=({shlex.quote(str(COMPLETIONS))} $fpath)
        autoload -U compinit && compinit -u -D
        _every_match() {{ _main_complete; compstate[insert]=all; compstate[list]= }}
        zle -C every-match complete-word _every_match
        bindkey -e '^T' every-match""")


class Fish:
    def __init__(self, case):
        require_tool("fish")
        self._environment = environment(case.dir)

    def offers(self, line):
        done = subprocess.run(
            ["fish", "--no-config", "-c",
             "set fish_complete_path; source $argv[1]; complete -C $argv[2]",
             COMPLETIONS / "dirwatch.fish", line],
            env=self._environment, capture_output=True, text=True, timeout=PATIENCE)
        if done.stderr:
            raise AssertionError(done.stderr)
        return {offer.split("\t")[0].rstrip("/") for offer in lines_of(done.stdout)}
