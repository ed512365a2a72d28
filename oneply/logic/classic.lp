% The seven classic tactics. The first argument is the move, and the others are the squares of the pieces involved.
#show can_threat/3. #show can_check/3. #show can_fork/4. #show discovered_check/3.
#show discovered_threat/3. #show skewer/4. #show pin/4.

% The piece that moves attacks another.
can_threat(M, To, Target) :- move(M, _, To), attacks(M, To, Target).

% The piece that moves attacks the king.
can_check(M, To, King) :- can_threat(M, To, King), piece(M, King, them, king).

% The piece that moves attacks two that cannot be left where they are.
can_fork(M, To, One, Other) :- prey(M, To, One), prey(M, To, Other), One < Other.
prey(M, To, Target) :- can_threat(M, To, Target), value(M, To, Own), value(M, Target, More), More > Own.
prey(M, To, Target) :- can_threat(M, To, Target), loose(M, Target), not piece(M, Target, them, pawn).

% The move opens a line for another piece, onto any piece or onto the king.
discovered_threat(M, Slider, Target) :-
    move(M, From, _), behind(now, Slider, From, Target), ours(now, Slider), attacks(M, Slider, Target).
discovered_check(M, Slider, King) :- discovered_threat(M, Slider, King), piece(M, King, them, king).

% The piece that moves attacks a king, queen or rook, which has a lesser piece behind it.
skewer(M, To, Front, Back) :-
    move(M, _, To), lined_up(M, To, Front, Back), must_step_aside(M, To, Front),
    value(M, Front, More), value(M, Back, Less), More > Less, worth_taking(M, To, Back).
must_step_aside(M, To, Front) :- prey(M, To, Front), value(M, Front, N), N >= 5.
worth_taking(M, To, Back) :- lined_up(M, To, _, Back), not piece(M, Back, them, pawn).
worth_taking(M, To, Back) :- lined_up(M, To, _, Back), loose(M, Back).
lined_up(M, Slider, Front, Back) :-
    move(M, _, _), behind(M, Slider, Front, Back), ours(M, Slider), theirs(M, Front), theirs(M, Back).

% The move pins a piece to its king or queen, or uses a pin to the king:
% it attacks the pinned piece, or lands where that piece only seems to guard.
pin(M, To, Front, Back) :- move(M, _, To), pinned(M, To, Front, Back), not piece(M, Front, them, pawn).
pin(M, Slider, Front, King) :- move(M, _, To), held(M, Slider, Front, King), attacks(M, To, Front), en_prise(M, Front).
pin(M, Slider, Front, King) :- move(M, _, To), held(M, Slider, Front, King), attacks(M, Front, To), To != Slider.
pinned(M, Slider, Front, Back) :-
    lined_up(M, Slider, Front, Back), value(M, Back, More), More >= 9,
    value(M, Front, Less), Less < More, value(M, Slider, Own), Own < More.
held(M, Slider, Front, King) :- pinned(M, Slider, Front, King), piece(M, King, them, king).
