import pytest

from oneply import OneplyError
from oneply.logic.rules import parse_rules

RULE = "takes(M) :- captures(M, _)."


@pytest.mark.parametrize("comment", ["% no #include here\n", '%* #include "a".\n#script (python) *%', "% #script\n"])
def test_a_comment_may_name_a_directive(comment):
    assert parse_rules(comment + RULE, "rules").tactics == [("takes", 1)]


@pytest.mark.parametrize("before", ["%* a comment *% ", 'word("%"). ', "% a comment\n"])
def test_a_directive_outside_comments_is_refused(before):
    with pytest.raises(OneplyError, match="cannot use #include"):
        parse_rules(f'{before}#include "other.lp".\n{RULE}', "rules")
