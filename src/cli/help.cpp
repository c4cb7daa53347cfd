#include "cli/help.h"

#include "sys/text.h"

namespace dirwatch {

std::string short_help() {
  return sys::formatted(R"(Usage: {0} [OPTIONS] PATH... [-x|-X CMD...]     --help lists every option
Report every finished file in a directory, once: print it, or run a command.
  {0} -g '*.csv' in -x ./load                  run ./load on each file
  {0} --until ready -t 5m out/app.zip          wait for a file
  {0} --until line=Up --unless line=ERR a.log  wait for a line, or give up
  {0} --scan-only --state s.db -rl data        list what is new each time

  -r, --recursive        Include sub-directories
  -g, --glob GLOB        Select files by shell glob; '!GLOB' skips them
      --ignore-temp      Skip dot-files, *~, *.tmp, *.part and the like
      --no-initial-scan  Skip the files that are there at start
      --min-age T        Select only files that have not changed for T
  -e, --events LIST      added (default), removed, both or all
  -l, --long             Print time, change, size and path; for scripts, --json
  -n, --count N          Exit after N events
      --until WHAT       Wait for ready, exists, gone, empty, listening, line=RE
  -t, --timeout T        Give up after T, such as 30s or 5m, with status 2
      --scan-only        Look once and exit
      --top              Show which directories grow, in a live table
      --dev              For a source tree: -r -e both, less what git ignores
  -x, --exec CMD...      Run the rest of the line for each file, with no shell;
                         appends the path, unless {{}} or {{/}} (name) is in it
  -X, --exec-batch CMD   Run it once for each burst of changes; paths on stdin
)",
                        PROGRAM_NAME);
}

std::string full_help(const std::vector<Option>& table) {
  std::string options;
  for (const Option& row : table) {
    const std::string usage = sys::formatted("{} {}", row.names, row.value);
    options += row.names.empty() ? sys::formatted("\n{}:\n", row.help)
                                 : sys::formatted("  {:<30}{}\n", usage, row.help);
  }
  return sys::formatted(
      R"(Report every finished file in a directory, once.

Usage: {0} [OPTIONS] PATH... [-x|-X CMD...]
       {0} --state FILE --list failed|history
       {0} --control SOCKET --send COMMAND [PATH...]
       {0} --inotifywait [INOTIFYWAIT OPTIONS] PATH...
{1}
T is seconds, or has a unit: 500ms, 5m, 1h30m, 1d. Defaults are in parentheses.
SIZE is bytes, or has a unit: 4k, 1.5M, 2G.
CONDITION is ready, exists, gone, empty, listening or line=REGEX.
LIST may also have new, changed, renamed, attrib (mode or owner), modify (a
  write to an unfinished file), and the events that %e prints.
FMT takes widths as printf does, \n, \t, \0 and these:
  %p path        %P below PATH   %q shell-quoted   %f name   %d directory
  %w directory/  %e event        %s size           %t mtime in epoch seconds
  %c change: new, changed, renamed and so on       %o old path, if renamed
  %M mtime       %T event time   %R PATHs given    %A PATHs watched now
  %b batch       %n newline      %0 NUL            %% percent sign
  %i pid         %C process      %u its uid        (these three imply --who)
CMD... is the rest of the line, or ends at a lone ';'. No shell is involved.
In CMD and TEMPLATE, {{}} is the path, {{.}} that without its extension, {{/}} and
  {{/.}} the same for the name, {{//}} the directory and {{rel}} the path below PATH.
COMMAND is status, health, metrics, retry, forget, stop, resume, start, add,
  remove, checkpoint or reset.
Exit status: 0 done, 1 error, 2 timeout, 3 a command failed, 4 already running.

Examples:
  Wait up to ten minutes for both files, even if their folder does not exist:
    {0} --until ready -t 10m out/app.deb out/app.rpm
  Wait for a line in a server's log, unless it logs an error or dies first:
    {0} --until line=listening --unless line=FATAL --pid $! server.log
  List what has really changed since the last run:
    {0} --scan-only --state s.db -rl -e all --dirs --compare content /etc
  Restart a server whenever a source file is saved:
    {0} --dev --restart -X ./server
  Load each upload, four at a time, and move it away:
    {0} --state s.db --ignore-temp --move-done done in -j 4 -x ./load {{}}
  Unpack each file into another folder:
    {0} in --output-dir out --output-name '{{/.}}' -x gzip -dc

The manual is {0}(1); what is promised is in {0}(7).
)",
      PROGRAM_NAME, options);
}

}  // namespace dirwatch
