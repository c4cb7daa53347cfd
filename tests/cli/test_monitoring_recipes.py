"""The recipes of dirwatch-recipes(7) for --top and --who, taken from the page."""

import os
import signal

from harness import lines_of, write
from pasting import RecipeCase, cron_command, recipe
from test_who import WRITE, act, require_fanotify


class Monitoring(RecipeCase):
    def test_what_is_filling_this_disk(self):
        [text] = recipe("What is filling this disk")
        os.makedirs("var/log")
        job = self.paste_watcher("exec " + self.changed(text, "/var", "var"))
        for number in range(20):
            write(f"var/build/{number}.o")
        self.hold(open("var/log/app.log", "wb", 0)).write(bytes(2048))
        job.end(signal.SIGINT)
        self.assertEqual([line.split()[:5] for line in lines_of(job.out.text)[1:3]],
                         [["+2.0K", "1", "0", "0", f"{self.dir}/var/log"],
                          ["+20", "20", "0", "0", f"{self.dir}/var/build"]])

    def test_what_grew_since_yesterday(self):
        command = cron_command(*recipe("What grew since yesterday"))
        log = self.hold(open(write("data/app.log"), "ab", 0))
        self.assertEqual(self.paste(command).wait(), 0)
        log.write(bytes(100))
        self.assertEqual(lines_of(self.output_of(command))[1].split(),
                         ["+100", "0", "1", "0", f"{self.dir}/data", "app.log"])
        self.assertEqual(self.output_of(command), "")

    def test_who_keeps_changing_this_file(self):
        require_fanotify()
        [text] = recipe("Who keeps changing this file")
        write("etc/resolv.conf")
        job = self.paste_watcher(self.changed(text, "/etc", "etc"))
        for name, code in (("editor", WRITE("etc/resolv.conf")),
                           ("dhcp", WRITE("etc/new") + ";os.rename('etc/new', 'etc/resolv.conf')")):
            job.out.wait_for(f"{name}[{act(self, name, code)}]")
