# shellcheck shell=bash
# What every script needs: the checkout's root, and messages. All messages go to stderr, because stdout
# belongs to the program that the script goes on to run.

# shellcheck disable=SC2034  # used by the scripts that source this file
root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P)

say() { printf 'dtest: %s\n' "$*" >&2; }

# Exit code 2 is dtest's "bad usage or set-up".
die() {
  say "$@"
  exit 2
}

# Prints one line for each argument, framed so that it stands out in a long log.
banner() {
  local rule='================================================================================'
  printf '%s\n' "$rule" "${@/#/  }" "$rule" >&2
}

have() { command -v -- "$1" >/dev/null 2>&1; }
