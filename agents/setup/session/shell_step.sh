# shellcheck shell=bash
# Runs COMMAND in the session's shell for at most TIME_LIMIT seconds. SESSION is the text of shell_session.sh.
# The step passes whatever the command does, so that its files are kept, and the status goes to STATUS_FILE.
# Once there is a saved state, bash starts with no variables, so that one which was unset stays unset.
mkdir -p "$FOLDER"
printf '%s\n' "$COMMAND" >"$FOLDER"/command
clean=(); [ ! -e "$FOLDER"/state ] || clean=(-i "JOB=$JOB")
status=0
timeout -k 2 "$TIME_LIMIT" env "${clean[@]}" /bin/bash -c "$SESSION" || status=$?
echo "$status" >"$JOB/out/""$STATUS_FILE"
