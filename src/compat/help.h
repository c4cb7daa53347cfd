#pragma once

namespace dirwatch::compat {

/// This mode's options, events and exit codes.
constexpr const char* kHelp = "inotifywait 3.22 mode of " PROGRAM_NAME " " PROGRAM_VERSION R"(
Usage: )" PROGRAM_NAME R"( --inotifywait [OPTIONS] PATH... [@PATH...]
Wait for a kernel event on a PATH, print it and exit.

What to watch:
  -r, --recursive       Sub-directories too, new ones included
  @PATH                 With -r, leave out this existing sub-directory
      --fromfile FILE   Read PATHs and @PATHs from FILE, one a line; - is stdin
  -P, --no-dereference  Watch a symlink itself, not its target
  -e, --event LIST      Only these events; comma-separated, repeatable
      --include REGEX   Only paths that match (POSIX extended); repeatable
      --exclude REGEX   No paths that match; repeatable, wins over --include
      --includei REGEX, --excludei REGEX
                        The same, ignoring case
  -I, --inotify         Use inotify, as always; -S is refused
  -F, --fanotify        Accepted; inotify is used all the same

When to end:
  -m, --monitor         Go on after the first event
  -d, --daemon          As -m -s, in the background; needs -o and an existing FILE
  -t, --timeout SECS    Give up after SECS without an event; 0 is never

Output:
  -c, --csv             Comma-separated fields
      --format FMT      %w watched path, %f name inside it, %e events, %Xe events
                        joined by X, %T time, %c move cookie, %n newline, %0 NUL
      --timefmt FMT     strftime format for %T
      --no-newline      Add no newline to --format
  -o, --outfile FILE    Append events to FILE
  -s, --syslog          Send messages to syslog, not stderr
  -q, --quiet           No status lines; -qq: no events either
  -h, --help            This text

Events:
  access  modify  attrib  open  close_write  close_nowrite  close (either)
  create  delete  delete_self  moved_from  moved_to  move (either)  move_self
  unmount

Exit status:
  0  An event that was asked for occurred
  1  An error, or a watched path was deleted or unmounted before any such event
  2  The timeout passed
)";

}  // namespace dirwatch::compat
