"""A real gRPC server and client, for the tests of streaming.

grpc_peer.py serve           prints its port, then serves until standard input ends
grpc_peer.py call ADDR NOTE  prints each reply, then the call's status
"""

import queue
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc

SERVICE = "test.Chat"


def shout(messages: Iterator[bytes], _context: object) -> Iterator[bytes]:
    yield b"welcome"
    for message in messages:
        yield message.upper()


def serve() -> None:
    methods = {"Shout": grpc.stream_stream_rpc_method_handler(shout)}
    handler = grpc.method_handlers_generic_handler(SERVICE, methods)
    server = grpc.server(ThreadPoolExecutor(), handlers=[handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    sys.stdin.read()
    server.stop(None)


def call(address: str, note: str) -> None:
    """Sends each message only after the reply to the last, so that any buffering deadlocks."""
    outbox: queue.Queue[bytes | None] = queue.Queue()
    script = iter([b"one", b"two" * 100_000, None])
    with grpc.insecure_channel(
        address, options=[("grpc.enable_http_proxy", 0)]
    ) as channel:
        method = channel.stream_stream(f"/{SERVICE}/Shout")
        replies = method(iter(outbox.get, None), metadata=[("note", note)], timeout=60)
        try:
            for reply in replies:
                print(reply[:7].decode(), len(reply))
                outbox.put(next(script))
        except grpc.RpcError:
            outbox.put(None)
        print(replies.code().name)


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve()
    else:
        call(*sys.argv[2:])
