// The address holds the mode and the position, as in #analyse?moves=e2e4,e7e5

import { START } from "./fen.js";
import { endOf, Game } from "./game.js";
import { ask, report } from "./server.js";

const MODES = ["play", "analyse", "review"];
const MILLISECONDS_BETWEEN_CHANGES = 350; // Browsers refuse faster ones, as from a held arrow key.

export async function followAddress(desk) {
  let resting = false;

  function write() {
    const address = addressOf(desk);
    if (resting || location.hash === address) return;
    history.replaceState(null, "", address);
    resting = true;
    setTimeout(() => {
      resting = false;
      write();
    }, MILLISECONDS_BETWEEN_CHANGES);
  }

  desk.watch(write);
  // From the event, because a delayed write may already have replaced the address.
  addEventListener("hashchange", ({ newURL }) => visit(desk, new URL(newURL)));
  await visit(desk, location);
}

function addressOf({ mode, game }) {
  const { fen, moves } = game.line;
  const fields = [fen !== START && `fen=${fen.replaceAll(" ", "_")}`, moves.length && `moves=${moves.join(",")}`];
  const query = fields.filter(Boolean).join("&");
  return mode !== "play" && query ? `#${mode}?${query}` : `#${mode}`;
}

// A position that this tab's game has is shown within that game.
async function visit(desk, { hash }) {
  const [mode, query] = hash.slice(1).split("?");
  const fields = new URLSearchParams(query);
  const line = { fen: fields.get("fen")?.replaceAll("_", " ") ?? START, moves: fields.get("moves")?.split(",") ?? [] };
  desk.mode = MODES.includes(mode) ? mode : "analyse";
  const known = desk.game.find(line);
  if (desk.mode !== "play" && known) desk.game.current = known;
  if (desk.mode === "play" || known || !query) return desk.refresh();
  try {
    const { tree, notice } = await ask("read", { text: `${line.fen} moves ${line.moves.join(" ")}` });
    if (!tree) throw new Error(notice);
    const game = new Game(tree);
    game.current = endOf(game.root);
    desk.open(desk.mode, game);
  } catch (error) {
    desk.refresh();
    report(error);
  }
}
