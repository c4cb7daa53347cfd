"""Two clients serve one inbox, and each file goes to one of them."""

import signal

from harness import write
from share_case import SHARES, ShareCase, md5, on_each, visible


class Sharing(ShareCase):
    # These keep the guest busy, which would make the steady writers of other tests stall.
    turn = 1

    def prepare(self, share):
        self.place = self.folder(share)
        self.names = []

    def put(self, count):
        for _ in range(count):
            self.names.append(name := f"file{len(self.names)}")
            write(self.place.server / "in" / name, name)

    def on_both_clients(self, launch, *args):
        return [launch(top / "in", *args, "--move-done", top / "done", "-x", "md5sum")
                for top in (self.place.client1, self.place.client2)]

    def wait_for_moves(self, count):
        self.wait_until(lambda: len(list(self.place.server.glob("done/file*"))) >= count, "moves")

    def assert_each_once(self):
        files = {name: md5(name.encode()) for name in self.names}
        runs = [line.split()[0] for process in self.processes for line in process.lines]
        self.assertCountEqual(runs, files.values(), self.transcript())
        self.assertEqual(visible(self.place.server / "done"), files)
        self.assertEqual(visible(self.place.server / "in"), {})
        # One that is ended may not have seen yet that the other has taken its files.
        self.assert_no_warning(but=["exiting with", "held and not reported"])

    @on_each(*SHARES)
    def test_watchers(self, share):
        self.prepare(share)
        watchers = self.on_both_clients(self.start, "--shared")
        self.put(12)
        self.wait_for_moves(12)
        for watcher in watchers:
            watcher.finish()
        self.assert_each_once()

    @on_each(*SHARES)
    def test_cron_runs_that_overlap(self, share):
        self.prepare(share)
        self.put(12)
        runs = self.on_both_clients(self.spawn, "--scan-only")
        self.assertEqual([run.wait() for run in runs], [0, 0], self.transcript())
        self.assert_each_once()

    def test_sigterm_ends_both_on_smb_in_the_middle_of_their_work(self):
        self.prepare("smb")
        # A drain that times out would hide a hang.
        args = ("--shared", "--settle", "0", "--drain-timeout", "1h")
        for _ in range(6):
            before = len(self.names)
            watchers = self.on_both_clients(self.start, *args)
            self.put(6)
            self.wait_for_moves(before + 1)
            for watcher in watchers:
                watcher.signal(signal.SIGTERM)
            self.assertEqual([it.wait() for it in watchers], [-signal.SIGTERM] * 2)
        self.on_both_clients(self.complete, "--scan-only", *args)
        self.assert_each_once()
