"""The systemd unit, and the hot folder that dirwatch-recipes(7) runs with it."""

import configparser
import os
import re
import shlex
import signal
import socket
import subprocess

from facilities import require_tool
from harness import DIRWATCH, PATIENCE, REPOSITORY, wait_until, write
from manual import help_text
from pasting import RecipeCase, recipe

UNITS = {manager: (REPOSITORY / "packaging" / manager / "dirwatch@.service").read_text()
         for manager in ("system", "user")}
FOLDERS, INSTANCE_FILE, ENABLE, STATUS = recipe("A HOT FOLDER UNDER SYSTEMD")


def words_of(value):
    """Splits a $VARIABLE as systemd does. Unlike a shell, it takes a backslash as an escape
    inside any quotes too, and before any character."""
    pieces = re.findall(r"""(?:"(?:\\.|[^"])*"|'(?:\\.|[^'])*'|\\.|\S)+""", value)
    unquoted = (re.sub(r"""(\\.)|"((?:\\.|[^"])*)"|'((?:\\.|[^'])*)'""", r"\1\2\3", piece)
                for piece in pieces)
    return [re.sub(r"\\(.)", r"\1", word) for word in unquoted]


class Service(RecipeCase):
    def setUp(self):
        super().setUp()
        self.environment["XDG_RUNTIME_DIR"] = str(self.dir / "run")
        os.mkdir("run", 0o700)
        specifiers = {"%i": ENABLE.split("@")[1].strip(), "%E": f"{self.dir}/.config",
                      "%S": f"{self.dir}/state", "%t": f"{self.dir}/run"}
        unit = configparser.ConfigParser(interpolation=None)
        unit.read_string(re.sub("%.", lambda match: specifiers[match[0]], UNITS["user"]))
        self.service = unit["Service"]
        self.output_of(FOLDERS)
        write(".config/dirwatch/hot.conf", INSTANCE_FILE)

    def start_service(self):
        """Does what a user's manager does, up to the notice of readiness."""
        os.makedirs(f"state/{self.service['StateDirectory']}", exist_ok=True)
        os.makedirs(f"run/{self.service['RuntimeDirectory']}", exist_ok=True)
        with open(self.service["EnvironmentFile"]) as file:
            variables = dict(word.split("=", 1) for word in shlex.split(file.read()))
        command = []
        for word in shlex.split(self.service["ExecStart"]):
            command += words_of(variables[word[1:]]) if word.startswith("$") else [word]
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.bind("run/notify")
            manager.settimeout(PATIENCE)
            self.environment["NOTIFY_SOCKET"] = str(self.dir / "run/notify")
            job = self.launch(*command)
            self.assertEqual(manager.recv(100), b"READY=1")
        os.remove(self.environment.pop("NOTIFY_SOCKET"))
        return job

    def test_systemd_accepts_the_unit_for_the_system_and_for_a_user(self):
        require_tool("systemd-analyze")
        for manager, text in UNITS.items():
            # It insists that the program exists, and looks only where programs are installed.
            unit = write("units/dirwatch@.service",
                         self.changed(text, "ExecStart=dirwatch ", f'ExecStart="{DIRWATCH}" '))
            verdict = subprocess.run(
                ["systemd-analyze", f"--{manager}", "--man=no", "verify", unit],
                env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                timeout=PATIENCE)
            self.assertEqual(verdict.returncode, 0, verdict.stdout)
            self.assertNotIn("dirwatch", verdict.stdout)

    def test_the_units_differ_only_in_what_a_users_manager_cannot_do(self):
        system, user = ({line for line in text.splitlines() if not line.startswith("#")}
                        for text in UNITS.values())
        self.assertEqual(system - user,
                         {"AmbientCapabilities=CAP_LEASE", "WantedBy=multi-user.target"})
        self.assertEqual(user - system, {"WantedBy=default.target"})
        self.assertEqual(self.service["OOMPolicy"], "continue")

    def test_a_stop_leaves_time_for_the_drain(self):
        drain = re.search(r"--drain-timeout .*\((\d+)\)", help_text())[1]
        self.assertGreater(int(self.service["TimeoutStopSec"].removesuffix("s")), int(drain))
        self.assertEqual(self.service["KillMode"], "mixed")

    def test_the_hot_folder_loads_what_comes_while_it_runs_and_while_it_is_down(self):
        job = self.start_service()
        self.assertIn(f"{self.dir}/hot/in", self.output_of(STATUS))
        write("hot/in/a.part").rename("hot/in/a")
        wait_until(lambda: os.path.exists("hot/done/a"), "the move")
        self.assertEqual(job.end(), -signal.SIGTERM)
        self.assertRegex(job.out.text, r"\A.* new .*hot/in/a.*\n\Z")
        write("hot/in/b")
        self.start_service()
        wait_until(lambda: os.path.exists("hot/done/b"), "the move")
        self.assertEqual(self.loaded(), ["hot/in/a", "hot/in/b"])

    def test_the_hot_folder_sets_aside_what_fails(self):
        write(".config/dirwatch/hot.conf",
              self.changed(INSTANCE_FILE, "--retries", "--retry-delay 1ms --retries"))
        self.start_service()
        write("hot/in/a", "fail")
        wait_until(lambda: os.path.exists("hot/failed/a"), "the move")
        self.assertEqual(os.listdir("hot/done"), [])

    def test_a_pattern_keeps_the_backslashes_that_are_doubled(self):
        write(".config/dirwatch/hot.conf", r"""OPTIONS='hot/in -p "^\\d+\\.csv$" -x ./load'""")
        write("hot/in/d.csv", mtime=1)
        write("hot/in/1.csv", mtime=2)
        self.start_service()
        self.assertEqual(self.wait_for_loads(1), ["hot/in/1.csv"])
