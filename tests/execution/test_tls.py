import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest

from snpexp.execution import tls


def handshake(server_credentials, client_credentials):
    """The two ends of a connection."""
    listening = tls.RunSecurity(server_credentials).get_listen_args("scheduler")["ssl_context"]
    connecting = tls.RunSecurity(client_credentials).get_connection_args("worker")["ssl_context"]
    near, far = socket.socketpair()
    with ThreadPoolExecutor() as threads:
        server = threads.submit(listening.wrap_socket, near, True, suppress_ragged_eofs=False)
        client = connecting.wrap_socket(far, suppress_ragged_eofs=False)
        return server.result(), client


@pytest.mark.skipif(ssl.OPENSSL_VERSION_INFO < (3,), reason="only OpenSSL 3 has the fault")
@pytest.mark.parametrize("ending", [0, 1], ids=["scheduler", "worker"])
def test_an_abrupt_end_leaves_no_error_for_other_connections(ending):
    credentials = tls.new_credentials()
    ends = handshake(credentials, credentials)
    with ends[0], ends[1]:
        ends[ending].shutdown(socket.SHUT_WR)
        assert ends[1 - ending].recv(1) == b""


@pytest.mark.parametrize(
    "behind", [timedelta(seconds=45), timedelta(days=400), -timedelta(days=400)]
)
def test_a_node_with_a_wrong_clock_gets_in(monkeypatch, behind):
    class DriversClock:
        now = staticmethod(lambda zone: datetime.now(zone) + behind)

    monkeypatch.setattr(tls, "datetime", DriversClock)
    credentials = tls.new_credentials()
    server, client = handshake(credentials, credentials)
    with server, client:
        client.sendall(b"!")
        assert server.recv(1) == b"!"


def test_the_key_of_another_run_is_refused():
    with pytest.raises(ssl.SSLError):
        handshake(tls.new_credentials(), tls.new_credentials())
