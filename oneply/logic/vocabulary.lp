% The part of the vocabulary that follows from the facts. One predicate a line.
worth(pawn, 1). worth(knight, 3). worth(bishop, 3). worth(rook, 5). worth(queen, 9). worth(king, 100).
value(P, Square, N) :- piece(P, Square, _, Kind), worth(Kind, N).
ours(P, Square) :- piece(P, Square, us, _).
theirs(P, Square) :- piece(P, Square, them, _).
checks(M) :- move(M, _, _), piece(M, King, them, king), attacks(M, _, King).
attacked(P, Square) :- attacks(P, _, Square).
loose(P, Square) :- piece(P, Square, _, Kind), Kind != king, not defends(P, _, Square).
en_prise(P, Square) :- attacked(P, Square), loose(P, Square). en_prise(P, Square) :- attacks(P, From, Square), value(P, From, Less), value(P, Square, More), Less < More.
