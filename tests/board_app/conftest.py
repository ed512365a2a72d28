import pytest
import requests

from oneply.bench.browser import served


@pytest.fixture(scope="session")
def url():
    """Its players are, in order: Stockfish, `random` and `default`."""
    with served("stockfish:depth=4", "random") as address:
        yield address


@pytest.fixture(scope="session")
def http():
    with requests.Session() as session:
        session.trust_env = False  # No proxy.
        yield session
