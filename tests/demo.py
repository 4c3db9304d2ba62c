"""`make run`: a small application behind Weir on loopback, and two requests to try on it.

Usage: demo.py WEIR [more flags for `weir run`]
"""

import signal
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PREFERRED_PORT = 8080

INVITATION = """
In another terminal, try a request that passes:

    curl -i 'http://localhost:{port}/search?q=blue+shoes'

and an SQL injection, which gets 403 and a line below:

    curl -i 'http://localhost:{port}/search?q=1%27+OR+%271%27=%271'

Then see why it was blocked, in the console or with:

    {program} events

Ctrl-C stops the demo.
"""


class Application(BaseHTTPRequestHandler):
    """Says what reached it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        text = f"The application got {self.command} {self.path} and {len(body)} bytes of body.\n"
        page = text.encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(page)

    do_GET = do_HEAD = do_OPTIONS = do_POST = answer

    def log_message(self, format: str, *args: object) -> None:
        """Leaves the terminal to Weir's log."""


def free_port() -> int:
    try:
        probe = socket.create_server(("127.0.0.1", PREFERRED_PORT))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return int(probe.getsockname()[1])


def main(program: str, *flags: str) -> int:
    origin = ThreadingHTTPServer(("127.0.0.1", 0), Application)
    threading.Thread(target=origin.serve_forever, daemon=True).start()
    port = free_port()
    command = [program, "run", "--listen", f"127.0.0.1:{port}"]
    command += ["--upstream", f"http://127.0.0.1:{origin.server_port}", *flags]

    print("Starting Weir. The first start compiles the rules.", flush=True)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as weir:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: weir.terminate())
        if weir.stdout and (ready := weir.stdout.readline()):
            # The console's address and its set-up code follow.
            ready += weir.stdout.readline() + weir.stdout.readline()
            print(ready + INVITATION.format(port=port, program=program), flush=True)
        return weir.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
