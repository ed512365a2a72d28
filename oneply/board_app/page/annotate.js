// Editing the current move's comment and glyphs, and drawing arrows and rings on the board.

import { shapesOf, textOf, withShapes, withText } from "./comments.js";
import { byId } from "./dom.js";
import { GLYPHS } from "./notation.js";
import { disable } from "./notice.js";

const FIRST_OF_A_POSITION = 10; // Glyphs below it judge the move.

export function offerAnnotating(desk, board) {
  const form = byId("annotation");
  const { comment, ofMove, ofPosition, draw } = form.elements;
  const fieldOf = (nag) => (nag < FIRST_OF_A_POSITION ? ofMove : ofPosition);

  for (const [nag, glyph] of Object.entries(GLYPHS)) fieldOf(nag).append(new Option(glyph, nag));
  byId("annotate").addEventListener("click", () => {
    form.hidden = !form.hidden;
    byId("annotate").ariaExpanded = !form.hidden;
    draw.checked = false;
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  let typedBefore = "";
  comment.addEventListener("beforeinput", () => (typedBefore = comment.value));
  comment.addEventListener("input", () => {
    const write = ({ current }) => (current.comments = withText(current.comments, comment.value, typedBefore));
    desk.annotate("Comment", write, `comment ${desk.game.id} ${desk.game.path}`);
  });
  for (const field of [ofMove, ofPosition])
    field.addEventListener("change", () =>
      desk.annotate("Glyph", ({ current }) => {
        const others = current.nags.filter((nag) => !(nag in GLYPHS) || fieldOf(nag) !== field);
        current.nags = [...others, ...(field.value ? [Number(field.value)] : [])].sort((one, other) => one - other);
      }),
    );
  offerDrawing(desk, board, () => draw.checked);

  let shown;
  desk.paint(() => {
    const { current } = desk.game;
    byId("annotate").hidden = desk.mode === "play" || Boolean(desk.scratch);
    if (byId("annotate").hidden) [form.hidden, draw.checked] = [true, false];
    if (shown !== current || document.activeElement !== comment) comment.value = textOf(current.comments);
    shown = current;
    for (const field of [ofMove, ofPosition]) {
      field.value = current.nags?.find((nag) => nag in GLYPHS && fieldOf(nag) === field) ?? "";
      disable(field, !current.parent && "A glyph belongs to a move.");
    }
    board.drawShapes(shapesOf(current.comments));
  });
}

// With the right button, or with any while `isDrawing`. Drawing a shape again removes it.
function offerDrawing(desk, board, isDrawing) {
  let start;
  const press = (event) => {
    if (event.button !== 2 && !isDrawing()) return;
    event.stopPropagation();
    start = board.squareUnder(event);
  };
  byId("board").addEventListener("pointerdown", press, { capture: true });
  byId("board").addEventListener("contextmenu", (event) => event.preventDefault());
  addEventListener("pointerup", (event) => {
    const [from, to] = [start, board.squareUnder(event)];
    start = undefined;
    if (!from || !to || desk.mode === "play") return;
    const [uci, colour] = [from === to ? to : from + to, event.shiftKey ? "R" : event.altKey ? "B" : "G"];
    desk.annotate("Draw", ({ current }) => {
      const shapes = shapesOf(current.comments);
      const isThere = shapes.some((each) => each.uci === uci && each.colour === colour);
      const others = shapes.filter((each) => each.uci !== uci);
      current.comments = withShapes(current.comments, isThere ? others : [...others, { uci, colour }]);
    });
  });
}
