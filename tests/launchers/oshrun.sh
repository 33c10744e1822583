#!/usr/bin/env bash
# What oshrun promises, with any program at all.
# test: args=usage,streams,closed_streams,statuses,signals,leftovers,mps,jobs
# test: args=write_errors,signal_while_stalled,failure_while_stalled,slow_reader
# shellcheck disable=SC2016 # The PEs expand their own variables.
# shellcheck source=tests/launchers/rig.sh
source "$SOURCE_DIR/tests/launchers/rig.sh"
mkdir tmp
export TMPDIR=$PWD/tmp

nothing_is_left() {
    local file
    for file in pid.*; do
        [[ ! -s $file || ! -e /proc/$(<"$file") ]] || return
    done
    [[ -z $(ls tmp) ]]
}

usage() {
    ends_with 0 oshrun --help
    said '^usage: oshrun'
    ends_with 125 oshrun -n 0 true
    said '"0" is not a number of PEs'
    ends_with 125 oshrun -n 2x true
    ends_with 125 oshrun -n
    said 'needs a value'
    ends_with 125 oshrun -n 2
    said 'no program'
    ends_with 125 oshrun --bogus true
    said 'no option --bogus'
    ends_with 127 oshrun -n 2 ./absent
    said 'cannot run ./absent'
    ends_with 126 oshrun ./tmp
    ends_with 0 oshrun -np 1 -x WORD=given sh -c 'echo "$WORD" "$@"' - -n 5
    said '^given -n 5$'
}

streams() {
    oshrun -n 4 sh -c 'seq -f "$PMIX_RANK says %g and stops" 20000; echo aside >&2' >out 2>err
    [[ $(grep -Ec '^[0-3] says [0-9]+ and stops$' out) == 80000 ]] || fail "lines were mixed or lost"
    [[ $(grep -c '^aside$' err) == 4 ]] || fail "stderr was not kept apart"
    head -c 100000 /dev/urandom >bytes
    oshrun -n 3 cat <bytes >copy
    cmp bytes copy
    oshrun sh -c 'test -t 1 && test -p /dev/stderr' >out || fail "not a terminal and a pipe"
    ends_with 141 bash -o pipefail -c 'oshrun -n 2 yes | head -n 1'
}

closed_streams() {
    ends_with 0 bash -c 'oshrun sh -c "readlink /proc/self/fd/0" <&-'
    said '^/dev/null$'
    ends_with 0 bash -c 'oshrun sh -c "readlink /proc/\$PPID/fd/[012] >links" <&- >&- 2>&-'
    [[ $(grep -cx /dev/null links) == 3 ]] || fail "oshrun's streams were $(<links)"
}

write_errors() {
    ends_with 125 bash -c 'oshrun -n 2 seq 10000 >/dev/full'
    [[ $(<output) == "oshrun: cannot write to stdout: No space left on device" ]] ||
        fail "the error was not told exactly once"
    ends_with 125 bash -c 'oshrun sh -c "echo lost >&2; sleep 0.1; echo kept" 2>/dev/full'
    said '^kept$'
    ends_with 5 bash -c 'oshrun sh -c "echo lost; exit 5" >/dev/full'
    said 'cannot write to stdout'
    ends_with 125 bash -c 'oshrun --version >/dev/full'
}

statuses() {
    local others='echo $$ >pid.$PMIX_RANK; [ $PMIX_RANK = 1 ] || exec sleep 100;'
    ends_with 5 oshrun -n 3 sh -c "$others exit 5"
    said 'PE 1 exited with status 5'
    ends_with 137 oshrun -n 3 sh -c "$others kill -KILL \$\$"
    said 'PE 1 was killed by signal 9'
}

start_waiting_job() {
    rm -f pid.*
    oshrun -n 2 sh -c "$1"'; echo $$ >pid.$PMIX_RANK; while :; do sleep 0.05; done' >output &
    eventually 10 test -s pid.0 -a -s pid.1
}

both_said() {
    [[ $(grep -c "$1" output) == 2 ]]
}

signals() {
    start_waiting_job 'trap "echo got USR1" USR1; trap "echo got TERM" TERM'
    kill -USR1 $!
    eventually 5 both_said 'got USR1'
    kill -TERM $!
    eventually 5 both_said 'got TERM'
    ends_with 143 wait $!
    start_waiting_job true
    kill -KILL $!
    eventually 5 nothing_is_left
}

# Both of the job's streams go to a full pipe, which is open here as 3 to read and 4 to write.
start_stalled_job() {
    rm -f pid.* pipe
    mkfifo pipe
    exec 4<>pipe # So that opening either end does not wait for the other.
    exec 3<pipe
    exec 4>pipe
    yes '' | dd of=pipe bs=4096 iflag=fullblock oflag=nonblock 2>/dev/null || true
    oshrun -n 2 sh -c 'echo "$PMIX_RANK starts"; echo $$ >pid.$PMIX_RANK; '"$1" >&4 2>&4 3<&- 4>&- &
    eventually 10 test -s pid.0 -a -s pid.1
}

read_stalled_job() {
    exec 4>&-
    grep . <&3 >output
}

has_ended() {
    ! kill -0 "$1" 2>/dev/null
}

# stop_stalled_job SIGNAL
stop_stalled_job() {
    kill -"$1" $!
    eventually 10 has_ended $!
    ends_with $((128 + $(kill -l "$1"))) wait $!
    nothing_is_left || fail "SIG$1 left a process or a file"
    local flags o_nonblock=04000
    flags=$(sed -n 's/^flags:\s*//p' /proc/$$/fdinfo/4)
    ((!(flags & o_nonblock))) || fail "the pipe was left non-blocking"
}

signal_while_stalled() {
    start_stalled_job 'exec yes'
    stop_stalled_job TERM
    start_stalled_job 'trap "" INT; exec yes'
    stop_stalled_job INT
    start_stalled_job 'exit'
    eventually 10 nothing_is_left
    stop_stalled_job TERM
}

failure_while_stalled() {
    start_stalled_job '[ $PMIX_RANK = 1 ] || exec sleep 100; until [ -s pid.0 ]; do sleep 0.05; done; exit 5'
    eventually 10 nothing_is_left
    sleep 1.5 # Longer than a reader is given after a signal.
    read_stalled_job
    said '^0 starts$'
    said '^1 starts$'
    said '^oshrun: PE 1 exited with status 5$'
    ends_with 5 wait $!
}

slow_reader() {
    start_stalled_job 'seq -f "$PMIX_RANK says %g and stops" 50000; touch finished'
    sleep 1
    [[ ! -e finished ]] || fail "the PEs were not held back"
    read_stalled_job
    for pe in 0 1; do
        seq -f "$pe says %g and stops" 50000 >wanted
        grep "^$pe says" output | cmp - wanted
    done
    ends_with 0 wait $!
}

leftovers() {
    ends_with 0 oshrun -n 2 sh -c 'setsid sleep 100 & echo $! >pid.$PMIX_RANK'
}

# A stand-in for NVIDIA's program, so that the calls can be seen.
mps() {
    mkdir bin
    cat >bin/nvidia-cuda-mps-control <<'CONTROL'
#!/bin/sh
echo "${1:-$(cat)} $CUDA_MPS_PIPE_DIRECTORY" >>calls
[ -z "$1" ] || { sleep 100 2>/dev/null & echo $! >pid.daemon; }
CONTROL
    chmod +x bin/*
    PATH=$PWD/bin:$PATH CUDA_VISIBLE_DEVICES=2,3 env -u CUDA_MPS_ACTIVE_THREAD_PERCENTAGE \
        oshrun -n 4 --mps sh -c 'echo "$CUDA_MPS_ACTIVE_THREAD_PERCENTAGE $CUDA_MPS_PIPE_DIRECTORY"' >output
    read -r percent folder <output
    [[ $percent == 50 && $folder == "$TMPDIR"/* ]] || fail "the PEs were given $percent $folder"
    printf '%s\n' "-d $folder" "quit $folder" | diff - calls
    ends_with 125 env PATH=/nowhere "$OSHRUN" --mps /bin/true
    said 'not on the PATH'
}

jobs() {
    ends_with 0 "$job" work 1 1
    ends_with 0 oshrun -n 4 "$job" work 4 1
    ends_with 0 oshrun -n 4 "$job" exit 0
    said 'last words of PE 3'
    ends_with 7 oshrun -n 4 "$job" exit 7
    ends_with 137 oshrun -n 4 "$job" die
    said 'PE 3 was killed'
    ends_with 1 oshrun -n 2 sh -c '[ $PMIX_RANK = 1 ] || exec "$0" work 2 1' "$job"
    said 'PE 1 exited without calling shmem_init'
}

"$1"
nothing_is_left || fail "a process or a file was left"
