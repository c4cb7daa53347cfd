"""What a client's caches, locks and open files must not do to dirwatch."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import write
from share_case import SHARES, ShareCase, md5, on_each, visible

NFS = ["nfs3", "nfs4"]
#: With these, a client would trust its cache for longer than any test waits. So a test needs no
#: clock to tell whether dirwatch has got past the cache.
LONG_CACHE = "actimeo=3600"


class Caches(ShareCase):
    def cached(self, share):
        """Returns an inbox, on the server and as a client with a long memory sees it."""
        inbox = self.folder(share).server / "in"
        self.mount(share, 1, f"/{share}/{inbox.parent.name}", self.dir / "mount", LONG_CACHE)
        return inbox, self.dir / "mount/in"

    def wait_for_one_name(self, condition, name):
        waiter = self.spawn("--until", condition, "-v", name)
        waiter.err.wait_for("Watches established")
        return waiter

    @on_each(*NFS)
    def test_a_missing_name_is_seen_to_come(self, share):
        server, client = self.cached(share)
        self.assertFalse((client / "a").exists())
        waiters = [self.wait_for_one_name(it, client / "a") for it in ("exists", "ready")]
        write(server / "a")
        self.assertEqual([waiter.wait() for waiter in waiters], [0, 0])

    @on_each(*NFS)
    def test_a_name_is_seen_to_go(self, share):
        server, client = self.cached(share)
        write(server / "a")
        self.assertTrue((client / "a").exists())
        waiter = self.wait_for_one_name("gone", client / "a")
        (server / "a").unlink()
        self.assertEqual(waiter.wait(), 0)

    @on_each(*NFS)
    def test_a_rewrite_of_a_known_file_is_seen(self, share):
        server, client = self.cached(share)
        write(server / "a", "1")
        watcher = self.start(client, "-f", "%f %s")
        watcher.wait_for_lines(1)
        write(server / "a", "22")
        watcher.wait_for_lines(2)
        self.assertEqual(watcher.finish(), ["a 1", "a 2"])

    @on_each(*SHARES)
    def test_a_destination_that_the_server_makes_again_is_looked_up_again(self, share):
        server, client = (folder := self.folder(share)).server, folder.client1
        watcher = self.start(client / "in", "--move-done", client / "done", "-x", "true")
        write(server / "in/a", "a")
        self.wait_until(lambda: (server / "done/a").exists(), "the first move")
        shutil.rmtree(server / "done")
        (server / "done").mkdir()
        write(server / "in/b", "b")
        self.wait_until(lambda: (server / "done/b").exists(), "the second move")
        watcher.finish()
        self.assertEqual(visible(server / "done"), {"b": md5(b"b")})
        self.assert_no_warning()


class OpenFiles(ShareCase):
    def test_a_file_that_smbclient_holds_open_is_moved_after_its_close(self):
        server, client = (folder := self.folder("smb")).server, folder.client1
        write(server / "in/a", "a")
        holder = self.hold(subprocess.Popen(
            ["smbclient", "--no-pass", "//127.0.0.1/smb", "--directory", f"{server.name}/in"],
            stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, bufsize=0))
        holder.stdin.write(b"open a\n")
        self.wait_until(lambda: is_open(server / "in/a"), "smbclient's open")
        watcher = self.start(client / "in", "--move-done", client / "done", "-x", "md5sum")
        watcher.err.wait_for("busy")
        holder.stdin.close()
        self.wait_until(lambda: not (server / "in/a").exists(), "the move")
        self.assertEqual(watcher.finish(), [f"{md5(b'a')}  {client}/in/a"])
        self.assertEqual(visible(server / "done"), {"a": md5(b"a")})

    @on_each(*NFS)
    def test_a_deleted_file_that_is_still_open_is_not_moved_with_its_folder(self, share):
        server, client = (folder := self.folder(share)).server, folder.client1
        write(server / "in/unit/a", "a")
        write(server / "in/unit/deleted")
        self.hold(open(folder.client2 / "in/unit/deleted"))
        os.unlink(folder.client2 / "in/unit/deleted")
        self.assertEqual(len(list(server.glob("in/unit/.nfs*"))), 1)
        watcher = self.start(client / "in", "--folders", "--move-done", "done", "-x", "true")
        self.wait_until(lambda: os.path.exists("done/unit"), "the move")
        watcher.finish()
        self.assertEqual(os.listdir("done/unit"), ["a"])


def is_open(path):
    """Whether Samba has the file open for a client."""
    return f"{path.parent.parent.name}/in/{path.name}" in subprocess.check_output(
        ["smbstatus", "--locks"], text=True)


class State(ShareCase):
    def check_state(self, inbox, state):
        write(inbox / "a")
        runs = [self.complete("--scan-only", "--state", state, inbox).lines for _ in range(2)]
        self.assertEqual(runs, [[f"{inbox}/a"], []])

    @on_each(*NFS)
    def test_it_may_lie_on(self, share):
        self.check_state(self.dir / "in", self.folder(share).client1 / "s.db")

    def test_on_smb_it_asks_for_nobrl(self):
        self.assert_refused("--scan-only", "--state", self.folder("smb").client1 / "s.db", "in",
                            cause="nobrl")

    def test_it_may_lie_on_smb_with_nobrl(self):
        self.mount("smb", 1, f"/{self.folder('smb').server.name}", self.dir / "mount", "nobrl")
        self.check_state(self.dir / "in", "mount/s.db")


class RootSquash(ShareCase):
    @on_each(*NFS)
    def test_root_moves_the_file_of_another_user(self, share):
        server = Path("/server/nfs/squashed", share)
        os.chown(write(server / "in/a", "a"), 1234, 1234)
        for directory in (server, server / "in"):
            directory.chmod(0o777)
        self.mount(share, 1, f"/squashed/{share}", self.dir / "mount")
        run = self.complete("--scan-only", "mount/in", "--move-done", "mount/done", "-x", "md5sum")
        self.assertEqual(run.lines, [f"{md5(b'a')}  {self.dir}/mount/in/a"])
        self.assertEqual((server / "done").stat().st_uid, 65534)
        self.assertEqual((visible(server / "in"), visible(server / "done")), ({}, {"a": md5(b"a")}))
        self.assert_no_warning()


class Remounts(ShareCase):
    @on_each(*SHARES)
    def test_nothing_is_deleted_or_repeated(self, share):
        server = self.folder(share).server
        mount = (share, 1, f"/{server.name}" if share == "smb" else f"/{share}/{server.name}",
                 self.dir / "mount")
        self.mount(*mount)
        write(server / "in/before")
        watcher = self.start("mount/in", "-e", "both", "-f", "%c %f", "--state", "s.db")
        watcher.wait_for_lines(1)
        self.unmount("mount")
        watcher.err.wait_for("is gone")
        write(server / "in/meanwhile")
        self.mount(*mount)
        watcher.wait_for_lines(2)
        self.assertEqual(watcher.finish(), ["new before", "new meanwhile"])
