"""The control socket and its protocol, with clients that behave and clients that do not."""

import json
import os
import random
import re
import shutil
import signal
import socket
import stat
import subprocess
import unittest
from pathlib import Path

from delivery_case import CONTROL, STATE, DeliveryCase, ask, numbered, with_descriptors
from harness import PATIENCE, REPOSITORY, write

LIMIT = 64 * 1024


class TheSocket(DeliveryCase):
    def test_it_is_private_whatever_the_umask_and_gone_after_the_run(self):
        watcher = self.start(*CONTROL, umask=0)
        self.assertEqual(os.stat("sock").st_mode, stat.S_IFSOCK | 0o600)
        self.terminate(watcher)
        self.scan(*CONTROL)
        self.assertEqual(os.listdir(), ["in"])

    def test_a_live_one_gives_status_4_and_a_dead_one_is_replaced(self):
        first = self.start(*CONTROL)
        self.assert_refused("in", *CONTROL, status=4, cause="sock.*in use")
        self.assert_has(ask("status"), requested_watches=0)
        first.kill()
        self.start("in", *CONTROL)
        self.assert_has(ask("status"), requested_watches=1)

    def test_any_other_file_is_left_alone(self):
        write("file", "mine")
        os.mkfifo("fifo")
        os.symlink("nowhere", "link")
        for name in ("file", "fifo", "link", "in"):
            with self.subTest(name):
                before = os.lstat(name)
                self.assert_refused("--control", name, cause="not a socket")
                self.assertEqual(os.lstat(name), before)

    def test_the_socket_of_a_successor_is_not_removed_at_exit(self):
        first = self.start(*CONTROL)
        os.remove("sock")
        self.start("in", *CONTROL)
        self.terminate(first)
        self.assert_has(ask("status"), requested_watches=1)

    def test_an_unusable_name_is_explained(self):
        self.assert_refused("--control", "s" * 200, cause="longer than the limit")
        self.assert_refused("--control", "no/sock", cause="No such file")


class Protocol(DeliveryCase):
    def setUp(self):
        super().setUp()
        self.watcher = self.start("in", *CONTROL, *STATE, "-f", "%f")

    def assert_undisturbed(self):
        write("in/a")
        self.assert_has(ask("status"), state="running")
        self.assertEqual(self.watcher.finish(), ["a"])

    @unittest.skipUnless(shutil.which("socat"), "socat is not installed")
    def test_socat_can_drive_it(self):
        commands = ["stop", "add", "start", "remove", "resume", "checkpoint", "reset", "status"]
        requests = "\r\n\n".join(json.dumps({"command": command, "path": f"{self.dir}/more"})
                                 for command in commands)
        replies = subprocess.run(["socat", "-t", str(PATIENCE), "-", "UNIX-CONNECT:sock"],
                                 input=requests, text=True, capture_output=True, check=True).stdout
        self.assertEqual(
            [(it["result"], it["message_id"]) for it in map(json.loads, replies.splitlines())],
            [("ok", name) for name in ("stopped", "added", "started", "removed", "resumed",
                                       "checkpointed", "reset", "status")])

    def test_the_other_keys_of_a_request_come_back_unchanged(self):
        keys = {"id": 2**64 - 1, "low": -2**63, "ratio": 0.1, "note": "\u00e9\n\0\U0001f600",
                "nested": {"list": [None, True, {}]}, "path": "as/../typed"}
        for command in ("resume", "status", "dance"):
            with self.subTest(command):
                reply = ask(command, **keys, result="mine")
                self.assert_has(reply, command=command, **keys)
                self.assertNotEqual(reply["result"], "mine")
                self.assertTrue(reply["message"])

    def test_a_bad_request_gets_its_error_and_the_connection_goes_on(self):
        client = self.connect()
        for message_id, lines in {
            "bad_request": [b"status", b"[]", b"7", b"{}", b'{"command":7}', b'{"command":"stop"',
                            b'{"command":"stop"} more', b'{"command":"stop"}\0more',
                            b'{"command":"\xff"}', b"[" * 60000,
                            b'{"command":"stop","x":' + b"[" * 20000 + b"]" * 20000 + b"}"],
            "unknown_command": [b'{"command":"dance"}', b'{"command":""}'],
            "bad_path": [b'{"command":"add"}', b'{"command":"add","path":7}',
                         b'{"command":"remove","path":""}', b'{"command":"add","path":"/a\\u0000"}',
                         b'{"command":"add","path_hex":"2fz"}'],
        }.items():
            for line in lines:
                with self.subTest(line[:40]):
                    client.socket.sendall(line + b"\n")
                    self.assert_has(client.receive(), result="error", message_id=message_id)
        self.assert_undisturbed()

    def test_a_request_may_have_64_kib_and_no_more(self):
        client = self.connect()
        for size, message_id in ((LIMIT, "status"), (LIMIT + 1, "too_long"),
                                 (10**7, "too_long"), (30, "status")):
            with self.subTest(size):
                client.socket.sendall(b'{"command":"status"}'.rjust(size) + b"\n")
                self.assert_has(client.receive(), message_id=message_id)
        self.assert_undisturbed()

    def test_random_bytes_disturb_nothing(self):
        garbage = random.Random(1).randbytes(20000)
        client = self.connect()
        client.socket.sendall(garbage + b"\n")
        client.send("status")
        while (reply := client.receive())["result"] == "error":
            self.assert_has(reply, message_id="bad_request")
        self.assert_undisturbed()

    def test_idle_and_slow_connections_disturb_nothing(self):
        clients = [self.connect() for _ in range(100)]
        for client in clients[::2]:
            client.socket.sendall(b'{"command":')
        self.assert_has(ask("status"), result="ok")
        clients[0].socket.sendall(b'"status"}\n')
        self.assert_has(clients[0].receive(), result="ok")
        self.assert_undisturbed()

    def test_more_idle_connections_than_there_is_room_for_keep_nobody_out(self):
        for _ in range(400):
            self.connect()
        self.assert_undisturbed()

    def test_a_client_that_never_reads_disturbs_nothing(self):
        flood = self.connect().socket
        flood.settimeout(0.2)
        with self.assertRaises(TimeoutError):
            flood.sendall(b'{"command":"status"}\n' * 10**6)
        self.assert_undisturbed()

    def test_requests_are_carried_out_for_a_client_that_has_left(self):
        self.watcher.freeze()
        client = self.connect()
        client.send("add", path=f"{self.dir}/more")
        client.send("stop")
        client.close()
        self.watcher.signal(signal.SIGCONT)
        self.watcher.err.wait_for("Stopped.")
        self.assert_has(ask("status"), state="stopped", requested_watches=2)

    def test_each_of_many_clients_gets_its_own_reply(self):
        clients = {name: self.connect() for name in numbered(20)}
        for name, client in clients.items():
            client.send("add", path=f"{self.dir}/in/{name}", id=name)
        for name, client in clients.items():
            self.assert_has(client.receive(), result="ok", id=name)
        self.assert_has(ask("status"), requested_watches=21)


class Surroundings(DeliveryCase):
    def test_idle_connections_do_not_take_the_descriptors_that_files_need(self):
        watcher = self.start("in", *CONTROL, "-r", "-n", 1, "--output-dir", "out", "-x", "cat",
                             wrapper=with_descriptors(64))
        for _ in range(100):
            self.connect()
        client = self.connect()
        client.send("status")
        client.receive()
        write("in/a")
        self.assertEqual(watcher.wait(), 0, watcher.err.text)

    def test_the_client_says_so_when_something_else_answers(self):
        server = self.hold(socket.socket(socket.AF_UNIX))
        server.bind("sock")
        server.listen()
        server.settimeout(PATIENCE)
        for answer, cause in ((b"hello\n", "not from a dirwatch"), (b"", "without a reply")):
            with self.subTest(answer):
                client = self.spawn(*CONTROL, "--send", "status")
                with server.accept()[0] as connection:
                    connection.recv(LIMIT)
                    connection.sendall(answer)
                self.assertEqual(client.wait(), 1)
                self.assertIn(cause, client.err.text)

    def test_every_message_id_is_in_the_manual_and_in_a_test(self):
        source = (REPOSITORY / "src/control/messages.h").read_text()
        ids = re.findall(r'"(\w+)"', source.partition("kMessageIds")[2].partition(";")[0])
        manual = (REPOSITORY / "man/dirwatch.1").read_text()
        tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
        self.assertIn("halted", ids)
        for name in ids:
            with self.subTest(name):
                self.assertRegex(manual, rf"(?m)^\.BR? .*\b{name}\b")
                self.assertIn(f'"{name}"', tests)
