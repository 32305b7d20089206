import socket

import pytest


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """Fails any test here that makes an internet socket or looks a name up."""
    attempts, make = [], socket.socket.__init__

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("the network is off")

    def guarded(self, family=-1, type=-1, proto=-1, fileno=None):
        # An event loop wakes itself through a pair of local descriptors.
        return refuse(family) if fileno is None else make(self, family, type, proto, fileno)

    monkeypatch.setattr(socket.socket, "__init__", guarded)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    yield attempts
    assert not attempts
