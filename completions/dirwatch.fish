# fish completion for dirwatch

# Prints the finished words of the command after -x or -X. Fails if the cursor is not in one.
function __dirwatch_command_words
    set -l inside false
    set -l words
    for word in (commandline -opc)[2..]
        if $inside
            set -a words $word
            test "$word" = ';'; and set inside false
        else if contains -- $word -- --inotifywait
            return 1
        else if string match -qr -- '^(--exec|--exec-batch|-[irlmc0qvhV]*[xX])$' $word
            set inside true
            set words
        end
    end
    $inside; or return 1
    string escape -- $words
    return 0
end

function __dirwatch_complete_command
    set -l words (__dirwatch_command_words) (commandline -ct)
    complete -C "$words"
end

function __dirwatch_takes_options
    not __dirwatch_command_words >/dev/null
    and not contains -- --inotifywait (commandline -opc)
end

function __dirwatch_events
    set -l chosen (commandline -ct | string replace -r -- '^(--events?=|-\w*?e)' '' |
        string replace -r -- '[^,]*$' '')
    printf '%s\n' "$chosen"{added,removed,both,all,new,changed,renamed,attrib,modify} \
        "$chosen"{close_write,moved_to,existing,delete,moved_from,deleted}
end

complete -c dirwatch -n '__dirwatch_command_words >/dev/null' -fa '(__dirwatch_complete_command)'
complete -c dirwatch -n 'test (count (commandline -opc)) = 1' -l inotifywait \
    -d 'Behave as inotifywait'

set -l option -c dirwatch -n __dirwatch_takes_options
complete $option -s e -l events -l event -xa '(__dirwatch_events)' -d 'Events to report'
complete $option -s g -l glob -x -d 'Select files by shell glob'
complete $option -s p -l pattern -x -d 'Select files by base name (PCRE2)'
complete $option -l include -x -d 'Select files by path below PATH'
complete $option -l exclude -x -d 'Skip files by path below PATH'
complete $option -s i -l ignore-case -d 'Match in any letter case'
complete $option -l ignore-temp -d 'Skip dot-files, *~, *.tmp, *.part and the like'
complete $option -s r -l recursive -d 'Include sub-directories'
complete $option -s L -l follow -d 'Treat a symlink as what it leads to'
complete $option -l gitignore -d 'Skip what git would ignore'
complete $option -l min-size -x -d 'Skip smaller files'
complete $option -l max-age -x -d 'Skip files whose mtime is older'
complete $option -l min-age -x -d 'Select files that have not changed for T'
complete $option -l newer -rF -d 'Select files changed since FILE was written'
complete $option -l max-depth -x -d "Recurse this deep; 1 is PATH's own files"
complete $option -l exclude-dir -x -d 'Neither enter nor watch such directories'
complete $option -l dirs -d 'Also report sub-directories'
complete $option -l new-only -d 'Skip rewrites of known files'
complete $option -l compare -xa 'mtime content' -d 'Skip rewrites that keep the mtime, or content'
complete $option -l settle -x -d 'Wait until a file has had no write for T'
complete $option -l fromfile -rF -d 'Read PATHs from FILE, one a line; - is stdin'
complete $option -l initial-scan -d 'Report existing files first (default)'
complete $option -l no-initial-scan -d 'Report only what changes from now on'
complete $option -l init-delay -x -d 'Wait before watching'
complete $option -l must-exist -d 'Fail if a PATH is missing at start'
complete $option -l sync-interval -x -d 'Check each PATH by name this often (10)'
complete $option -l poll -xa 'auto always never' -d 'When to poll'
complete $option -l poll-interval -x -d 'Poll this often (2)'
complete $option -l no-lease -d 'Never probe for writers with a lease'
complete $option -s n -l count -x -d 'Exit after N events'
complete $option -s t -l timeout -x -d 'Give up after T, with status 2'
complete $option -l until -xa 'ready exists gone empty listening line=' \
    -d 'Exit when this holds for every PATH'
complete $option -l unless -rF -d 'Give up at this file, or at line=REGEX'
complete $option -l pid -xa '(__fish_complete_pids)' -d 'Give up when this process has ended'
complete $option -l duration -x -d 'Exit after T'
complete $option -l idle -x -d 'Exit once nothing has happened for T'
complete $option -l scan-only -d 'Scan, deliver and exit'
complete $option -l max-wait -x -d 'Longest wait of a file that is still healthy (1h)'
complete $option -l drain-timeout -x -d 'Longest wait for commands and output (180)'
complete $option -s m -l monitor -d 'Keep running, which is the default'
complete $option -s f -l format -x -d 'The text of each record'
complete $option -s l -l long -d 'Print time, change, size and path, for people'
complete $option -l who -d 'Name the process behind each event'
complete $option -l top -d 'Sum the changes up by directory'
complete $option -l timefmt -x -d 'strftime format for %T and %M'
complete $option -l json -d 'Print one JSON object a line'
complete $option -s c -l csv -d 'Print event,path,size,mtime'
complete $option -s 0 -l null -d 'End records with NUL'
complete $option -l no-newline -d 'End records with nothing'
complete $option -l nanoseconds -d 'Sort and print mtimes with their fraction'
complete $option -l marker -d 'Print SCAN_END after each scan'
complete $option -s o -l output -l outfile -rF -d 'Append records to FILE'
complete $option -s q -l quiet -d 'No status lines; -qq, no events either'
complete $option -s v -l verbose -d 'Say why each file is skipped, waits or is run'
complete $option -l ready-fd -x -d 'Write a newline to N once watching'
complete $option -s x -l exec -x -d 'Run CMD for each event; {} is the path'
complete $option -s j -l jobs -x -d 'Run this many commands at once (1)'
complete $option -l retries -x -d 'Try a failed command again this often (0)'
complete $option -l retry-on -x -d 'Retry without limit on these exit codes'
complete $option -l retry-delay -x -d 'First delay, doubled each time (1)'
complete $option -l exec-timeout -x -d 'End a command that takes longer'
complete $option -l stop-signal -xa 'TERM INT HUP QUIT KILL USR1 USR2 ABRT ALRM WINCH' -d 'End a command with this signal (TERM)'
complete $option -l stop-timeout -x -d 'Then kill it after this time'
complete $option -l dry-run -d 'Scan once and only say what would be done'
complete $option -l move-done -xa '(__fish_complete_directories)' \
    -d 'Move files there after success'
complete $option -l move-failed -xa '(__fish_complete_directories)' \
    -d 'Move files there after failure'
complete $option -l move-name -x -d 'The name after a move ({rel})'
complete $option -l delete-done -d 'Delete files after success'
complete $option -l prune -d 'Remove sub-directories that this has emptied'
complete $option -l with -x -d 'Wait for a companion, such as {}.sha256'
complete $option -l without -x -d 'Wait while this exists, such as {}.lock'
complete $option -l folders -d 'Take each directory in a PATH as one unit'
complete $option -l shared -d 'Share the files with other dirwatches'
complete $option -l output-dir -xa '(__fish_complete_directories)' \
    -d 'Copy files there, or filter them through CMD'
complete $option -l output-name -x -d 'The name in --output-dir ({rel})'
complete $option -s X -l exec-batch -x -d 'Run CMD for each batch, records on its stdin'
complete $option -l restart -d 'With -X, keep CMD running and restart it on change'
complete $option -l dev -d 'Defaults for a source tree and its edit loop'
complete $option -l debounce -x -d 'Quiet time that closes a batch of -X (100ms)'
complete $option -l batch-count -x -d 'Close a batch at N events'
complete $option -l batch-duration -x -d 'Close a batch T after its first event'
complete $option -l batch-label -xa 'counter date' -d 'How to name batches'
complete $option -l state -rF -d 'Remember across runs what was delivered'
complete $option -l list -xa 'failed history' -d 'Print from --state, and exit'
complete $option -l checkpoint-trigger -xa 'periodic delivery' -d 'When to save the state'
complete $option -l checkpoint-period -x -d 'Time between checkpoints (1)'
complete $option -l max-resets -x -d 'Halt after so many resets in a row (5)'
complete $option -l reset-timeout -x -d 'Longest time for one reset (180)'
complete $option -l control -rF -d 'Take commands on this Unix socket'
complete $option -l send -d 'Send a command to the dirwatch at --control' \
    -xa 'status health metrics retry forget stop resume start add remove checkpoint reset'
complete $option -l stopped -d 'Start without watching'
complete $option -l catch-up -d 'On resume, report what changed meanwhile'
complete $option -s h -d 'Print the commonest options'
complete $option -l help -d 'Print all options'
complete $option -s V -l version -d 'Print the version'
