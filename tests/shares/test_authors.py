"""--who on the guest's kernel."""

import os

from harness import write
from share_case import ShareCase


class Authors(ShareCase):
    def test_a_write_a_rename_and_a_removal_have_their_process(self):
        process = self.start("-e", "both", "-f", "%e %f %i %u", "in")
        write("in/a")
        process.wait_for_lines(1)
        os.rename("in/a", "in/b")
        process.wait_for_lines(3)
        os.unlink("in/b")
        events = "CLOSE_WRITE a", "MOVED_FROM a", "MOVED_TO b", "DELETE b"
        self.assertEqual(process.finish(), [f"{event} {os.getpid()} 0" for event in events])
        self.assert_no_warning()
