#!/bin/sh
# Trains `base` for one pass on each kind of label, at about equal total CPU time, and has the three models play.
# usage: dev/compare_labels.sh OUT INPUT...
set -eu
out=$1
shift

batch=128
for arm in fast:300000 light:230000 tactical:150000; do
  labels=${arm%:*} positions=${arm#*:}
  oneply generate "$@" --out "$out/data/$labels" --labels "$labels" --positions "$positions"
  oneply train "$out/data/$labels" --out "$out/$labels" --preset base --batch-size $batch --steps $((positions / batch))
  times  # The CPU time so far.
done
oneply tournament "$out/fast" "$out/light" "$out/tactical" --games 1000 --pgn "$out/games.pgn"
