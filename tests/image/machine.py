"""An appliance in QEMU, as its operator and its clients meet it."""

import hashlib
import http.client
import json
import os
import re
import socket
import ssl
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
IMAGES = ROOT / "target/image/test"
MANAGEMENT, OUTSIDE, INSIDE = "enp0s2", "enp0s3", "enp0s5"
ORIGIN = "10.0.4.100:80"
PASSWORD = "a long enough password"
# Under software emulation a boot, or compiling the rules, can take minutes.
PATIENCE = 900
MENU = "press Enter to refresh: "

T = TypeVar("T")


class Refused(Exception):
    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"{status}: {body.decode(errors='replace')}")
        self.status = status


def until(what: str, look: Callable[[], T | None], patience: float = PATIENCE) -> T:
    """The first true result. Until then, the machine may be out of reach."""
    end, last = time.monotonic() + patience, None
    while time.monotonic() < end:
        try:
            if found := look():
                return found
        except (OSError, Refused, http.client.HTTPException) as error:
            last = error
        time.sleep(2)
    raise AssertionError(f"waited in vain for {what} ({last})")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def blank_disk(name: str, gigabytes: int) -> Path:
    disk = IMAGES / name
    Path(f"{disk}.efivars").unlink(missing_ok=True)
    with disk.open("wb") as file:
        file.truncate(gigabytes << 30)
    return disk


def written_disk(name: str, gigabytes: int) -> Path:
    """One that version 1 has been copied to, as with dd."""
    disk = blank_disk(name, gigabytes)
    copy = [f"if={IMAGES}/weir_1.raw", f"of={disk}", "bs=1M", "conv=sparse,notrunc"]
    subprocess.run(["dd", "status=none", *copy], check=True)
    return disk


class Machine:
    """It has three NICs. Ports of loopback lead to the first two."""

    def __init__(self, disk: Path, *options: str, read_only: bool = False) -> None:
        self.disk, self.options, self.read_only = disk, options, read_only
        self.token = ""
        self.management = {port: free_port() for port in (22, 161, 9443)}
        self.outside = {port: free_port() for port in (22, 80, 161, 443, 9443)}
        self.power_on()

    def power_on(self) -> None:
        # QEMU's restriction would drop SNMP's answers, so a namespace keeps the guest in instead.
        is_shut_in = socket.if_nameindex() == [(1, "lo")]
        assert is_shut_in, (
            "run it in a network namespace of its own, as make test-image does"
        )

        def forwards(ports: dict[int, int]) -> str:
            return "restrict=off," + ",".join(
                f"hostfwd={'udp' if port == 161 else 'tcp'}:127.0.0.1:{own}-:{port}"
                for port, own in ports.items()
            )

        settings = {
            "ACCEL": os.environ.get("ACCEL", "tcg"),
            "MANAGEMENT": forwards(self.management),
            "OUTSIDE": forwards(self.outside),
            "READ_ONLY": "yes" if self.read_only else "",
        }
        origin = f"guestfwd=tcp:{ORIGIN}-cmd:python3 tests/image/origin.py"
        inside = [
            *("-netdev", f"user,id=inside,restrict=on,net=10.0.4.0/24,{origin}"),
            *("-device", "virtio-net-pci,addr=5,netdev=inside,romfile="),
        ]
        self.screen, self.seen = "", 0
        self.qemu = subprocess.Popen(
            [str(ROOT / "image/vm.sh"), str(self.disk), *inside, *self.options],
            env=os.environ | settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.watcher = threading.Thread(target=self._watch, daemon=True)
        self.watcher.start()

    def cut_power(self) -> None:
        with self.qemu:
            self.qemu.kill()
            self.watcher.join()

    def _watch(self) -> None:
        assert self.qemu.stdout
        with open(f"{self.disk}.console", "ab", buffering=0) as log:
            while piece := self.qemu.stdout.read(4096):
                log.write(piece)
                self.screen += piece.decode(errors="replace").replace("\r", "")

    def expect(self, text: str) -> str:
        """What the console shows up to the next time that it shows this."""

        def shown() -> int:
            assert self.qemu.poll() is None, f"QEMU has ended:\n{self.screen[-2000:]}"
            return self.screen.find(text, self.seen) + 1

        start, self.seen = self.seen, until(repr(text), shown) - 1 + len(text)
        return self.screen[start : self.seen]

    def type(self, line: str) -> None:
        assert self.qemu.stdin
        self.qemu.stdin.write(f"{line}\r".encode())

    def greeting(self) -> str:
        """The menu, once it has an address to show. It stays at its prompt."""
        self.expect(MENU)

        def refreshed() -> str | None:
            self.type("")
            shown = self.expect(MENU)
            return shown if "Open https://" in shown else None

        return until("an address on the console", refreshed)

    def choose(self, entry: str, *answers: tuple[str, str]) -> str:
        """Goes through an entry of the menu, from its prompt to its prompt. Returns what it says last."""
        self.type("")
        number = re.search(rf"(\d)  {entry}", self.expect(MENU))
        assert number, entry
        self.type(number[1])
        for question, answer in answers:
            self.expect(question)
            self.type(answer)
        said = self.expect("Press Enter for the menu: ")
        self.type("")
        self.expect(MENU)
        return said

    def connect(self, port: int, timeout: float) -> http.client.HTTPSConnection:
        trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection(
            "127.0.0.1", port, timeout=min(timeout, 15), context=trusting
        )
        connection.connect()
        connection.sock.settimeout(timeout)
        return connection

    def fingerprint(self) -> str:
        connection = self.connect(self.management[9443], 30)
        assert isinstance(connection.sock, ssl.SSLSocket)
        certificate = connection.sock.getpeercert(binary_form=True) or b""
        connection.close()
        return hashlib.sha256(certificate).digest().hex(":").upper()

    def send(
        self, method: str, path: str, body: Any, headers: dict[str, str]
    ) -> tuple[http.client.HTTPMessage, Any]:
        is_raw = body is None or isinstance(body, bytes)
        kind = "application/octet-stream" if is_raw else "application/json"
        timeout = 60 if method == "GET" else PATIENCE
        connection = self.connect(self.management[9443], timeout)
        try:
            content = body if is_raw else json.dumps(body)
            headers = headers | {"Content-Type": kind}
            connection.request(method, f"/api/v1{path}", content, headers)
            response = connection.getresponse()
            answer = response.read()
        finally:
            connection.close()
        if response.status >= 300:
            raise Refused(response.status, answer)
        is_json = response.headers.get_content_type() == "application/json"
        return response.headers, json.loads(answer) if is_json else answer

    def api(self, method: str, path: str, body: Any = None, **headers: str) -> Any:
        bearer = {"Authorization": f"Bearer {self.token}"}
        return self.send(method, path, body, bearer | headers)[1]

    def set_up(self, code: str) -> None:
        """Makes the first user, and a token."""
        user = {"code": code, "name": "admin", "password": PASSWORD}
        headers, identity = self.send("POST", "/setup", user, {})
        cookies = (it.split(";")[0] for it in headers.get_all("Set-Cookie", []))
        session = {"Cookie": "; ".join(cookies), "X-CSRF-Token": identity["csrf_token"]}
        wanted = {"name": "test", "role": "admin"}
        self.token = self.send("POST", "/tokens", wanted, session)[1]["secret"]

    def fetch(self, target: str) -> int:
        """The status that a client on the outside gets."""
        client = http.client.HTTPConnection("127.0.0.1", self.outside[80], timeout=30)
        try:
            headers = {"Host": "shop.example", "User-Agent": "test", "Accept": "*/*"}
            client.request("GET", target, headers=headers)
            return client.getresponse().status
        finally:
            client.close()

    def await_other_boot(self, booted: str) -> Any:
        """The system's status, once it is of another boot than this."""

        def fresh() -> Any:
            status = self.api("GET", "/system")
            return status if status["booted"] != booted else None

        return until("the next boot", fresh)

    def reboot(self) -> Any:
        booted = self.api("GET", "/system")["booted"]
        self.api("POST", "/system/reboot")
        return self.await_other_boot(booted)
