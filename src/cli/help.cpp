#include "cli/help.h"

#include "sys/text.h"

namespace dirwatch {

std::string short_help() {
  return sys::formatted(R"(Usage: {0} [OPTIONS] PATH... [-x CMD...]
Report every finished file in a directory, once.

  {0} incoming                            print each file, as it arrives
  {0} --until ready -t 5m out/app.zip     wait for a file
  {0} -rl -e all .                        watch a tree change
  {0} --scan-only --state s.db -rl data   list what is new since last time
  {0} -g '*.csv' in -x ./load {{}}          run a command on each file

  -r, --recursive       Include sub-directories
  -g, --glob GLOB       Select files by shell glob
  -e, --events LIST     added (default), removed, both or all
      --ignore-temp     Skip dot-files, *~, *.tmp, *.part and the like
  -l, --long            Print time, change, size and path, for people
      --json            Print one JSON object a line
  -n, --count N         Exit after N events
      --until WHAT      Wait for ready, exists, gone, empty, listening, line=RE
  -t, --timeout T       Give up after T, such as 30s or 5m, with status 2
      --scan-only       Look once and exit
      --state FILE      Remember across runs what was reported
  -x, --exec CMD...     Run the rest of the line for each file; {{}} is its path
{0} --help lists every option.
)",
                        PROGRAM_NAME);
}

std::string full_help(const std::vector<OptionGroup>& table) {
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
CMD... is the rest of the line, or ends at a lone ';'. No shell is involved.
In CMD and TEMPLATE, {{}} is the path, {{.}} that without its extension, {{/}} and
  {{/.}} the same for the name, {{//}} the directory and {{rel}} the path below PATH.
COMMAND is status, health, metrics, retry, forget, stop, resume, start, add,
  remove, checkpoint or reset.
Exit status: 0 done, 1 error, 2 timeout, 3 a command failed, 4 already running.

Examples:
  Wait up to ten minutes for both files, even if their folder does not exist:
    {0} --until ready -t 10m out/app.deb out/app.rpm
  Wait for a line in a server's log, unless the server dies first:
    {0} --until 'line=listening on' --pid $! -t 1m server.log
  List what has really changed since the last run:
    {0} --scan-only --state s.db -rl -e all --compare content /etc
  Restart a server whenever a source file is saved:
    {0} --dev --restart -X ./server
  Load each upload, four at a time, and move it away:
    {0} --state s.db --ignore-temp --move-done done in -j 4 -x ./load {{}}
  Unpack each file into another folder:
    {0} in --output-dir out --output-name '{{/.}}' -x gzip -dc

The manual is {0}(1); what is promised is in {0}(7).
)",
      PROGRAM_NAME, describe_options(table));
}

}  // namespace dirwatch
