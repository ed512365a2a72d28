"""Rule files: plain Datalog with negation and counting, checked before anything runs."""

import dataclasses
import functools
import re
from collections.abc import Iterator
from importlib import resources

import clingo
from clingo import ast

from oneply.core.errors import OneplyError, unknown
from oneply.logic.facts import FACTS
from oneply.storage.files import read_lines
from oneply.storage.places import Location

MAX_CHARACTERS = 200_000
_PLACE = re.compile(r"<\w+>:(\d+):[\d:-]+: \w+: ")

Signature = tuple[str, int]


@dataclasses.dataclass(frozen=True)
class RuleSet:
    where: str
    program: str  # With as much of the vocabulary as it needs.
    tactics: list[Signature]
    facts: list[str]  # The predicates of `FACTS` that it needs.

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self.tactics))


def _packaged(name: str) -> str:
    return (resources.files("oneply.logic") / name).read_text()


@functools.cache
def _classic_rules() -> RuleSet:
    return parse_rules(_packaged("classic.lp"), "the classic tactics")


def load_rules(file: Location | None = None) -> RuleSet:
    """The rules in `file`, or the seven classic tactics."""
    if file is None:
        return _classic_rules()
    text = ""
    try:
        for line in read_lines(file):
            if len(text := text + line) > MAX_CHARACTERS:
                raise OneplyError(f"{file} has over {MAX_CHARACTERS:,} characters. Is it a file of rules?")
    except EOFError:
        raise OneplyError(f"{file} is cut off. Copy it again.") from None
    return parse_rules(text, str(file))


def parse_rules(text: str, where: str) -> RuleSet:
    text = _plain_text(text)
    statements = _parse(text, where)
    rules = [each for each in statements if each.ast_type == ast.ASTType.Rule]
    derived = {_signature(rule.head.atom) for rule in _parse(_packaged("vocabulary.lp"), "") if _is_rule(rule)}
    vocabulary, heads = {*FACTS.items(), *derived}, [_signature(rule.head.atom) for rule in rules]
    for rule, (name, _) in zip(rules, heads, strict=True):
        if name in dict(vocabulary) or name == "random":
            raise _at(rule, where, f"`{name}` has a meaning already. Give this rule another name.")
    shows = [each for each in statements if each.ast_type == ast.ASTType.ShowSignature]
    uses = [
        (node, _signature(node)) for rule in rules for node in _walk(rule) if node.ast_type == ast.ASTType.SymbolicAtom
    ]
    for node, signature in [*((node.symbol, used) for node, used in uses), *((s, (s.name, s.arity)) for s in shows)]:
        if signature not in vocabulary and signature not in heads:
            known = sorted(f"{name}/{arity}" for name, arity in {*vocabulary, *heads})
            raise _at(node, where, str(unknown("predicate", "{}/{}".format(*signature), known)))
    tactics = [each for each in dict.fromkeys([(s.name, s.arity) for s in shows] or heads) if each[1]]
    if not tactics:
        raise OneplyError(f"{where} defines no tactic. Write one such as: takes(M) :- captures(M, _).")
    _require_safe(text, where)
    program = _with_vocabulary(text, {name for name, _ in [*(used for _, used in uses), *tactics]})
    return RuleSet(where, program, tactics, [name for name in FACTS if re.search(rf"\b{name}\b", program)])


def _plain_text(text: str) -> str:
    """Clingo acts on two directives as it parses, and reads only ASCII outside comments.

    A backtick in place of a directive's `#` is an error to clingo, except in a comment or a string.
    """
    lines = [re.sub(r"[^\x00-\x7f]", "?", " ".join(line.split())) for line in text.split("\n")]
    return re.sub(r"#(?= ?(include|script))", "`", "\n".join(lines))


def _parse(text: str, where: str) -> list[ast.AST]:
    statements: list[ast.AST] = []
    messages: list[str] = []
    try:
        ast.parse_string(text, statements.append, logger=lambda _, message: messages.append(message))
    except RuntimeError:
        raise _from_clingo(messages, where, text) from None
    for statement in statements[1:]:  # The first is an implied `#program base`.
        if not _is_rule(statement) and statement.ast_type not in (ast.ASTType.Comment, ast.ASTType.ShowSignature):
            raise _at(statement, where, "only rules with one head, and `#show name/arity.`, are allowed.")
        for node in _walk(statement):
            if node.ast_type == ast.ASTType.Function and node.external:
                raise _at(node, where, "rules cannot call functions. Remove the @.")
            if node.ast_type == ast.ASTType.SymbolicAtom and node.symbol.ast_type != ast.ASTType.Function:
                raise _at(node.symbol, where, "separate arguments with commas, and negate with `not`.")
    return statements


def _is_rule(statement: ast.AST) -> bool:
    if statement.ast_type != ast.ASTType.Rule or (head := statement.head).ast_type != ast.ASTType.Literal:
        return False
    return head.sign == ast.Sign.NoSign and head.atom.ast_type == ast.ASTType.SymbolicAtom


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        for child in (getattr(node, key) for key in node.child_keys):
            pending += [child] if isinstance(child, ast.AST) else child or ()


def _signature(atom: ast.AST) -> Signature:
    return atom.symbol.name, len(atom.symbol.arguments)


def _require_safe(text: str, where: str) -> None:
    """Grounding no part of the program makes clingo check every rule, and run none."""
    messages: list[str] = []
    control = clingo.Control(["--warn=none"], logger=lambda _, message: messages.append(message))
    try:
        control.add(text)
        control.ground([])
    except RuntimeError:
        raise _from_clingo(messages, where, text) from None


def _with_vocabulary(text: str, used: set[str]) -> str:
    for line in reversed(_packaged("vocabulary.lp").splitlines()):  # A line uses only those above it.
        if line.partition("(")[0] in used:
            text, used = f"{text}\n{line}", used | set(re.findall(r"(\w+)\(", line))
    return text


def _at(node: ast.AST, where: str, problem: str) -> OneplyError:
    return OneplyError(f"{where}, line {node.location.begin.line}: {problem}")


def _from_clingo(messages: list[str], where: str, text: str) -> OneplyError:
    first = next(iter(messages), "")
    if not (place := _PLACE.match(first)):
        return OneplyError(f"{where} cannot be read as rules. Is it the right file?")
    line = min(int(place[1]), len(text.rstrip().split("\n")))
    if unsafe := re.findall(r"'([A-Z_]\w*)' is unsafe", first):
        problem = f"nothing says what {unsafe[0]} may be. Use it in a condition without `not`."
    elif "unexpected `" in first and (directive := re.search(r"` ?(include|script)", text.split("\n")[line - 1])):
        problem = f"rules cannot use #{directive[1]}. Write plain rules."
    else:
        problem = f"{first[place.end() :].splitlines()[0]}. A rule reads: head(M) :- condition, condition."
    return OneplyError(f"{where}, line {line}: {problem}")
