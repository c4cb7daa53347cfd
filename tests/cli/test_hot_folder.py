"""A hot folder loses and strands no file, whether root runs it or a user who owns nothing."""

from delivery_case import contents
from facilities import as_stranger
from harness import write
from loading import DONE, FAILED, LoadCase


class AsOwner(LoadCase):
    def wrapper(self):
        return []

    def spawn(self, *args, wrapper=(), **options):
        return super().spawn(*args, wrapper=[*wrapper, *self.wrapper()], **options)

    def test_a_senders_fifth_version_in_five_runs_is_loaded(self):
        write("in/a", "+")
        send_next = 'printf $text+ > in/.a.XXXXXX; mv -f in/.a.XXXXXX "$file"'
        self.start("in", "--ignore-temp", *DONE, *FAILED,
                   *self.load(f"[ $text = +++++ ] || {{ {send_next}; }}"))
        self.wait_for_files("done", {"a": "+++++"})
        self.assertEqual((self.loads()[-1], contents("failed")), ("a=+++++", {}))


class AsStranger(AsOwner):
    def wrapper(self):
        return as_stranger()
