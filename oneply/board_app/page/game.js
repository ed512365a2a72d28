// A game as a tree of moves, and the place in it that the board shows.

import { START } from "./fen.js";

const EMPTY = { fen: START, tags: {}, comments: [], nodes: [] };

export class Game {
  version = 0; // Rises whenever the tree changes.
  flipped = false;
  match = null; // In a game against the computer: who plays, and on which side.
  review = null;

  // `tree` is the server's flat form, in which each node names its parent by its place.
  constructor(tree = EMPTY) {
    this.tags = { ...tree.tags };
    this.root = this.current = { fen: tree.fen, comments: tree.comments, parent: null, children: [] };
    const nodes = [];
    for (const node of tree.nodes) nodes.push(this.#attach(nodes[node.parent] ?? this.root, node));
  }

  static startingAt(fen) {
    return new Game({ ...EMPTY, fen });
  }

  #attach(parent, move) {
    const node = { comments: [], before: [], nags: [], ...move, parent, children: [] };
    parent.children.push(node);
    this.version += 1;
    return node;
  }

  play({ uci, san, fen }) {
    this.current =
      this.current.children.find((child) => child.uci === uci) ?? this.#attach(this.current, { uci, san, fen });
  }

  remove(node) {
    node.parent.children.splice(node.parent.children.indexOf(node), 1);
    this.current = node.parent;
    this.version += 1;
  }

  promote(node) {
    for (const each of pathTo(node))
      each.parent.children = [each, ...each.parent.children.filter((other) => other !== each)];
    this.version += 1;
  }

  get mainLine() {
    return pathTo(endOf(this.root));
  }

  // The current position, as the server takes it.
  get line() {
    return { fen: this.root.fen, moves: pathTo(this.current).map((node) => node.uci) };
  }

  // The node that these moves lead to, if the tree has it.
  find({ fen, moves }) {
    if (fen !== this.root.fen) return undefined;
    return moves.reduce((node, uci) => node?.children.find((child) => child.uci === uci), this.root);
  }

  get tree() {
    const nodes = [];
    const waiting = [[this.root, -1]];
    for (const [{ children }, parent] of waiting) {
      for (const child of children) {
        const { uci, san, fen, comments, before, nags } = child;
        waiting.push([child, nodes.length]);
        nodes.push({ parent, uci, san, fen, comments, before, nags });
      }
    }
    return { fen: this.root.fen, tags: this.tags, comments: this.root.comments, nodes };
  }

  toJSON() {
    return { tree: this.tree, line: this.line, flipped: this.flipped, match: this.match, review: this.review };
  }

  static fromJSON({ tree, line, ...rest }) {
    const game = Object.assign(new Game(tree), rest);
    game.current = game.find(line) ?? game.root;
    return game;
  }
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
