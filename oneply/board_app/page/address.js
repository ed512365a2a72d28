// The address holds the mode, its settings and the position, as in #analyse?player=default&moves=e2e4,e7e5

import { START } from "./fen.js";
import { Game } from "./game.js";
import { notify, report } from "./notice.js";
import { ask } from "./server.js";
import { Settings } from "./settings.js";

const MODES = ["play", "analyse", "review"];
const MILLISECONDS_BETWEEN_CHANGES = 350; // Browsers refuse faster ones, as from a held arrow key.
const WRITTEN = "oneply-address";
const REPLACED = "oneply-address-before";

export async function followAddress(desk) {
  const settings = new Settings();
  let resting = false;

  function write() {
    settings.save();
    const address = addressOf(desk, settings);
    if (resting || desk.scratch || location.hash === address) return;
    sessionStorage.setItem(REPLACED, location.hash);
    history.replaceState(null, "", address);
    sessionStorage.setItem(WRITTEN, location.hash);
    resting = true;
    setTimeout(() => {
      resting = false;
      write();
    }, MILLISECONDS_BETWEEN_CHANGES);
  }

  desk.watch(write);
  document.querySelector("main").addEventListener("input", write);
  // From the event, because a delayed write may already have replaced the address.
  addEventListener("hashchange", ({ newURL }) => visit(desk, settings, new URL(newURL).hash));
  // After a reload the tab knows better than its own address, which may lag.
  // A delayed write may even come after the reload has taken the address.
  const { hash } = location;
  const isReload = performance.getEntriesByType("navigation")[0].type === "reload";
  const own = isReload ? [WRITTEN, REPLACED] : [WRITTEN];
  if (!hash || own.some((key) => hash === sessionStorage.getItem(key))) desk.refresh();
  else await visit(desk, settings, hash);
}

function addressOf({ mode, game }, settings) {
  const { fen, moves } = game.line;
  const chosen = Object.entries(settings.of(mode)).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  const position = [fen !== START && `fen=${fen.replaceAll(" ", "_")}`, moves.length && `moves=${moves.join(",")}`];
  return `#${mode}?${[...chosen, ...(mode === "play" ? [] : position)].filter(Boolean).join("&")}`;
}

// A position that the open game has, or else a stored one, is shown within that game.
async function visit(desk, settings, hash) {
  const [named, query] = hash.slice(1).split("?");
  const fields = Object.fromEntries(new URLSearchParams(query));
  const mode = MODES.includes(named) ? named : "analyse";
  const line = { fen: fields.fen?.replaceAll("_", " ") ?? START, moves: fields.moves?.split(",") ?? [] };
  const [missing] = settings.apply(mode, fields);
  [desk.mode, desk.scratch] = [mode, null];
  const known = mode !== "play" && (query || desk.game.find(line)) && gameWith(desk, line);
  try {
    if (known) desk.open(mode, Object.assign(known, { current: known.find(line) }));
    else if (mode === "play" || !query) desk.refresh();
    else desk.add("Open an address", mode, await gameOf(line));
    if (missing) notify(`The address asks for ${missing}, which this server does not offer.`);
  } catch (error) {
    desk.refresh();
    report(error);
  }
}

function gameWith(desk, line) {
  if (desk.game.find(line)) return desk.game;
  const studies = desk.store.all().filter(({ tree, match }) => tree?.fen === line.fen && !match);
  return studies.map(Game.fromRecord).find((game) => game.find(line));
}

async function gameOf({ fen, moves }) {
  const { tree, notice } = await ask("read", { text: `${fen} moves ${moves.join(" ")}` });
  if (!tree) throw new Error(notice);
  const game = new Game(tree);
  return Object.assign(game, { current: game.end });
}
