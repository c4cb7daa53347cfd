# bash completion for dirwatch, on top of the bash-completion package
# shellcheck shell=bash

# _dirwatch_offer WORDS [PREFIX]
_dirwatch_offer() {
  mapfile -t COMPREPLY < <(compgen -P "${2-}" -W "$1" -- "${cur#"${2-}"}")
}

# Completes the command after -x or -X. Fails if the cursor is not in one.
# The ";" that ends a command needs no care: after one, even quoted, bash does not ask.
_dirwatch_command() {
  local at
  for ((at = 1; at < COMP_CWORD; at++)); do
    case ${COMP_WORDS[at]} in
      -- | --inotifywait) break ;;
      --exec | --exec-batch | -*([irlmc0qvhV])[xX])
        _command_offset $((at + 1))
        return 0
        ;;
    esac
  done
  return 1
}

_dirwatch() {
  local cur prev words cword split
  _init_completion -s || return
  _dirwatch_command && return

  local flags='
    -i --ignore-case --ignore-temp -r --recursive --dirs --new-only --initial-scan
    --no-initial-scan --must-exist --no-lease --scan-only -m --monitor --json -c --csv -0 --null
    --no-newline --nanoseconds --marker -q --quiet --stopped --catch-up -h --help -V --version
    -L --follow
    --gitignore -l --long -v --verbose --restart --dry-run --delete-done --prune --folders --shared
    --dev --who --top'
  local with_value='
    -e --events --event -g --glob -p --pattern --include --exclude --max-depth --exclude-dir
    --settle --fromfile --init-delay --sync-interval --poll --poll-interval -n --count -t
    --timeout --duration --idle --max-wait --drain-timeout
    -f --format --timefmt -o --output --outfile
    --ready-fd -x --exec -j --jobs --retries --retry-delay --exec-timeout --move-done
    --move-failed --output-dir --output-name -X --exec-batch --batch-count --batch-duration
    --batch-label --state --checkpoint-trigger --checkpoint-period --max-resets --reset-timeout
    --control --send --min-size --max-age --min-age --newer --compare --until --pid --retry-on
    --move-name --with --without --list --debounce --stop-signal --stop-timeout --unless'
  local events='added removed both all new changed renamed attrib modify
    close_write moved_to existing delete moved_from deleted'
  local commands='status health metrics retry forget stop resume start add remove checkpoint reset'
  ((cword == 1)) && flags+=' --inotifywait'

  if [[ ${words[*]:1:cword-1} == @(--inotifywait*|?(* )--?( *)) ]]; then
    _filedir
    return
  fi

  [[ $prev == -+([irlmc0qvhV])[[:alpha:]] ]] && prev=-${prev: -1}
  case $prev in
    -e | --events | --event) _dirwatch_offer "$events" "${cur%"${cur##*,}"}" ;;
    --until)
      _dirwatch_offer 'ready exists gone empty listening line='
      [[ ${COMPREPLY[*]} == line= ]] && compopt -o nospace
      ;;
    --pid) _dirwatch_offer "$(cd /proc && echo [0-9]*)" ;;
    --compare) _dirwatch_offer 'mtime content' ;;
    --stop-signal) _dirwatch_offer 'TERM INT HUP QUIT KILL USR1 USR2 ABRT ALRM WINCH' ;;
    --list) _dirwatch_offer 'failed history' ;;
    --poll) _dirwatch_offer 'auto always never' ;;
    --batch-label) _dirwatch_offer 'counter date' ;;
    --checkpoint-trigger) _dirwatch_offer 'periodic delivery' ;;
    --send) _dirwatch_offer "$commands" ;;
    --move-done | --move-failed | --output-dir) _filedir -d ;;
    --fromfile | -o | --output | --outfile | --state | --control | --newer | --unless) _filedir ;;
    *)
      if [[ $split == true || "$with_value " == *[[:space:]]"$prev"[[:space:]]* ]]; then
        return
      elif [[ $cur == -* ]]; then
        _dirwatch_offer "$flags $with_value"
      else
        _filedir
      fi
      ;;
  esac
}

complete -F _dirwatch dirwatch
