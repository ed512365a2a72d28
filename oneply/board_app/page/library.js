// Choosing among the stored games: all of them in a dialog, and beside the moves those that were loaded together.

import { pauseEverywhere } from "./clock.js";
import { byId, html, offerDownload, singleClicks } from "./dom.js";
import { moveNumber } from "./fen.js";
import { Game } from "./game.js";
import { notify, report } from "./notice.js";
import { ask } from "./server.js";
import { titleOf } from "./words.js";

export class Library {
  #desk;
  #opened;

  // `opened` is called after a game has been opened for study.
  constructor(desk, opened) {
    [this.#desk, this.#opened] = [desk, opened];
    const chooser = byId("other-games");
    chooser.addEventListener("change", () => this.#open(chooser.value).catch(report));
    byId("games").addEventListener("click", () => {
      this.#list();
      byId("games-dialog").showModal();
    });
    byId("download-all").addEventListener("click", () => this.#downloadAll().catch(report));
    let listed = {};
    desk.paint(() => {
      const { game } = desk;
      if (listed.game !== game || listed.listing !== desk.store.listing) this.#fillChooser(game);
      listed = { game, listing: desk.store.listing };
      chooser.value = game.id;
      chooser.hidden = chooser.length < 2;
    });
  }

  together({ collection }) {
    return this.#desk.store.all().filter((record) => record.collection === collection);
  }

  // A copy of a played game, so that analysis never changes the game itself.
  study(mode, played) {
    const moves = (game) => game.mainLine.map(({ uci }) => uci).join() + game.tags.Result;
    const copies = this.#desk.store.all().filter(({ source }) => source === played.id);
    const earlier = copies.map(Game.fromRecord).find((copy) => moves(copy) === moves(played));
    const game = Object.assign(earlier ?? new Game(played.tree), { source: played.id });
    Object.assign(game, { path: played.path, flipped: played.flipped });
    if (earlier) this.#desk.open(mode, game);
    else this.#desk.add("Study the game", mode, game);
    this.#opened();
  }

  async pgnOf(records) {
    const texts = [];
    for (const { tree, pgn } of records) texts.push(tree ? (await ask("write", tree)).pgn : pgn);
    return texts.join("");
  }

  async #open(id) {
    const desk = this.#desk;
    const record = desk.store.get(id);
    const { tree, notice } = await treeOf(record);
    byId("games-dialog").close();
    if (!tree) {
      byId("other-games").value = desk.game.id;
      return notify(notice);
    }
    const game = Game.fromRecord({ ...record, tree });
    Object.assign(game, { current: game.end, flipped: game.match?.side === "b" });
    if (pauseEverywhere(game) || (!record.tree && game.record)) desk.store.put(id, game.record);
    desk.open(game.match ? "play" : desk.mode === "play" ? "analyse" : desk.mode, game);
    if (notice) notify(notice);
    this.#opened();
  }

  #fillChooser(game) {
    const records = this.together(game);
    const option = (record, place) => new Option(`${place + 1} of ${records.length}: ${nameOf(record)}`, record.id);
    byId("other-games").replaceChildren(...records.map(option));
  }

  #list() {
    const row = (record) => {
      const kind = record.match ? "Played" : record.review ? "Reviewed" : "Analysis";
      const added = new Date(record.added).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
      const detail = html("small", {}, [kind, added, ...movesOf(record)].join(" · "));
      const remove = singleClicks(() => {
        this.#desk.remove(record.id);
        this.#list();
      });
      const open = html(
        "button",
        { class: "open", click: () => this.#open(record.id).catch(report) },
        html("span", {}, nameOf(record)),
        detail,
      );
      return html("li", {}, open, html("button", { class: "quiet", click: remove }, "Delete"));
    };
    byId("game-list").replaceChildren(...this.#desk.store.all().map(row));
  }

  async #downloadAll() {
    const link = html("a", { download: "games.pgn" });
    offerDownload(link, await this.pgnOf(this.#desk.store.all()));
    link.click();
  }
}

// Or why it has none. A game that was never opened is still the text that it came as.
export async function treeOf(record) {
  if (!record) return { notice: "That game has been deleted." };
  return record.tree ? record : await ask("read", { text: record.pgn });
}

function nameOf({ tree, tags }) {
  return titleOf(tree?.tags ?? tags) ?? (tree ? (openingOf(new Game(tree)) ?? tree.fen) : "A game");
}

// What tells two games between the same players apart.
function movesOf({ tree }) {
  if (!tree) return [];
  const game = new Game(tree);
  const count = Math.ceil(game.mainLine.length / 2);
  return [`${count} ${count === 1 ? "move" : "moves"}`, titleOf(game.tags) && openingOf(game)].filter(Boolean);
}

function openingOf({ root, mainLine }) {
  const first = mainLine.slice(0, 6).map(({ san }) => san);
  return first.length ? `${moveNumber(root.fen)} ${first.join(" ")}` : null;
}
