"""The one record of failures, as --list, retry, forget, health and metrics show it."""

import json
import os
import shutil

from delivery_case import CONTROL, STATE, ask, contents, put, sh, wait_for_status
from facilities import Mounts
from harness import wait_until, write
from loading import DONE, FAIL_IF_BAD, FAILED, LoadCase, publish

UNLESS_MENDED = f"[ -e mended ] || {FAIL_IF_BAD}"


class OperatorCase(LoadCase):
    def serve(self, *args, **options):
        return self.start("in", *STATE, *CONTROL, *args, **options)

    def listed(self):
        self.send("checkpoint")
        rows = map(json.loads, self.complete(*STATE, "--list", "failed", "--json").lines)
        return [os.path.relpath(row["moved_to"] or row["path"]) for row in rows]

    def wait_for_health(self, trouble=None):
        """Until health names the trouble or, without one, is green. The metrics have to agree."""
        wait_until(lambda: (trouble or "Healthy.") in ask("health")["message"], trouble or "health")
        self.send("health", status=1 if trouble else 0)
        self.assertIn(f"dirwatch_healthy {0 if trouble else 1}", self.send("metrics").lines)


class SetAside(OperatorCase):
    def setUp(self):
        super().setUp()
        self.args = (*DONE, *FAILED, *self.load(UNLESS_MENDED))
        self.watcher = self.serve(*self.args)
        publish("in/daily", "bad")
        wait_for_status(failed_files=1, queued=0)

    def test_a_later_file_of_the_same_name_changes_nothing_about_it(self):
        publish("in/daily", "good")
        wait_for_status(delivered=1)
        publish("in/daily", "bad")
        wait_for_status(failed_files=2, queued=0)
        self.terminate(self.watcher)
        self.serve(*self.args)
        self.assertEqual(self.listed(), ["failed/daily", "failed/daily.1"])
        self.wait_for_health("2 files failed")
        write("mended")
        self.assertEqual(self.send("retry", "in/daily").lines, ["Retrying 2 files."])
        wait_for_status(delivered=2)
        self.assertEqual(sorted(contents("done").values()), ["bad", "bad", "good"])
        self.wait_for_health()

    def test_it_can_be_retried_by_the_path_that_it_has_now(self):
        write("mended")
        self.send("retry", "failed/daily")
        self.wait_for_files("done", {"daily": "bad"})
        self.assertEqual(self.listed(), [])

    def test_it_is_over_when_the_file_is_thrown_away(self):
        os.remove("failed/daily")
        self.wait_for_health()
        self.assertEqual(self.listed(), [])

    def test_also_while_dirwatch_is_down(self):
        self.terminate(self.watcher)
        os.remove("failed/daily")
        self.assertEqual(self.complete(*STATE, "--list", "failed").lines, [])
        self.serve(*self.args)
        self.wait_for_health()

    def test_or_when_it_is_forgotten_which_leaves_the_file(self):
        self.assert_has(ask("forget", path=f"{self.dir}/failed/daily"), message_id="forgotten")
        self.wait_for_health()
        self.assertEqual((self.listed(), contents("failed")), ([], {"daily": "bad"}))
        self.assert_refused(*CONTROL, "--send", "forget", "failed/daily", cause="no failure")


class Retries(OperatorCase):
    def test_a_path_that_gives_no_run_is_an_error(self):
        self.serve(*DONE, *self.load())
        for path in "in/never", "done/never", "loads":
            self.assert_refused(*CONTROL, "--send", "retry", path, cause=path)

    def test_an_archived_file_is_run_again(self):
        put("a")
        self.serve(*DONE, *self.load())
        wait_for_status(delivered=1)
        self.assertEqual(self.send("retry", "done/a").lines, ["Retrying 1 file."])
        wait_for_status(delivered=2)
        self.assertEqual((self.loads(), contents("done")), (["a=a"] * 2, {"a": "a"}))

    def test_it_cuts_the_wait_for_a_retry_short(self):
        put("bad")
        watcher = self.serve("--retries", 1, "--retry-delay", "1h", *self.load(UNLESS_MENDED))
        watcher.err.wait_for("trying again")
        write("mended")
        self.assertEqual(self.send("retry").lines, ["Retrying 1 file."])
        wait_for_status(delivered=1)


class Health(OperatorCase):
    def test_it_fails_while_a_run_says_not_now(self):
        put("bad")
        self.serve("--retry-on", 7, "--retry-delay", "10ms", *self.load(UNLESS_MENDED))
        self.wait_for_health("--retry-on")
        write("mended")
        self.wait_for_health()

    def test_while_a_move_fails(self):
        put("d/a")
        write("done/d", "in the way")
        self.serve("-r", "--retry-delay", "10ms", *DONE, *self.load())
        self.wait_for_health("1 file failed")
        os.remove("done/d")
        self.wait_for_health()

    def serve_bind_mount(self):
        mounts = Mounts(self)
        os.mkdir("host")
        mounts.bind("host", "in")
        self.serve("--sync-interval", "50ms", wrapper=mounts.wrapper)
        self.wait_for_health()
        return mounts

    def test_while_the_mount_of_a_path_is_gone(self):
        mounts = self.serve_bind_mount()
        mounts.unmount("in")
        self.wait_for_health("is missing")
        mounts.bind("host", "in")
        self.wait_for_health()

    def test_when_the_directory_behind_that_mount_is_deleted(self):
        self.serve_bind_mount()
        shutil.rmtree("host")
        self.wait_for_health("is missing")

    def test_when_an_upload_has_waited_too_long(self):
        self.serve("--max-wait", "100ms")
        with open("in/hung", "w"):
            self.wait_for_health("hung has waited longer than --max-wait")
        self.wait_for_health()

    def test_or_a_companion_that_has_no_file(self):
        put("a.sum")
        self.serve("--max-wait", "100ms", "--with", "{}.sum", *DONE, *self.load())
        self.wait_for_health("a.sum has waited longer")
        self.assertEqual([it["path"] for it in ask("status")["waiting"]], [self.path("a.sum")])
        os.remove("in/a.sum")
        self.wait_for_health()


class Causes(OperatorCase):
    def test_a_failure_keeps_the_end_of_stderr_as_text(self):
        put("a")
        command = sh("seq 5000 >&2", r"printf 'no \033[2J\377 table\n' >&2", "false")
        self.scan(*STATE, "-x", *command, status=3)
        [row] = map(json.loads, self.complete(*STATE, "--list", "failed", "--json").lines)
        self.assertRegex(row["stderr"], "5000\nno \033\\[2J.+ table\n?$")
        self.assertTrue(1900 < len(row["stderr"]) <= 2060, len(row["stderr"]))
        table = self.complete(*STATE, "--list", "failed").out.text
        self.assertRegex(table, "no .*2J.* table")
        self.assertNotRegex(table, "\033|4999")
