import pytest

from weightd.actions.versions.activation import Candidate, decide

BAD = ["Its accuracy is too low."]


# Version 3 is active, and was chosen after run 10 was asked for.
@pytest.mark.parametrize(
    ("candidate", "live", "held", "reason"),
    [
        (Candidate(), True, False, None),
        (Candidate(11), True, False, None),
        (Candidate(10), False, False, "chosen after"),
        (Candidate(11, wanted=False), False, False, None),
        (Candidate(11, wanted=False, objections=BAD), False, False, None),
        (Candidate(11, objections=BAD), False, True, "too low"),
        (Candidate(10, objections=BAD), False, False, "chosen after"),
        (Candidate(11, stand_in=True, replaces=3), True, False, None),
        (Candidate(5, stand_in=True, replaces=3), True, False, None),
        (Candidate(11, stand_in=True, replaces=2), False, False, "not active"),
        (Candidate(stand_in=True), False, False, "not active"),
    ],
)
def test_which_version_goes_live(candidate, live, held, reason):
    decision = decide(candidate, active=3, overtaken_run=10)
    assert (decision.live, decision.held) == (live, held)
    assert decision.reason is None if reason is None else reason in decision.reason


def test_a_blank_version_fills_an_empty_place():
    assert decide(Candidate(stand_in=True), active=None, overtaken_run=10).live
