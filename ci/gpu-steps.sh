# shellcheck shell=bash
# Steps under one deadline, and the files that record them. Source common.sh first.
#
# A runner may hand back only a few files, so each step's own are packed into one. The summary and the log
# are written as the run goes, so that they outlive a run that is killed.

# No step runs past the deadline by more than the grace, which lets `dtest launch` stop its job and report.
readonly deadline=450 grace=15
readonly timed_out=124

failed_steps=()
unfinished_steps=()
running=

# open_results FOLDER
open_results() {
  mkdir -p -- "$1" 2>/dev/null || true
  [[ -d $1 && -w $1 ]] || die "cannot write to the results folder $1"
  results=$(CDPATH='' cd -- "$1" && pwd -P)
  rm -f -- "$results"/{summary.txt,machine.txt,steps.log,reports.tar.gz}
  reports=$(mktemp -d)
  SECONDS=0
  trap close_results EXIT
  trap interrupt INT TERM HUP
}

close_results() {
  tar --create --directory "$reports" . | gzip >"$results/reports.tar.gz" ||
    die "could not pack the reports, which stay in $reports"
  rm -rf -- "$reports"
  say "results in $results"
}

interrupt() {
  trap '' INT TERM HUP
  if [[ -n $running ]]; then
    kill "$running" 2>/dev/null || true
    wait "$running" || true
  fi
  note "INTERRUPTED after $SECONDS s"
  exit 3
}

note() { printf '%s\n' "$@" | tee -a -- "$results/summary.txt"; }

seconds_left() { echo $((deadline - SECONDS)); }

# attempt NAME SECONDS COMMAND...: sets `step`, `log`, `took` and the exit `code`.
attempt() {
  local limit=$2 start=$SECONDS
  step=$1 log=$reports/$1.log code=0
  ((limit <= $(seconds_left))) || limit=$(seconds_left)
  if ((limit > 0)); then
    # In the background, so that a signal is handled at once.
    timeout --kill-after="$grace" "$limit" "${@:3}" >"$log" 2>&1 </dev/null &
    running=$!
    wait "$running" || code=$?
    running=
  else
    echo "not started: the run's $deadline seconds were used up" >"$log"
    code=$timed_out
  fi
  took=$((SECONDS - start))
  {
    printf '\n=== %s: exit code %d after %d s, of at most %d\n' "$step" "$code" "$took" "$limit"
    echo "\$ ${*:3}"
    tail -c 500000 -- "$log"
  } >>"$results/steps.log"
}

# record VERDICT TEXT: the latest step's line in the summary.
record() {
  case $1 in
    FAILED) failed_steps+=("$step") ;;
    partial | skipped) unfinished_steps+=("$step") ;;
  esac
  note "$(printf '%-8s %-18s %3d s  %s' "$1" "$step" "$took" "$2")"
}

skip() {
  step=$1 took=0
  record skipped "$2"
}

# The latest step's own verdict, or else its last words.
last_words() {
  grep -E '^(PASSED|FAILED|CUT SHORT|SET-UP FAILED|=+ ERROR SUMMARY):' -- "$log" | tail -n 2 | tr '\n' ' ' |
    sed 's/ $//' || tail -n 1 -- "$log"
}

# judge [TEXT FOR A PASS]: records the latest step by its exit code.
judge() {
  case $code in
    0) record ok "${1:-$(last_words)}" ;;
    "$timed_out") record FAILED "out of time; $(last_words)" ;;
    *) record FAILED "exit code $code; $(last_words)" ;;
  esac
}
