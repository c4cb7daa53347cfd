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

UNIT = (REPOSITORY / "packaging/dirwatch@.service").read_text()
FOLDERS, INSTANCE_FILE, ENABLE, STATUS = recipe("A HOT FOLDER UNDER SYSTEMD")


class Service(RecipeCase):
    def setUp(self):
        super().setUp()
        self.environment["XDG_RUNTIME_DIR"] = str(self.dir / "run")
        os.mkdir("run", 0o700)
        specifiers = {"%i": ENABLE.split("@")[1].strip(), "%E": f"{self.dir}/.config",
                      "%S": f"{self.dir}/state", "%t": f"{self.dir}/run"}
        unit = configparser.ConfigParser(interpolation=None)
        unit.read_string(re.sub("%.", lambda match: specifiers[match[0]], UNIT))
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
            command += shlex.split(variables[word[1:]]) if word.startswith("$") else [word]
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
        # It insists that the program exists, and looks only where programs are installed.
        unit = write("units/dirwatch@.service",
                     self.changed(UNIT, "ExecStart=dirwatch ", f'ExecStart="{DIRWATCH}" '))
        for manager in "--system", "--user":
            verdict = subprocess.run(
                ["systemd-analyze", manager, "--man=no", "verify", unit], env=self.environment,
                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=PATIENCE)
            self.assertEqual(verdict.returncode, 0, verdict.stdout)
            self.assertNotIn("dirwatch", verdict.stdout)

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
