#!/bin/sh
# From games to a published model: sh examples/experiment.sh GAMES hf://USER/REPO
# It writes into the current folder. The variables below make it larger or smaller.
set -eu
: "${MAX_GAMES:=5000}" "${WIDTHS:=32,64,128}" "${SEEDS:=0,1}" "${STEPS:=3000}" "${LADDER:=--margin 50}"

oneply generate "$1" --max-games "$MAX_GAMES" --labels light --out data
oneply sweep data --preset tiny --steps "$STEPS" --vary model.width="$WIDTHS" --vary seed="$SEEDS" --out runs
oneply compare runs --against flops --plot sweep.png

widest="runs/width=${WIDTHS##*,},seed=${SEEDS##*,}"
oneply ladder --player "$widest" $LADDER --pgn ladder.pgn --json > ladder.json
oneply export "$widest" --to "$2" --figure ladder.json --license mit
oneply analyse startpos --player "$2"
