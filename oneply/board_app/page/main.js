// Putting the page together.

import { followAddress } from "./address.js";
import { Analysis } from "./analysis.js";
import { Board } from "./board.js";
import { offerClosing, offerStepping, offerThemes, offerTypedMoves } from "./controls.js";
import { Desk } from "./desk.js";
import { byId } from "./dom.js";
import { turnOf } from "./fen.js";
import { Game } from "./game.js";
import { MoveInput } from "./move_input.js";
import { showNotation } from "./notation.js";
import { Play } from "./play.js";
import { Review } from "./review.js";
import { ask, report } from "./server.js";
import { offerExport, offerLoading } from "./transfer.js";

async function start() {
  const setup = await ask("setup", {});
  const [desk, board] = [new Desk(), new Board()];
  const input = new MoveInput(board, (uci) => desk.play(uci));
  const review = new Review(desk, board, setup);
  const reviewIfWanted = () => desk.mode === "review" && review.start();
  const study = (mode, game) => {
    desk.open(mode, Game.fromJSON({ ...game.toJSON(), match: null }));
    reviewIfWanted();
  };
  const modes = { play: new Play(desk, setup, study), analyse: new Analysis(desk, board, setup), review };
  const tabs = document.querySelectorAll("nav [data-mode]");

  desk.watch(async (pendingPosition) => {
    const { current, flipped } = desk.game;
    document.body.dataset.mode = desk.mode;
    for (const name of Object.keys(modes)) byId(name).hidden = name !== desk.mode;
    for (const tab of tabs) tab.ariaCurrent = tab.dataset.mode === desk.mode ? "page" : null;
    byId("board").ariaBusy = true;
    input.allow([], turnOf(current.fen));
    board.show(current, flipped);
    const position = await pendingPosition;
    if (position.check) board.markCheck(current.fen);
    input.allow(modes[desk.mode].mayMove(position) ? position.legal : [], turnOf(current.fen));
    byId("board").ariaBusy = false;
  });
  desk.watch((pendingPosition, signal) => modes[desk.mode].show(pendingPosition, signal));

  for (const tab of tabs) tab.addEventListener("click", () => desk.open(tab.dataset.mode));
  byId("retry").onclick = () => desk.refresh();
  showNotation(desk);
  offerStepping(desk);
  offerTypedMoves(desk, input);
  offerLoading(desk, setup.mostBytes, reviewIfWanted);
  offerExport(desk);
  await followAddress(desk);
}

offerThemes();
offerClosing();
byId("retry").onclick = () => location.reload();
start().catch(report);
