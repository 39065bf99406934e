"""Running the app: the port, the token, the logs and a clean stop."""

import errno
import logging
import secrets
import signal
import socket

import uvicorn
from pydantic import SecretStr

from tgen import limits
from tgen.errors import InputError
from tgen.world import Service
from tgen_api.app import create_app
from tgen_api.connections import CappedServer
from tgen_api.settings import ServerSettings

log = logging.getLogger(__name__)

STOP_SECONDS = 5
"""How long requests in progress may take after SIGTERM. Docker kills after 10."""


def serve(settings: ServerSettings) -> None:
    """Serve until SIGTERM or Ctrl-C. The address and a new token go to standard output."""
    _log_with_times()
    # The port comes first, so that a second server stops before it touches the first one's jobs.
    with _listen(settings.host, settings.port) as listener, Service(settings) as service:
        log.info(
            "Serving %s with %d workers on the %s engine. Store: %s",
            ", ".join(service.profiles),
            settings.workers,
            service.engine.name,
            service.store.location,
        )
        greeting = f"Serving on {_url(listener)}{settings.root_path}/"
        if settings.token is None:
            token = secrets.token_urlsafe(24)
            settings = settings.model_copy(update={"token": SecretStr(token)})
            greeting += f"\nToken for jobs and debugging (set TGEN_TOKEN to choose one): {token}"
        app = create_app(service, settings)
        app.openapi()  # Built now and kept, or its first use would stall every other request.
        config = uvicorn.Config(
            app,
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            h11_max_incomplete_event_size=limits.REQUEST_HEAD_BYTES,
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        server = CappedServer(config, listener, settings)
        _stop_on_signals(server)
        service.jobs.start()
        print(greeting, flush=True)
        service.backend.loop.run(lambda: server.serve(sockets=[]))
    log.info("Stopped.")


def _log_with_times() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    for name in ("tgen", "tgen_api", "uvicorn"):
        logging.getLogger(name).handlers = [handler]
    logging.getLogger("tgen_api").setLevel(logging.INFO)


def _stop_on_signals(server: uvicorn.Server) -> None:
    """Signals reach only the main thread, and the server runs in the loop's."""

    def stop(*_: object) -> None:
        server.should_exit = True

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} on {host} is already in use. "
                "Stop the program that uses it, or choose another with --port."
            ) from error
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Give one of this machine's addresses with --host, and a free port with --port."
        ) from error
    # Accepted sockets inherit this. Without it, a small answer waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
