#!/bin/sh
# Measures the scaling law that `oneply plan` uses, in two to three core-hours. Running it again continues.
# usage: dev/measure_law.sh GAMES OUT
set -eu
games=$1 out=$2

mkdir -p "$out"
python -m dev.held_out_games "$games" > "$out/held-out.pgn"
oneply generate "$out/held-out.pgn" --out "$out/validation" --labels tactical --max-games 160
oneply generate "$games" --out "$out/fast" --labels fast

sweep() {
  oneply sweep "$out/fast" --out "$out/runs" --validation "$out/validation" --batch-size 64 \
    --vary "preset:model.width:model.heads=$1" --vary "positions=$2" \
    --set model.after_move=true --set model.threats=false --set recipe.warmup_steps=20 \
    --set logging.held_out_positions=8192 --set logging.held_out_every_steps=1000000
}
sweep tiny:32:1,small:96:3 30k,100k,300k,1M
sweep tiny:64:2,base:128:4 30k,100k,300k
oneply compare "$out/runs" --law "$out/law.json"
