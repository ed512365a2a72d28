#!/bin/sh
# From games to a published model: sh examples/experiment.sh GAMES hf://USER/REPO
# It writes into the current folder. The variables below make it larger or smaller.
set -eu
: "${MAX_GAMES:=5000}" "${WIDTHS:=32 64 128}" "${SEEDS:=0 1}" "${STEPS:=3000}" "${LADDER:=--margin 50}"

oneply generate "$1" --max-games "$MAX_GAMES" --labels light --out data
for width in $WIDTHS; do
  for seed in $SEEDS; do
    run="runs/$width-$seed"
    oneply train data --preset tiny --set model.width="$width" --seed "$seed" --steps "$STEPS" --validation data --out "$run"
  done
done
oneply compare runs/* --against flops --plot sweep.png

# The last run is the widest.
oneply ladder --player "$run" $LADDER --pgn ladder.pgn --json > ladder.json
oneply export "$run" --to "$2" --figure ladder.json --license mit
oneply analyse startpos --player "$2"
