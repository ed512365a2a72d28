// A game as a tree of moves, and the place in it that the board shows.

import { START } from "./fen.js";

const EMPTY = { fen: START, tags: {}, comments: [], nodes: [] };

export const newId = () => Date.now().toString(36) + Math.random().toString(36).slice(2);

// What places a game in the store. Games that were loaded together share a collection.
export function filing(collection = newId(), place = 0, added = Date.now()) {
  return { id: `${collection}-${place}`, collection, place, added };
}

export class Game {
  version = 0; // Rises whenever the game changes.
  flipped = false;
  match = null; // In a game against the computer: who plays, and on which side.
  review = null;
  source = null; // The id of the played game that this one is a copy of.

  constructor(tree = EMPTY) {
    Object.assign(this, filing());
    this.tree = tree;
  }

  static startingAt(fen) {
    return new Game({ ...EMPTY, fen });
  }

  #attach(parent, move) {
    const node = { comments: [], before: [], nags: [], ...move, parent, children: [] };
    parent.children.push(node);
    return node;
  }

  // A game that has been reviewed, or has a result, is a record of what was played. So a move at its end starts a
  // variation, which in PGN has to repeat the last move.
  play(move) {
    const last = this.current;
    if ((this.review || (this.tags.Result ?? "*") !== "*") && last.parent && last === this.end)
      this.current =
        last.parent.children.findLast((each) => each !== last && each.uci === last.uci) ??
        this.#follow(last.parent, last);
    const known = this.current.children.find((child) => child.uci === move.uci);
    this.current = known ?? this.#follow(this.current, move);
    if (!known && this.current === this.end) this.#settleResult();
  }

  // Adds to the main line. The board follows, if it showed the end.
  append(move) {
    const { end } = this;
    const node = this.#follow(end, move);
    if (this.current === end) this.current = node;
    return node;
  }

  #follow(parent, { uci, san, fen, result }) {
    return this.#attach(parent, { uci, san, fen, result });
  }

  // In a game that people played, no variation may become the main line by the way. Those that would are kept
  // after a repeat of the move before. PGN has no place for them at the very start.
  remove(node) {
    const { parent } = node;
    const [wasPlayed, isAnyones] = [this.mainLine.includes(node), this.#isAnyones];
    parent.children.splice(parent.children.indexOf(node), 1);
    if (wasPlayed && isAnyones) {
      const variations = parent.children.splice(0);
      const repeat = variations.length && parent.parent && this.#follow(parent.parent, parent);
      if (repeat) repeat.children = variations.map((each) => Object.assign(each, { parent: repeat }));
    }
    this.current = parent;
    if (wasPlayed) this.#settleResult();
  }

  promote(node) {
    const { end } = this;
    for (const each of pathTo(node))
      each.parent.children = [each, ...each.parent.children.filter((other) => other !== each)];
    if (this.end !== end) this.#settleResult();
  }

  // The result and the review were those of another main line.
  #settleResult() {
    [this.tags.Result, this.review] = [this.end.result ?? "*", null];
    delete this.tags.Termination;
  }

  get #isNamed() {
    return [this.tags.White, this.tags.Black].some((name) => name && name !== "?");
  }

  get #isAnyones() {
    const wasDecidedByPeople = (this.tags.Result ?? "*") !== (this.end.result ?? "*");
    return this.#isNamed || "Annotator" in this.tags || wasDecidedByPeople;
  }

  // A review holds only while the main line is the one that was reviewed.
  get currentReview() {
    const [moves, { mainLine }] = [this.review?.report.moves, this];
    const holds = moves?.length === mainLine.length && mainLine.every(({ uci }, ply) => moves[ply].uci === uci);
    return holds ? this.review : null;
  }

  // Takes the server's answer. Most fields of most moves are null, and the browser's store is small.
  acceptReview({ tree, ...review }, choices) {
    const { line } = this;
    const filled = (move) => Object.fromEntries(Object.entries(move).filter(([, value]) => value !== null));
    review.report.moves = review.report.moves.map(filled);
    Object.assign(this, { tree, review: { ...review, choices } });
    this.current = this.find(line) ?? this.root;
  }

  get end() {
    return endOf(this.root);
  }

  get mainLine() {
    return pathTo(this.end);
  }

  get line() {
    return lineTo(this.current);
  }

  // Which child each move up to the current one is. Unlike the moves, this tells two equal variations apart.
  get path() {
    return pathTo(this.current).map((node) => node.parent.children.indexOf(node));
  }

  set path(places) {
    this.current = this.root;
    places.every((place) => this.current.children[place] && (this.current = this.current.children[place]));
  }

  // The node that these moves lead to, if the tree has it.
  find({ fen, moves }) {
    if (fen !== this.root.fen) return undefined;
    const onward = (nodes, uci) => nodes.flatMap((node) => node.children.filter((child) => child.uci === uci));
    return moves.reduce(onward, [this.root])[0];
  }

  // The server's flat form, in which each node names its parent by its place.
  set tree(tree) {
    this.tags = { ...tree.tags };
    this.root = this.current = { fen: tree.fen, comments: tree.comments, parent: null, children: [] };
    const nodes = [];
    for (const node of tree.nodes) nodes.push(this.#attach(nodes[node.parent] ?? this.root, node));
  }

  get tree() {
    const nodes = [];
    const waiting = [[this.root, -1]];
    for (const [{ children }, parent] of waiting) {
      for (const child of children) {
        const { uci, san, fen, result, comments, before, nags } = child;
        const notes = Object.entries({ comments, before, nags }).filter(([, list]) => list.length);
        waiting.push([child, nodes.length]);
        nodes.push({ parent, uci, san, fen, ...(result && { result }), ...Object.fromEntries(notes) });
      }
    }
    return { fen: this.root.fen, tags: this.tags, comments: this.root.comments, nodes };
  }

  // What the store keeps, or null while there is nothing to lose.
  get record() {
    const { id, collection, place, added, source, match, review, root } = this;
    const isBlank = root.fen === START && !root.children.length && !root.comments.length;
    // The form can seat any other new game again after a reload.
    const hasTerms = match ? match.ending || match.isRematch : this.#isNamed;
    return isBlank && !hasTerms ? null : { id, collection, place, added, source, match, review, tree: this.tree };
  }

  static fromRecord({ tree, id, collection, place, added, source = null, match = null, review = null }) {
    return Object.assign(new Game(tree), { id, collection, place, added, source, match, review });
  }
}

// A position as the server takes it.
export function lineTo(node) {
  const path = pathTo(node);
  return { fen: (path[0]?.parent ?? node).fen, moves: path.map(({ uci }) => uci) };
}

export function pathTo(node) {
  const path = [];
  for (let each = node; each.parent; each = each.parent) path.push(each);
  return path.reverse();
}

export function endOf(node) {
  let end = node;
  while (end.children.length) end = end.children[0];
  return end;
}

// The neighbouring alternative to the latest move that has any.
export function otherVariation(node, step) {
  const fork = pathTo(node).findLast((each) => each.parent.children.length > 1);
  const siblings = fork?.parent.children;
  return siblings?.at((siblings.indexOf(fork) + step) % siblings.length);
}
