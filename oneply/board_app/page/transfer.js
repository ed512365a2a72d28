// Positions and games, into the page and out of it.

import { byId, offerDownload, onSubmit, revealBoard } from "./dom.js";
import { filing, Game } from "./game.js";
import { notify, report } from "./notice.js";
import { ask } from "./server.js";

// `opened` is called after a game has been loaded.
export function offerLoading(desk, mostBytes, opened) {
  const dialog = byId("load-dialog");
  const [form, account] = [byId("load-form"), byId("account-form")];
  const say = (message) => (dialog.querySelector(".problem").textContent = message);

  // If the first game of several cannot be read, the first that can is opened. All are kept, and exported.
  async function load(route, question) {
    const { games, notice, ...first } = await ask(route, question);
    let [place, { tree }] = [0, first];
    while (!tree && ++place < games.length) ({ tree } = await ask("read", { text: games[place].pgn }));
    if (!tree) throw new Error(notice);
    const { collection, added } = filing();
    const records = games.map((each, index) => ({ ...filing(collection, index, added), ...each }));
    const game = Game.fromRecord({ ...records[place], tree });
    game.current = game.end;
    dialog.close();
    desk.add("Load", desk.mode === "play" ? "analyse" : desk.mode, game, records.toSpliced(place, 1));
    if (notice) notify(place ? `Game 1 was passed over. ${notice}` : notice);
    revealBoard();
    opened();
  }

  async function loadFile(file) {
    if (file.size > mostBytes)
      throw new Error(`The page takes files of up to ${mostBytes / 1e6} MB. For more, use oneply review.`);
    await load("read_file", { name: file.name, content: await inBase64(file) });
  }

  function show() {
    form.reset();
    say("");
    dialog.showModal();
  }

  const complain = (error) => say(error.message);
  for (const id of ["load", "review-load"]) byId(id).addEventListener("click", show);
  onSubmit(form, () => load("read", { text: form.elements.text.value }).catch(complain));
  form.elements.file.addEventListener(
    "change",
    ({ target }) => target.files[0] && loadFile(target.files[0]).catch(complain),
  );
  onSubmit(account, () => {
    say("Asking Lichess…");
    load("lichess", { name: account.elements.account.value }).catch(complain);
  });
  document.addEventListener("paste", ({ target, clipboardData }) => {
    if (!target.closest?.("input, textarea, dialog"))
      load("read", { text: clipboardData.getData("text") }).catch(report);
  });
}

function inBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error(`The browser cannot read ${file.name}.`));
    reader.readAsDataURL(file);
  });
}

export function offerExport(desk, library) {
  const dialog = byId("export-dialog");
  const [fields, link] = [dialog.querySelector("form").elements, dialog.querySelector("a")];

  async function fill() {
    const { game } = desk;
    const together = library.together(game);
    byId("export-all").hidden = together.length < 2;
    byId("export-all").lastElementChild.textContent = `All ${together.length} games that were loaded together`;
    const pgn = await library.pgnOf(together.length > 1 && fields.all.checked ? together : [{ tree: game.tree }]);
    [fields.fen.value, fields.pgn.value] = [game.current.fen, pgn];
    offerDownload(link, pgn);
  }

  byId("export").addEventListener("click", () => fill().then(() => dialog.showModal(), report));
  fields.all.addEventListener("change", () => fill().catch(report));
  for (const field of [fields.fen, fields.pgn]) field.addEventListener("focus", () => field.select());
}
