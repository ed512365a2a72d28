// Putting the page together.

import { followAddress } from "./address.js";
import { Analysis } from "./analysis.js";
import { offerAnnotating } from "./annotate.js";
import { Board } from "./board.js";
import { offerClosing, offerStepping, offerThemes, offerTypedMoves, offerUndoing } from "./controls.js";
import { Desk } from "./desk.js";
import { byId } from "./dom.js";
import { Library } from "./library.js";
import { MoveInput } from "./move_input.js";
import { showNotation } from "./notation.js";
import { explainDisabledButtons, report } from "./notice.js";
import { Play } from "./play.js";
import { Review } from "./review.js";
import { showSeats } from "./seats.js";
import { ask } from "./server.js";
import { offerExport, offerLoading } from "./transfer.js";

async function start() {
  const setup = await ask("setup", {});
  const [desk, board] = [new Desk(), new Board()];
  const library = new Library(desk, () => review.startIfNeeded());
  const [play, review] = [new Play(desk, board, setup), new Review(desk, board, library, setup)];
  const modes = { play, analyse: new Analysis(desk, board, setup), review };
  const input = new MoveInput(board, (uci) => (desk.mode === "play" && play.premove(uci)) || desk.play(uci));
  const tabs = document.querySelectorAll("nav [data-mode]");

  desk.watch((pendingPosition, signal) => {
    document.body.dataset.mode = desk.mode;
    for (const name of Object.keys(modes)) byId(name).hidden = name !== desk.mode;
    if (byId("messages").parentNode !== byId(desk.mode)) byId(desk.mode).prepend(byId("messages"));
    for (const tab of tabs) tab.ariaCurrent = tab.dataset.mode === desk.mode ? "page" : null;
    if (desk.mode === "play") play.seat();
    byId("board").ariaBusy = true;
    input.suspend();
    board.show(desk.game.current, desk.game.flipped);
    return modes[desk.mode].show(pendingPosition, signal);
  });
  desk.watch(async (pendingPosition, signal) => {
    const position = await pendingPosition;
    signal.throwIfAborted();
    if (position.check) board.markCheck(position.fen);
    const [moves, side] = await modes[desk.mode].movesToOffer(position, signal);
    signal.throwIfAborted();
    input.allow(moves, side);
    byId("board").ariaBusy = false;
  });
  desk.paint(() => showSeats(desk.game));

  for (const tab of tabs) tab.addEventListener("click", () => desk.open(tab.dataset.mode));
  for (const mode of ["analyse", "review"])
    byId(`${mode}-game`).addEventListener("click", () => library.study(mode, desk.game));
  byId("again").onclick = () => desk.refresh();
  showNotation(desk);
  offerAnnotating(desk, board);
  offerStepping(desk);
  offerUndoing(desk);
  offerTypedMoves(desk, input);
  offerLoading(desk, setup.mostBytes, () => review.startIfNeeded());
  offerExport(desk, library);
  await followAddress(desk);
}

offerThemes();
offerClosing();
explainDisabledButtons();
byId("again").onclick = () => location.reload();
start().catch((error) => report(error, { canRetry: true }));
