// A move's comments hold its text, and commands such as [%clk 0:03:00] and [%cal Ge2e4].

const COMMAND = /\[%[^[\]]*\]/g;
const SHAPES = /\s*\[%c[as]l\s([^[\]]*)\]/g;
const SHAPE = /^([GRYB])((?:[a-h][1-8]){1,2})$/;
const CLOCK = /\[%clk\s+(\d+):(\d+):(\d+(?:\.\d+)?)/;

export const textOf = (comments) => comments.join(" ").replace(COMMAND, "").trim();

// Commands in the text replace those of their name, and those of the text that was typed `before`.
// PGN cannot hold a closing brace in a comment.
export function withText(comments, text, before) {
  const nameOf = (command) => command.split(/[\s\]]/)[0];
  const typed = new Set(`${text} ${before}`.match(COMMAND)?.map(nameOf));
  const commands = (comments.join(" ").match(COMMAND) ?? []).filter((command) => !typed.has(nameOf(command)));
  return [text.replaceAll("{", "(").replaceAll("}", ")").trim(), commands.join(" ")].filter(Boolean);
}

export function shapesOf(comments) {
  const listed = [...comments.join(" ").matchAll(SHAPES)].flatMap(([, list]) => list.split(","));
  const found = listed.map((each) => SHAPE.exec(each.trim())).filter(Boolean);
  return found.map(([, colour, uci]) => ({ colour, uci: uci.slice(0, 2) === uci.slice(2) ? uci.slice(2) : uci }));
}

export function withShapes(comments, shapes) {
  const command = (name, length) => {
    const listed = shapes.filter(({ uci }) => uci.length === length).map(({ colour, uci }) => colour + uci);
    return listed.length ? `[%${name} ${listed.join(",")}]` : "";
  };
  return [...comments.map((each) => each.replace(SHAPES, "").trim()), command("csl", 2) + command("cal", 4)].filter(
    Boolean,
  );
}

// In seconds, or undefined.
export function clockOf(comments) {
  const found = CLOCK.exec(comments.join(" "));
  return found ? 3600 * found[1] + 60 * found[2] + Number(found[3]) : undefined;
}

export function clockCommand(seconds) {
  const tenths = Math.round(10 * seconds);
  const minutes = String(Math.floor(tenths / 600) % 60).padStart(2, "0");
  return `[%clk ${Math.floor(tenths / 36000)}:${minutes}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}]`;
}
