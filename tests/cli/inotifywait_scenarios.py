"""Situations in which dirwatch must do exactly as inotifywait does."""

from typing import NamedTuple


class Scenario(NamedTuple):
    arguments: str
    steps: tuple = ()  # Shell scripts; the watcher catches up after each.
    setup: str = None
    times_out: bool = False


def case(arguments, *steps, **details):
    return Scenario(arguments, steps, **details)


# Causes every event but UNMOUNT, on d and inside it.
EVERYTHING = ("echo x >d/a; cat d/a; chmod 600 d/a; mv d/a d/b; rm d/b; mkdir d/n; rmdir d/n",
              "ls d; touch d; mv d e; rm -r e")
ODD_NAMES = r"""cd d; touch 'a b' a,b 'a"b' "a'b" ./-n %s '$(x)' é "$(printf 'a\nb')" \
                "$(printf 'a\rb')" "$(printf 'a\tb')" "$(printf '\351')" """
EVENT_NAMES = """access modify attrib close_write close_nowrite close open moved_to moved_from move
                 move_self create delete delete_self unmount all_events ignored""".split()
FORMATS = ["%w|%f|%e", "%:e", "% e", "%ee", "%we%fe", "%w%f%0", "a%nb", "%c", "%%", "%%e", "%%%w",
           "%z", "%5w", "a%", r"\n", "%é", ""]

EVENTS = {
    **{f"event_{name}": case(f"-m -e {name} d", *EVERYTHING) for name in EVENT_NAMES},
    "all_events_by_default": case("-m d", *EVERYTHING),
    "event_list": case("-m -e create,DELETE --event=Modify d", *EVERYTHING),
    "event_list_with_an_empty_name": case("-m -e modify, d", "touch d/a"),
    "event_oneshot": case("-m -e oneshot,create d", "touch d/a", "touch d/b"),
    "event_isdir": case("-mr -e isdir,modify d", "mkdir d/n", "echo >d/n/a"),
}

ENDINGS = {
    "first_event_only": case("d", "touch d/a d/b"),
    "first_selected_event": case("-e delete d", "touch d/a", "rm d/a"),
    "file_deleted_unasked": case("-e modify f", "rm f"),
    "file_deleted_as_asked": case("-e delete_self f", "rm f"),
    "file_deleted_under_monitor": case("-m -e modify f", "rm f"),
    "file_deleted_but_filtered": case("-e modify --exclude f f", "rm f"),
    "subdirectory_deleted_unasked": case("-r -e modify d", "rmdir d/s/t"),
    "new_subdirectory_is_no_event": case("-r -e open d", "mkdir d/n", "rmdir d/n"),
    "timeout": case("-t 1 d", times_out=True),
    "timeout_after_events": case("-m --timeout=2 -e create d", "touch d/a", times_out=True),
    "timeout_not_reached": case("-t 600 d", "touch d/a"),
    "timeout_zero": case("-t 0 d", "touch d/a"),
    "timeout_negative": case("-t -1 d", "touch d/a"),
}

PATHS = {
    "file": case("-m f", "cat f; echo >>f", "mv f h; echo >>h", "rm h"),
    "file_and_its_directory": case("-m d/g d", "mv d/g d/h; echo >>d/h"),
    "paths_as_typed": case("-m -e attrib ./d// o/x/../ ./f", "touch d/g o/x f"),
    "first_spelling_wins": case("-m -e attrib d/ ./d l f lf", "touch d/g f"),
    "odd_names": case("-m -e create d", ODD_NAMES),
    "empty_operands": case("-m -e attrib '' @ d", "touch d/g"),
    "symlinks": case("-m -e attrib l lf", "touch d/g f", "touch -h l lf"),
    "no_dereference": case("-mP l lf", "touch d/g f", "touch -h l lf"),
    "no_dereference_with_slash": case("-m --no-dereference -e attrib l/", "touch d/g"),
    "no_dereference_recursive": case("-mrP -e attrib l lf", "touch d/s/a f", "touch -h lf"),
    "fromfile": case("-mr -e attrib --fromfile list f", "touch d/g d/s/a o/a f",
                     setup=r"printf 'd\n\n@d/s\no' >list"),
    "fromfile_stdin": case("-m -e create --fromfile -", "touch d/a", setup="echo d >stdin"),
    "fromfile_missing_beside_a_path": case("--fromfile nope d", "touch d/a"),
    "fromfile_comes_first": case("./d --fromfile list", "touch d/a", setup="echo d >list"),
}

RECURSION = {
    "not_recursive": case("-m d", "touch d/s/a d/a"),
    "recursive": case("-m --recursive d", "touch d/s/t/a d/s", "rm -r d/s"),
    "recursive_dot": case("-mr -e create .", "mkdir n", "touch n/a d/a"),
    "recursive_file": case("-r f", "touch f"),
    "new_directory": case("-mr d", "mkdir d/n", "touch d/n/a", "mv d/n d/m", "rm -r d/m"),
    "new_directory_already_gone": case("-mr -e create,delete d", "mkdir d/n; rmdir d/n"),
    "directory_moved_in": case("-mr -e close_write,move d", "mv o/x d", "touch d/x/y/a"),
    "directory_renamed": case("-mr d", "mv d/s d/u", "touch d/u/t/a"),
    "directory_moved_between_roots": case("-mr -e create d o", "mv d/s o", "touch o/s/t/a"),
    "directory_moved_out": case("-mr d", "mv d/s o", "touch d/a"),
    "directory_replaced": case("-mr d", "mv -T o/x/y d/s/t", "touch d/s/t/a"),
    "root_renamed": case("-mr d", "mv d e", "touch e/s/a"),
    "nested_roots": case("-mr -e create d/s d", "mv d/s d/u", "touch d/u/t/a"),
    "nested_roots_spelled_apart": case("-mr -e create d/s ./d", "touch d/s/t/a d/a"),
    "symlinks_are_not_entered": case("-mr -e create d", "ln -s ../o/x d/k2", "touch o/a o/x/a",
                                     setup="ln -s ../o d/k"),
    "at_path": case("-mr -e create d @d/s", "touch d/s/a d/s/t/a d/a", "touch d/s", "touch d/s/b"),
    "at_path_with_slash": case("-mr -e create @d/s/t/ d", "touch d/s/a d/s/t/a"),
    "at_path_spelled_apart": case("-mr -e create d @./d/s", "touch d/s/a"),
    "at_path_also_named": case("-mr -e create d @d/s d/s", "touch d/s/t/a"),
    "at_path_made_later": case("-mr -e create d @d/n", "mkdir d/n", "touch d/n/a"),
}

FILTERS = {
    **{option: case(f"-m -e create --{option} '\\.(txt|md)$' d", "touch d/a.txt d/b.MD d/c")
       for option in ["include", "includei", "exclude", "excludei"]},
    "filter_sees_whole_path": case("-m -e attrib --exclude '^d/(g)?$' d f", "touch d d/g d/a f"),
    "filter_matches_bytes": case("-m -e create --exclude '^d/.$' d", ODD_NAMES),
    "filter_without_monitor": case("--include b$ d", "touch d/a", "touch d/b"),
}

OUTPUT = {
    **{f"format_{number}": case(f"-m -e close_write --format '{text}' d f", "touch d/a f")
       for number, text in enumerate(FORMATS)},
    "timefmt": case("--timefmt '%C%% %z' --format='[%T] %f' d", "touch d/a"),
    "no_newline": case("-m -e create --format %w%f%0 --no-newline d", ODD_NAMES),
    "csv": case("-mc d f", ODD_NAMES, "touch f"),
    "csv_quotes_outer_blanks": case("-mc d", "touch 'd/a ' 'd/ b' 'd/c d'"),
    "csv_quotes_the_watch": case("--csv a,b", "touch a,b/x", setup="mkdir a,b"),
    "quiet": case("--quiet d", "touch d/a"),
    "very_quiet": case("-qq d", "touch d/a"),
    "outfile": case("-m -o out d", "touch d/a"),
    "outfile_is_appended_to": case("--outfile out d", "touch d/a", setup="echo old >out"),
}

GETOPT = {
    "bundled_options": case("-mrqecreate d", "touch d/s/a"),
    "options_after_paths": case("d --monitor -e attrib", "touch d"),
    "abbreviated_options": case("--mon --rec --ev create --form %f d", "touch d/s/a"),
    "end_of_options": case("-e attrib -- -x", "touch ./-x", setup="touch ./-x"),
    "last_format_wins": case("--format a --format b d", "touch d/a"),
    "inotify_option": case("-I --inotify d", "touch d/a"),
}

BAD_USAGE = {f"bad_usage_{number}": case(arguments) for number, arguments in enumerate([
    "", "@d", "nope", "-q nope", "-qq nope", "-r d nope", "-r f/", "-z d", "--nope d", "-e",
    "--in x d", "--f x d", "--monitor=1 d", "-f d", "-e nope d", "-e create,nope d", "-t x d",
    "-t 1.5 d", "-t '' d", "-t 99999999999999999999 d", "-c --format %w d", "--format %T d",
    "--timefmt %s d", "--no-newline d", "--no-newline --format %w%f d", "-d d", "-o d d",
    "-o nope/out d", "--daemon -o nope d", "--exclude '(' d", "--includei '(' d",
    "--fromfile nope", "--fromfile a --fromfile b", "--fromfile -",
])}

SCENARIOS = {**EVENTS, **ENDINGS, **PATHS, **RECURSION, **FILTERS, **OUTPUT, **GETOPT, **BAD_USAGE}
