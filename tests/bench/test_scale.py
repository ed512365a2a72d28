import pytest

from oneply.bench import scale


@pytest.mark.slow
def test_the_benchmark_makes_legal_games_and_ten_times_as_many(games):
    result = scale.run(str(games), games=30)
    assert (result["small"]["games"], result["large"]["games"]) == (30, 300)
    assert result["small"]["positions_distinct"] < result["large"]["positions_distinct"]
    assert result["large"]["bytes_fetched_over_stored"] >= 1
