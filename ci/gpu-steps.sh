# shellcheck shell=bash
# Steps under one deadline, and the files that record them. Source common.sh first.
#
# A runner may hand back only a few files, so each step's own are packed into one. The summary and the log
# are written as the run goes, so that they outlive a run that is killed.

# No step runs past its end by more than the grace, which lets `dtest launch` stop its job and report.
readonly grace=15
readonly timed_out=124
# A longer log of NCCL's keeps its start, which has the topology, and its end, which has the latest calls.
readonly log_head=1500000 log_tail=500000

step_end=0
failed_steps=()
unfinished_steps=()
lacking_steps=()
running=

# open_results FOLDER
open_results() {
  mkdir -p -- "$1" 2>/dev/null || true
  [[ -d $1 && -w $1 ]] || die "cannot write to the results folder $1"
  results=$(CDPATH='' cd -- "$1" && pwd -P)
  rm -f -- "$results"/{summary.txt,machine.txt,steps.log,reports.tar.gz,nccl-logs.tar.gz}
  scratch=$(mktemp -d)
  reports=$scratch/reports nccl_logs=$scratch/nccl-logs
  mkdir -- "$reports" "$nccl_logs"
  SECONDS=0
  trap close_results EXIT
  trap interrupt INT TERM HUP
}

shorten_log() {
  local excess=$(($(wc -c <"$1") - log_head - log_tail))
  ((excess > 0)) || return 0
  {
    head -c "$log_head" -- "$1"
    printf '\n[ci/gpu left out %d bytes here]\n' "$excess"
    tail -c "$log_tail" -- "$1"
  } >"$scratch/short"
  mv -- "$scratch/short" "$1"
}

close_results() {
  local file folder
  for file in "$nccl_logs"/*/*.log; do
    if [[ -f $file ]]; then shorten_log "$file"; fi
  done
  for folder in reports nccl-logs; do
    tar --create --directory "$scratch/$folder" . | gzip >"$results/$folder.tar.gz" ||
      die "could not pack the results, which stay in $scratch"
  done
  rm -rf -- "$scratch"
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

# time_for SHARE LATER LEFT: the seconds that a step may take, where LATER is the sum of the later steps' shares.
# It gets its share and half of the time that no step has a claim to; the last step gets all that is left. Where
# time is short, all shares shrink alike. So a slow step cannot starve a later one.
time_for() {
  local spare=$(($3 - $1 - $2))
  if ((spare > 0 && $2 > 0)); then echo $(($1 + spare / 2)); else echo $(($3 * $1 / ($1 + $2))); fi
}

# run_steps BUDGET STEP...: each step is its share in seconds, and then a command, in one string.
run_steps() {
  local each words later=0
  for each in "${@:2}"; do later=$((later + ${each%% *})); done
  for each in "${@:2}"; do
    read -ra words <<<"$each"
    later=$((later - words[0]))
    step_end=$((SECONDS + $(time_for "${words[0]}" "$later" $(($1 - SECONDS)))))
    "${words[@]:1}"
  done
}

# attempt NAME COMMAND...: runs it until `step_end` at most. Sets `step`, `log`, `took` and the exit `code`.
attempt() {
  local limit=$((step_end - SECONDS)) start=$SECONDS
  step=$1 log=$reports/$1.log code=0
  if ((limit > 0)); then
    # In the background, so that a signal is handled at once.
    timeout --kill-after="$grace" "$limit" "${@:2}" >"$log" 2>&1 </dev/null &
    running=$!
    wait "$running" || code=$?
    running=
  else
    echo "not started: no time was left" >"$log"
    code=$timed_out
  fi
  took=$((SECONDS - start))
  {
    printf '\n=== %s: exit code %d after %d s, of at most %d\n' "$step" "$code" "$took" "$limit"
    echo "\$ ${*:2}"
    tail -c 500000 -- "$log"
  } >>"$results/steps.log"
}

# attempt_with_logs NAME COMMAND...: also keeps NCCL's log of each process. Not for a step that times.
attempt_with_logs() {
  mkdir -p -- "$nccl_logs/$1"
  attempt "$1" env NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,ENV,GRAPH,TUNING \
    "NCCL_DEBUG_FILE=$nccl_logs/$1/%h.%p.log" "${@:2}"
}

# record VERDICT TEXT: the latest step's line in the summary.
record() {
  case $1 in
    FAILED) failed_steps+=("$step") ;;
    unfinished) unfinished_steps+=("$step") ;;
    partial | skipped) lacking_steps+=("$step") ;;
  esac
  note "$(printf '%-10s %-16s %3d s  %s' "$1" "$step" "$took" "$2")"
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

# cases_that STATUS: how many of the latest step's cases have it, if it left a report.
cases_that() {
  sed -nE "s/^ *\"summary\":.*\"$1\": *([0-9]+).*/\1/p" "$reports/$step/results.json" 2>/dev/null
}

# Running out of time is no failure, and hides none. dtest's own report counts the case that was stopped as failed.
judge_out_of_time() {
  local passed stopped failure
  if ! passed=$(cases_that passed); then
    # As dtest, gpu_oracle and compute-sanitizer print one.
    if failure=$(grep -m 1 -iE '^(failed[ :]|=+ (invalid|error))' -- "$log"); then
      record FAILED "out of time, after: $failure"
    else
      record unfinished 'out of time, with no report'
    fi
    return
  fi
  stopped=$(grep -c '"interrupted": *true' -- "$reports/$step/journal.jsonl") || true
  if [[ $(cases_that failed) =~ ^(0|$stopped)$ ]]; then
    record unfinished "out of time: $passed passed, 0 failed, $(($(cases_that not_run) + stopped)) not run"
  else
    record FAILED "out of time; $(last_words)"
  fi
}

# judge [TEXT FOR A PASS]: records the latest step by its exit code.
judge() {
  case $code in
    0) record ok "${1:-$(last_words)}" ;;
    "$timed_out") judge_out_of_time ;;
    *) record FAILED "exit code $code; $(last_words)" ;;
  esac
}
