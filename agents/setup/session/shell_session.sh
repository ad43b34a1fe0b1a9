# shellcheck shell=bash disable=SC1091,SC2154
# Runs FOLDER/command with the variables, functions and working directory that the last command left.
# Each command has a container of its own, so these are saved to a file, less the variables that bash owns.
[ ! -e "$FOLDER"/state ] || . "$FOLDER"/state 2>/dev/null
trap '{
  set +eux
  for _name in $(compgen -v); do
    case $_name in
      BASH*|COMP*|EPOCH*|FUNCNAME|GROUPS|HISTCMD|LINENO|PIPESTATUS|*RANDOM|SECONDS|SHELLOPTS|SHLVL) ;;
      UID|EUID|PPID|DIRSTACK|JOB|PWD|_|_name) ;;
      *) declare -p "$_name" ;;
    esac
  done
  declare -f; printf "cd %q\n" "$PWD"
} >"$FOLDER"/state 2>/dev/null' EXIT
. "$FOLDER"/command
