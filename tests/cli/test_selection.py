"""Which files are selected. A scan and the events must agree on that."""

import os
import shutil

from harness import write
from watch_case import WatchCase, warnings_of, write_old

LATIN_1 = os.fsdecode(b"caf\xe9.csv")


class Selection(WatchCase):
    def check(self, *options, wanted, unwanted, **popen):
        shutil.rmtree("in")
        names = [*unwanted, *wanted]
        write_old(*(f"in/{name}" for name in names))
        process = self.start("in", "-r", "-0", "-f", "%e %P", *options, **popen)
        for name in names:
            write(f"in/{name}")
        process.finish()
        self.assertCountEqual(process.out.text.split("\0")[:-1],
                              [f"{event} {name}" for event in ("EXISTING", "CLOSE_WRITE")
                               for name in wanted], options)
        return process

    def test_a_pattern_is_searched_in_the_base_name(self):
        self.check("-p", r"port\d", wanted=["report1.csv", "sub/port2"],
                   unwanted=["report", "port3/a", "PORT4"])
        self.check("--pattern", "^a(?!b)", wanted=["sub/ac"], unwanted=["ab", "ca"])

    def test_a_glob_matches_the_whole_base_name(self):
        self.check("-g", "*.zip", wanted=["a.zip", "sub/b.zip", ".zip"],
                   unwanted=["a.zip.part", "azip", "d.zip/a"])

    def test_a_glob_has_the_syntax_of_the_shell(self):
        self.check("-g", "[a-c]?", wanted=["a1", "cé"], unwanted=["d1", "a", "a12"])
        self.check("-g", "[!a,]", wanted=["b", "!"], unwanted=["a", ","])
        self.check("-g", "[[:digit:]]", wanted=["1"], unwanted=["d"])
        self.check("-g", r"a\*(+)$[", wanted=["a*(+)$["], unwanted=["ab(+)$["])

    def test_a_glob_may_have_alternatives_and_span_directories(self):
        self.check("-g", "*.{zip,tar}", wanted=["a.zip", "a.tar"], unwanted=["a.gz"])
        self.check("-g", "top/**/a", wanted=["top/a", "top/1/2/a"], unwanted=["a", "top/ba"])

    def test_a_glob_with_a_slash_matches_the_path_below(self):
        self.check("-g", "sub/*.zip", wanted=["sub/a.zip"],
                   unwanted=["a.zip", "top/sub/a.zip", "sub/deep/a.zip"])

    def test_include_and_exclude_search_the_path_below_with_its_slash(self):
        self.check("--include", "^/a/", wanted=["a/1", "a/b/2"], unwanted=["b/a/3", "ab"])
        self.check("--exclude", "/tmp/|^/in", wanted=["a", "b/tmp"], unwanted=["tmp/a", "inner"])

    def test_a_file_needs_one_match_and_exclusion_wins(self):
        self.check("-p", "^a", "-p", "^b", "-g", "c*", "-g", "d*", "--include", "/e",
                   "--include", "/f", "--exclude", "8", "--exclude", "9",
                   wanted=list("abcdef"), unwanted=["g", "a8", "c9", "e9"])

    def test_excluding_a_name_does_not_stop_recursion(self):
        self.check("--exclude", "/sub$", wanted=["sub/a"], unwanted=["top/sub"])

    def test_ignore_case_holds_for_every_filter(self):
        self.check("-i", "-p", "^é", "-g", "*.zip", "--include", "/sub/", "--exclude", "skip",
                   "--exclude-dir", "cache", wanted=["É", "A.ZIP", "SUB/a"],
                   unwanted=["b", "SKIP.zip", "CACHE/a.zip"])

    def test_ignore_temp_skips_what_tools_leave_while_they_work(self):
        suffixes = ["~", ".tmp", ".part", ".partial", ".filepart", ".crdownload", ".swp"]
        self.check("--ignore-temp", wanted=["a", "a.parts", "tmp", "a.tmp.csv", "d.tmp/a"],
                   unwanted=[".a", ".git/a", "sub/.a", *(f"a{suffix}" for suffix in suffixes)])

    def test_ignore_temp_skips_what_windows_programs_leave(self):
        self.check("--ignore-temp", wanted=["report.docx", "~report", "a~$b"],
                   unwanted=["~$report.docx", "B71C.TMP", "a.Part"])

    def test_the_hidden_names_of_deleted_files_and_of_dirwatch_are_never_reported(self):
        self.check(wanted=[".nfs", ".nfsrc", ".fuse_hidden", ".dirwatch-notes"],
                   unwanted=[".nfs000000000012abcd00000001", ".fuse_hidden0000000200000001",
                             ".__smb001F", ".dirwatch-1.part", ".dirwatch-2.part/a"])

    def test_ignore_temp_does_not_apply_to_the_path_itself(self):
        write_old(".hidden/a", "file.tmp")
        self.assertEqual(self.scan("--ignore-temp", ".hidden", "file.tmp"), ["a", "file.tmp"])

    def test_names_are_characters_if_they_are_utf8_and_bytes_if_not_in_any_locale(self):
        for locale in "C", "C.UTF-8":
            for options in ["-p", r"^caf.\.csv$"], ["-g", "caf?.csv"]:
                self.check(*options, wanted=["café.csv", LATIN_1], unwanted=["cafee.csv"],
                           env={**os.environ, "LC_ALL": locale})

    def test_a_pattern_may_be_latin_1_too(self):
        self.check("-g", LATIN_1, wanted=[LATIN_1], unwanted=["cafe.csv"])

    def test_a_dot_matches_a_newline_and_a_dollar_only_the_very_end(self):
        for options in ["-p", r"^a.*\.csv$"], ["-g", "a*.csv"]:
            self.check(*options, wanted=["a\nb.csv"], unwanted=["a.csv\n"])

    def test_a_runaway_match_is_cut_off_with_a_warning(self):
        process = self.check("-p", "^(a+)+$", wanted=["aaa"], unwanted=["a" * 60 + "!a"])
        self.assertRegex(warnings_of(process)[0], "takes too long on a{60}!")

    def test_a_rename_across_the_filter_shows_only_the_selected_name(self):
        process = self.watch("in", "-g", "*.csv", "-e", "both")
        os.rename(write("in/a.part"), "in/a.csv")
        self.expect(process, "MOVED_TO a.csv")
        os.rename("in/a.csv", "in/a.done")
        os.unlink("in/a.done")
        self.expect(process, "MOVED_FROM a.csv")
        self.expect_no_more(process)
