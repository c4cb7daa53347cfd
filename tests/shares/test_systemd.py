"""The system unit and the user unit, as they are packaged, under a live systemd."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import REPOSITORY, write
from share_case import ShareCase, on_each

SCOPES = ["system", "user"]
UNIT = "dirwatch@test.service"
NOBODY = 65534
AS_USER = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
           "env", "XDG_RUNTIME_DIR=/run/user"]
USER_MANAGER = f"""\
[Service]
Type=notify
User={NOBODY}
Delegate=yes
RuntimeDirectory=user
TimeoutStartSec=infinity
Environment=HOME={{0}}/home XDG_RUNTIME_DIR=/run/user
Environment=SYSTEMD_UNIT_PATH={{0}}/home/units SYSTEMD_GENERATOR_PATH=/nonexistent
ExecStart=/lib/systemd/systemd --user --unit=basic.target
"""
LOAD = """\
cd "$(dirname "$0")"
echo "began ${1##*/}" >>log
while [ -e gate ]; do sleep 1; done
echo "ended ${1##*/}" >>log
"""


class Units(ShareCase):
    turn = 3

    def boot(self, scope, options="", override=""):
        """Starts a manager that has the unit, and the few targets that any service needs."""
        self.dir.chmod(0o777)
        units, conf = ("units", "conf") if scope == "system" else ("home/units",
                                                                   "home/.config/dirwatch")
        for directory in {"units", units}:
            for target in ("sysinit", "basic", "shutdown"):
                write(f"{directory}/{target}.target", "[Unit]\nDefaultDependencies=no\n")
        os.mkdir("conf")
        shutil.copy(REPOSITORY / "packaging" / scope / "dirwatch@.service", units)
        write(f"{units}/{UNIT}.d/override.conf", f"[Service]\n{override}\n")
        write(f"{conf}/test.conf",
              f"OPTIONS={options} {self.dir}/in -x sh {write(self.dir / 'load', LOAD)}\n")
        write("units/user.service", USER_MANAGER.format(self.dir))
        write("log", "").chmod(0o666)

        manager = subprocess.Popen([Path(REPOSITORY, "tests/shares/manager"), self.dir])
        self.addCleanup(manager.wait)
        self.addCleanup(manager.kill)
        namespaces = f"/proc/{manager.pid}/ns"
        self.inside = ["nsenter", f"--mount={namespaces}/mnt",
                       f"--pid={namespaces}/pid_for_children"]
        self.wait_until(Path(f"/proc/{manager.pid}/root/run/systemd/private").exists, "systemd")
        self.scope = []
        if scope == "user":
            subprocess.run(["chown", "-R", str(NOBODY), "home"], check=True)
            self.systemctl("start", "user.service")
            self.inside += AS_USER
            self.scope = ["--user"]

    def run_inside(self, *command):
        return subprocess.check_output([*self.inside, *command], text=True).strip()

    def systemctl(self, *args):
        return self.run_inside("systemctl", *self.scope, *args)

    def show(self, name):
        return self.systemctl("show", "--value", "--property", name, UNIT)

    def send(self, command):
        socket = f"/run{'/user' if self.scope else ''}/dirwatch/test/control"
        return self.run_inside("/usr/local/bin/dirwatch", "--control", socket, "--send", command)

    def log(self):
        return Path("log").read_text().splitlines()

    def deliver(self, name):
        write(f"in/{name}")
        self.wait_until(lambda: f"ended {name}" in self.log(), name)

    def wait_for_restart(self):
        self.wait_until(lambda: (self.show("NRestarts"), self.show("SubState")) == ("1", "running"),
                        "the restart")

    @on_each(*SCOPES)
    def test_start_returns_once_the_watches_are_in_place(self, scope):
        # A file that came before the watches would never be run.
        self.boot(scope, "--init-delay 10 --no-initial-scan")
        self.systemctl("start", UNIT)
        self.deliver("a")
        self.assertEqual(self.send("health"), "Healthy.")

    @on_each(*SCOPES)
    def test_stop_lets_a_command_finish(self, scope):
        self.boot(scope)
        self.systemctl("start", UNIT)
        write("gate")
        write("in/a")
        self.wait_until(self.log, "the command")
        self.systemctl("stop", "--no-block", UNIT)
        self.wait_until(lambda: self.show("SubState") == "stop-sigterm", "the signal")
        os.unlink("gate")
        self.wait_until(lambda: self.show("ActiveState") == "inactive", "a clean stop")
        self.assertEqual(self.log(), ["began a", "ended a"])
        self.systemctl("start", UNIT)
        self.deliver("b")
        self.assertEqual(self.log()[2:], ["began b", "ended b"])

    @on_each(*SCOPES)
    def test_it_is_started_again_after_a_kill(self, scope):
        self.boot(scope)
        self.systemctl("start", UNIT)
        self.deliver("a")
        self.send("checkpoint")
        self.systemctl("kill", "--kill-whom=main", "--signal=KILL", UNIT)
        self.deliver("b")
        self.wait_for_restart()
        self.assertEqual(self.log(), ["began a", "ended a", "began b", "ended b"])

    @on_each(*SCOPES)
    def test_the_watchdog_is_fed_and_ends_a_frozen_dirwatch(self, scope):
        self.boot(scope, override="WatchdogSec=30\nLimitCORE=0")
        self.systemctl("start", UNIT)
        feedings = set()
        self.wait_until(lambda: feedings.add(self.show("WatchdogTimestampMonotonic"))
                        or len(feedings) > 3, "three more feedings")
        self.assertEqual(self.show("NRestarts"), "0")
        self.systemctl("kill", "--kill-whom=main", "--signal=STOP", UNIT)
        self.wait_for_restart()
        self.deliver("a")
