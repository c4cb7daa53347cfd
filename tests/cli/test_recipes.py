"""The recipes of dirwatch-recipes(7) for CI, cron and the shell, taken from the page."""

import json
import os
import re
import signal
import socket
import subprocess
import tarfile
import time
from pathlib import Path

from delivery_case import contents
from facilities import require_tool
from harness import REPOSITORY, lines_of, wait_until, write
from pasting import HOSTILE_NAMES, RecipeCase, cron_command, recipe


class Artifact(RecipeCase):
    [text] = recipe("One artifact")

    def test_one_that_is_there_is_taken(self):
        write("build/out/app 1.zip")
        self.assertEqual(self.paste(self.text).wait(), 0)
        self.assertEqual(self.loaded(), ["build/out/app 1.zip"])

    def test_one_whose_folder_comes_later_is_taken(self):
        job = self.paste_watcher(self.text)
        write("build/out/log.txt")
        write("build/out/app.zip")
        self.assertEqual(job.wait(), 0)
        self.assertEqual(self.loaded(), ["build/out/app.zip"])

    def test_a_timeout_gives_2(self):
        self.assertEqual(self.paste(self.changed(self.text, "5m", "50ms")).wait(), 2)


class Waits(RecipeCase):
    def assert_times_out(self, text, limit, lacking):
        job = self.paste(self.changed(text, limit, "200ms"))
        self.assertEqual(job.wait(), 2)
        self.assertIn(lacking, job.err.text)

    def test_all_the_artifacts_have_to_be_there_and_closed(self):
        [text] = recipe("All the artifacts of a build")
        job = self.paste_watcher(text)
        for version in "12":
            write("out/app.deb", version)
        self.assert_times_out(text, "10m", "app.rpm")
        with open("out/app.rpm", "wb", buffering=0) as package:
            package.write(b"half")
            self.assert_times_out(text, "10m", "app.rpm")
            self.assertTrue(job.is_running)
        self.assertEqual(job.wait(), 0)

    def test_a_socket_in_a_folder_that_comes_later(self):
        [text] = recipe("The socket of a service")
        job = self.paste_watcher(self.changed(text, "30s", "1h"))
        self.assert_times_out(text, "30s", "app.sock")
        os.mkdir("run")
        with socket.socket(socket.AF_UNIX) as server:
            server.bind("run/app.sock")
            self.assert_times_out(text, "30s", "app.sock")
            self.assertTrue(job.is_running)
            server.listen()
            self.assertEqual(job.wait(), 0)

    def test_only_the_artifact_of_this_build_counts_and_its_death_ends_the_wait(self):
        [text] = recipe("The artifact of this build")
        artifact = write("out/app.deb", "yesterday's")
        write("bin/make", "#!/bin/sh\nexit 1\n").chmod(0o755)
        wait_until(lambda: write("tick").stat().st_mtime_ns > artifact.stat().st_ctime_ns, "a tick")
        job = self.paste(text)
        self.assertEqual(job.wait(), 2)
        self.assertRegex(job.err.text, "has ended: .*app.deb is older than")
        write("built", "today's", mtime=1)
        write("bin/make", "#!/bin/sh\ncp -p built out/app.deb\n")
        job = self.paste(text)
        self.assertEqual((job.wait(), job.out.text), (0, f"{self.dir}/out/app.deb\n"))

    def test_the_line_of_a_server_that_goes_on_of_one_that_dies_and_of_one_that_fails(self):
        [text] = recipe("A line in the log of a server")
        write("server", "#!/bin/sh\necho listening on 80\nexec tail -f /dev/null\n").chmod(0o755)
        job = self.paste(text + "status=$?; kill $!; exit $status")
        self.assertEqual((job.wait(), job.out.text), (0, "listening on 80\n"))
        write("server", "#!/bin/sh\necho the port is taken\n")
        job = self.paste(text)
        self.assertEqual(job.wait(), 2)
        self.assertRegex(job.err.text, "has ended: .*server.log has no line")
        write("server", "#!/bin/sh\necho FATAL: no disk\nexec tail -f /dev/null\n")
        job = self.paste(text + "status=$?; kill $!; exit $status")
        self.assertEqual(job.wait(), 2)
        self.assertIn("server.log has the line: FATAL: no disk", job.err.text)

    def test_a_lock_that_goes_or_was_never_there(self):
        [text] = recipe("A lock to go")
        self.assertEqual(self.paste(text).wait(), 0)
        lock = write("build.lock")
        job = self.paste_watcher(text)
        self.assert_times_out(text, "1m", "build.lock")
        self.assertTrue(job.is_running)
        lock.unlink()
        self.assertEqual(job.wait(), 0)

    def test_a_download_is_not_taken_for_its_empty_stand_in(self):
        [text] = recipe("A download")
        write("Downloads/earlier.pdf")
        job = self.paste_watcher(self.changed(text, "-n 1", "-n 2 -f '%f %s'"))
        write("Downloads/a.pdf", "")
        part = write("Downloads/a.pdf.part", "whole")
        write("Downloads/quicker.txt")
        job.out.wait_for("\n")
        part.rename("Downloads/a.pdf")
        self.assertEqual((job.wait(), lines_of(job.out.text)), (0, ["quicker.txt 1", "a.pdf 5"]))

    def test_the_path_of_a_download_is_printed(self):
        os.mkdir("Downloads")
        job = self.paste_watcher(recipe("A download")[0])
        write("Downloads/a.pdf.crdownload").rename("Downloads/a.pdf")
        self.assertEqual((job.wait(), job.out.text), (0, f"{self.dir}/Downloads/a.pdf\n"))


class Reports(RecipeCase):
    def test_what_a_build_step_made_changed_and_removed(self):
        require_tool("make")
        for name in "same", "edited", "stale":
            write(f"out/{name}", mtime=1)
        write("Makefile", "all:\n\t@mkdir out/lib; echo > out/lib/made; echo > out/edited\n"
                          "\t@rm out/stale\n")
        self.assertEqual(lines_of(self.output_of(recipe("What a build step made")[0])),
                         ["changed edited", "new lib/made", "removed stale"])

    def test_the_report_on_etc_has_only_real_changes(self):
        command = self.changed(cron_command(recipe("A nightly report")[1]), " /etc", " etc")
        for name in "touched", "rewritten", "edited", "gone", "old-name":
            write(f"etc/app/{name}", name, mtime=1)
        self.assertEqual(len(lines_of(self.output_of(command))), 6)
        os.utime("etc/app/touched")
        write("next", "rewritten").rename("etc/app/rewritten")
        self.assertEqual(self.output_of(command), "")
        write("etc/app/edited", "EDITED")
        write("etc/app/fresh", "a new file")
        os.remove("etc/app/gone")
        os.rename("etc/app/old-name", "etc/app/new-name")
        os.chmod("etc/app/touched", 0o4777)
        report = self.output_of(command)
        for line in ("changed.*edited", "new.*fresh", "removed.*gone",
                     "renamed.*old-name -> .*new-name", "attributes.*touched.* -> 4777"):
            self.assertRegex(report, line)
        self.assertEqual(len(lines_of(report)), 5, report)

    def test_that_report_has_the_mode_of_a_directory_and_an_open_log_as_has_the_readmes(self):
        readme = re.search("^dirwatch --scan-only .* /etc$", (REPOSITORY / "README.md").read_text(),
                           re.MULTILINE)[0]
        commands = [self.changed(it, " /etc", " etc")
                    for it in (readme, cron_command(recipe("A nightly report")[1]))]
        log = write("etc/app/log", mtime=1)
        for command in commands:
            self.output_of(command)
        os.chmod("etc/app", 0o777)
        self.hold(open(log, "ab", buffering=0)).write(b"more")
        for command in commands:
            report = self.output_of(command)
            self.assertRegex(report, "attributes.*etc/app.* -> 0777")
            self.assertRegex(report, "writing.*etc/app/log")

    def test_a_tree_with_a_growing_log(self):
        write("tree/old")
        job = self.paste_watcher("cd tree; " + recipe("Watch a tree")[0])
        with open("tree/app.log", "wb", buffering=0) as log:
            for count in 1, 2:
                log.write(b"line\n")
                job.out.wait_for("writing", count)
            os.chmod("tree/old", 0o400)
            job.out.wait_for("attributes")
        job.out.wait_for("new")
        self.assertEqual([line.split()[2:5] for line in lines_of(job.out.text)], [
            ["writing", "5", "./app.log"], ["writing", "10", "./app.log"],
            ["attributes", "1", "./old"], ["new", "10", "./app.log"]])

    def test_the_alert_on_stuck_files_counts_them_names_the_oldest_and_passes_over_young_ones(self):
        command = cron_command(recipe("An alert when files are stuck")[0])
        stuck = write("in/sub/a", mtime=1)
        self.assertEqual(self.output_of(command), "")
        wait_until(lambda: time.time() > stuck.stat().st_ctime + 0.01, "the file to age")
        last = [write(f"in/{name}") for name in "bc"][-1]
        wait_until(lambda: time.time() > last.stat().st_ctime + 0.02, "the others to age")
        job = self.paste(self.changed(command, "1h", "10ms"))
        self.assertEqual(job.wait(), 2)
        self.assertRegex(job.err.text,
                         r"\A.*in/sub/a is still there \(the oldest of 3 files, \d+s old\)\n\Z")

    def test_each_rotated_log_is_loaded_once(self):
        command = cron_command(recipe("Rotated logs")[0])
        write("load", '#!/bin/sh\ncat "$1"\n')
        for day in range(1, 6):
            for number in range(min(day - 1, 2), 0, -1):
                os.rename(f"logs/app.log.{number}.gz", f"logs/app.log.{number + 1}.gz")
            write("logs/app.log.1.gz", f"day {day}")
            self.assertEqual(self.output_of(command), f"day {day}")

    def test_the_alert_is_one_line_and_only_when_all_files_are_old(self):
        command = cron_command(recipe("An alert when nothing arrives")[0])
        write("data/sub/a", mtime=time.time() - 7 * 3600)
        job = self.paste(command)
        self.assertEqual((job.wait(), len(lines_of(job.err.text))), (2, 1), job.err.text)
        write("data/sub/b", mtime=time.time() - 5 * 3600)
        self.assertEqual(self.output_of(command), "")


class Reactions(RecipeCase):
    def swap_config_map(self, version):
        """The steps of the kubelet's atomic writer."""
        write(f"app/..{version}/app.conf", f"version {version}\n")
        os.symlink(f"..{version}", "app/..data_tmp")
        os.rename("app/..data_tmp", "app/..data")
        if version == 1:
            os.symlink("..data/app.conf", "app/app.conf")
        else:
            subprocess.run(["rm", "-r", f"app/..{version - 1}"], check=True)

    def test_each_swap_of_a_config_map_gives_one_reload(self):
        write("reload", "#!/bin/sh\ncat app/app.conf\n").chmod(0o755)
        self.swap_config_map(1)
        [text] = recipe("Reload when a ConfigMap changes")
        job = self.paste_watcher(self.changed(text, "/etc/app", "app"))
        for version in 2, 3:
            self.swap_config_map(version)
            job.out.wait_for(f"version {version}")
        job.end()
        self.assertEqual(lines_of(job.out.text), ["version 2", "version 3"])

    def test_a_daemon_is_reloaded_for_each_real_change_of_its_config(self):
        write("bin/systemctl", '#!/bin/sh\necho "$@" $(cat app.conf)\n').chmod(0o755)
        write("app.conf", "1", mtime=1)
        [text] = recipe("Reload a daemon when its config changes")
        job = self.paste_watcher(self.changed(text, "/etc/app.conf", "app.conf"))
        write("app.conf", "2")
        job.out.wait_for("app 2")
        write("app.conf.new", "3").rename("app.conf")
        job.out.wait_for("app 3")
        write("app.conf", "3")
        job.end()
        self.assertEqual(lines_of(job.out.text), ["reload app 2", "reload app 3"])

    def test_each_image_gets_one_thumbnail_also_across_a_restart(self):
        write("bin/convert", '#!/bin/sh\necho $(cat) "$@" | tee -a runs\n').chmod(0o755)
        [text] = recipe("A thumbnail of each new image")
        write("photos/notes.txt")
        for name in "a.JPG", "b.png":
            job = self.paste_watcher(text)
            write(f"photos/{name}", name)
            job.out.wait_for(f"thumbs/{name}")
            job.end()
        made = {name: f"{name} - -thumbnail 200x200 -\n" for name in ("a.JPG", "b.png")}
        self.assertEqual(contents("thumbs"), made)
        self.assertEqual(Path("runs").read_text(), "".join(made.values()))

    def test_the_mirror_follows_every_kind_of_change(self):
        require_tool("rsync")

        def tree(top):
            listing = subprocess.run(["find", top, "-printf", r"%P %y %s\n"], capture_output=True)
            return sorted(line.split()[:2] if b" d " in line else line.split()
                          for line in listing.stdout.splitlines()[1:])

        write("site/sub/a")
        self.paste_watcher(recipe("Mirror a tree")[0])
        for change in ("true", "echo longer > sub/a", "mv sub other", "mkdir empty",
                       "ln -s other/a link", "rmdir empty", "rm other/a; echo last > b"):
            subprocess.run(change, shell=True, cwd="site", check=True)
            wait_until(lambda: tree("mirror") == tree("site"), f"the mirror after {change}")
        os.chmod("site/b", 0o600)
        wait_until(lambda: os.stat("mirror/b").st_mode & 0o777 == 0o600, "the new mode")
        os.remove("site/link")
        wait_until(lambda: not os.path.lexists("mirror/link"), "the removal")
        self.assertEqual(contents("mirror"), {"b": "last\n"})


class QuietFolder(RecipeCase):
    def setUp(self):
        super().setUp()
        [text] = recipe("A quiet folder")
        self.text = self.changed(text, "30s", "50ms")
        self.upload = self.hold(open(write("upload/sub/a"), "wb", buffering=0))

    def test_it_is_packed_when_the_upload_is_over(self):
        job = self.paste_watcher(self.text)
        self.upload.write(b"whole")
        self.upload.close()
        self.assertEqual(job.wait(), 0)
        with tarfile.open("upload.tar.gz") as archive:
            self.assertEqual(archive.extractfile("upload/sub/a").read(), b"whole")

    def test_it_is_not_packed_while_an_upload_is_open(self):
        self.assertEqual(self.paste(self.changed(self.text, "1h", "500ms")).wait(), 2)
        self.assertFalse(os.path.exists("upload.tar.gz"))


class Others(RecipeCase):
    def test_cron_reports_changes_and_is_silent_without_any(self):
        command = cron_command(recipe("A nightly report")[0])
        old = write(self.dir / "data/sub/old")
        self.assertRegex(self.output_of(command), r"^\S+ \S+ +new +1 +data/sub/old\n$")
        self.assertEqual(self.output_of(command), "")
        write(self.dir / "data/new", mtime=1)
        old.unlink()
        rows = map(str.split, lines_of(self.output_of(command)))
        self.assertCountEqual([(row[2], row[-1]) for row in rows],
                              [("new", "data/new"), ("removed", "data/sub/old")])

    def test_a_marker_has_its_file_loaded_once(self):
        [text] = recipe("A marker file")
        job = self.paste_watcher(text)
        write("in/b.csv")
        write("in/a.csv")
        write("in/a.csv.done", "")
        self.assertEqual(self.wait_for_loads(1), ["in/a.csv"])
        job.end()
        self.paste_watcher(text)
        write("in/b.csv.done", "")
        self.assertEqual(self.wait_for_loads(2), ["in/a.csv", "in/b.csv"])

    def test_sources_are_rebuilt_after_each_change_and_after_a_failure(self):
        require_tool("make")
        write("Makefile", "all:\n\t@echo built `cat src/*.c src/sub/*.h`.\n\t@test -e src/b.c\n")
        write("src/a.c", "a")
        write("src/sub/a.h", "1")
        job = self.paste_watcher(recipe("Run the tests on save")[1])
        job.out.wait_for("built a1.")
        write("src/b.c", "b")
        job.out.wait_for("built ab1.")
        write("src/sub/a.h", "2")
        job.out.wait_for("built ab2.")
        os.remove("src/a.c")
        job.out.wait_for("built b2.")

    def check_the_loop_in(self, shell):
        require_tool(shell)
        paths = [str(write(f"in/{name}")) for name in HOSTILE_NAMES]
        self.paste_watcher(recipe("A shell loop")[0], shell)
        self.assertCountEqual(self.wait_for_loads(len(paths)), paths)

    def test_the_loop_gets_every_name_exactly_in_bash(self):
        self.check_the_loop_in("bash")

    def test_the_loop_gets_every_name_exactly_in_zsh(self):
        self.check_the_loop_in("zsh")

    def test_rolled_logs_have_each_record_once_across_a_kill(self):
        [text] = recipe("Rolled logs")
        text = self.changed(text, "10000", "2")

        def logs():
            return [[json.loads(line)["name"] for line in lines_of(log.read_text())]
                    for log in sorted(Path("logs").glob("events_*.log"))]

        for name in "abc":
            write(f"data/{name}", mtime=1)
        job = self.paste_watcher(text)
        self.assertEqual(wait_until(logs, "the first log"), [["a", "b"]])
        job.end(signal.SIGKILL)
        write("data/d", mtime=2)
        write("data/e", mtime=3)
        job = self.paste_watcher(text)
        wait_until(lambda: "d" in sum(logs(), []), "the log of what came meanwhile")
        job.end()
        self.assertEqual(sum(logs(), []), list("abcde"))
