// Positions and games, into the page and out of it.

import { byId, onSubmit } from "./dom.js";
import { endOf, Game } from "./game.js";
import { ask, notify, report } from "./server.js";

// `opened` is called after a game has been loaded.
export function offerLoading(desk, mostBytes, opened) {
  const [dialog, chooser] = [byId("load-dialog"), byId("other-games")];
  const form = dialog.querySelector("form");
  const complain = (message) => (form.querySelector(".problem").textContent = message);
  let source = {};

  // If one game of several cannot be read, the others can still be chosen.
  async function load(text, place = 0) {
    const { tree, titles, notice } = await ask("read", { text, game: place });
    if (!tree && titles.length === 1) throw new Error(notice);
    const game = new Game(tree ?? undefined);
    game.current = endOf(game.root);
    source = { text, tags: JSON.stringify([game.tags.White, game.tags.Black]) };
    chooser.replaceChildren(
      ...titles.map((title, index) => new Option(`${index + 1} of ${titles.length}: ${title}`, index)),
    );
    chooser.value = place;
    dialog.close();
    desk.open(desk.mode === "play" ? "analyse" : desk.mode, game);
    notify(notice);
    opened();
  }

  function show() {
    form.reset();
    complain("");
    dialog.showModal();
  }

  byId("load").addEventListener("click", show);
  byId("review-load").addEventListener("click", show);
  onSubmit(form, () => load(form.elements.text.value).catch((error) => complain(error.message)));
  form.elements.file.addEventListener(
    "change",
    async ({
      target: {
        files: [file],
      },
    }) => {
      if (file?.size > mostBytes)
        complain(`The page takes files of up to ${mostBytes / 1e6} MB. For more, use oneply review.`);
      else if (file) await load(await file.text()).catch((error) => complain(error.message));
    },
  );
  chooser.addEventListener("change", () => load(source.text, Number(chooser.value)).catch(report));
  document.addEventListener("paste", ({ target, clipboardData }) => {
    if (!target.closest("input, textarea, dialog")) load(clipboardData.getData("text")).catch(report);
  });
  desk.watch(() => {
    const { White, Black } = desk.game.tags;
    chooser.hidden = desk.mode === "play" || chooser.length < 2 || source.tags !== JSON.stringify([White, Black]);
  });
}

export function offerExport(desk) {
  const dialog = byId("export-dialog");
  const [fields, link] = [dialog.querySelector("form").elements, dialog.querySelector("a")];

  async function show() {
    const { pgn } = await ask("write", desk.game.tree);
    [fields.fen.value, fields.pgn.value] = [desk.game.current.fen, pgn];
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(new Blob([pgn], { type: "application/x-chess-pgn" }));
    dialog.showModal();
  }

  byId("export").addEventListener("click", () => show().catch(report));
  for (const field of [fields.fen, fields.pgn]) field.addEventListener("focus", () => field.select());
}
