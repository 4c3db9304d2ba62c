"""The application behind the guest. QEMU starts one for each connection, on standard input and output."""

import sys

for line in sys.stdin.buffer:
    if not line.strip():
        sys.stdout.buffer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\norigin\n")
        sys.stdout.buffer.flush()
