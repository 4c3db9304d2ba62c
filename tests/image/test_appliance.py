"""The life of an appliance, in QEMU. Within a class, each step goes on from the last."""

import base64
import io
import json
import os
import re
import socket
import subprocess
import tarfile
import tempfile
import unittest
from pathlib import Path
from typing import Any

from machine import (
    IMAGES,
    INSIDE,
    MANAGEMENT,
    MENU,
    ORIGIN,
    OUTSIDE,
    PASSWORD,
    ROOT,
    Machine,
    Refused,
    blank_disk,
    until,
    written_disk,
)

ATTACK = "/?id=1%27%20UNION%20SELECT%20password%20FROM%20users--"
SNMP = {"authentication": "first secret phrase", "privacy": "second secret phrase"}
DPDK_PROFILE = """
filter = "dpdk"
cores = { housekeeping = 1, learner = 1, dpdk = 1, siblings = "separate" }
huge_pages = { learner_megabytes = 64, dpdk_megabytes = 256 }
"""


def configuration(policy: dict[str, Any], **system: Any) -> dict[str, Any]:
    vlan = {"parent": "bond0", "id": 7}
    interfaces = [
        {"name": MANAGEMENT, "role": "management", "dhcp": True},
        {
            "name": OUTSIDE,
            "role": "outside",
            "addresses": ["10.0.3.15/24"],
            "gateways": ["10.0.3.2"],
        },
        {
            "name": "bond0",
            "role": "inside",
            "addresses": ["10.0.4.15/24"],
            "bond": {"ports": [INSIDE]},
        },
        {"name": "lab", "role": "inside", "addresses": ["10.7.0.2/24"], "vlan": vlan},
    ]
    site = {
        "listeners": [{"address": "0.0.0.0:80"}],
        "origins": [{"url": f"http://{ORIGIN}"}],
        "policy": "shop",
    }
    return {
        "version": 1,
        "system": {"hostname": "waf1", "interfaces": interfaces} | system,
        "learner": {"window_seconds": 5},
        "sites": {"shop": site},
        "policies": {"shop": {"mode": "block"} | policy},
    }


def code_in(greeting: str) -> str:
    return greeting.split("Set-up code: ")[1].split()[0]


class Steps(unittest.TestCase):
    machine: Machine

    @classmethod
    def tearDownClass(cls) -> None:
        cls.machine.cut_power()

    def get(self, path: str) -> Any:
        return self.machine.api("GET", path)

    def assert_protects(self) -> None:
        until("the site", lambda: self.machine.fetch("/") == 200)
        self.assertEqual(self.machine.fetch(ATTACK), 403)

    def assert_refused(self, cause: str, method: str, path: str, body: Any) -> None:
        with self.assertRaisesRegex(Refused, f"^422: .*{cause}"):
            self.machine.api(method, path, body)


class Appliance(Steps):
    folder: Path
    fingerprint: str

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", ""]
        subprocess.run([*keygen, "-f", cls.folder / "key"], check=True)
        cls.machine = Machine(written_disk("appliance.raw", 16))

    def await_backend(self, backend: str) -> None:
        def is_attached() -> bool:
            ports = self.get("/filter")["interfaces"].values()
            return [port["backend"] for port in ports] == [backend]

        until(backend, is_attached)

    def await_slots(self, **states: str) -> None:
        def slots() -> dict[str, str]:
            found = self.get("/system")["slots"]
            return {f"v{slot['version']}": slot["state"] for slot in found}

        until(f"the slots {states}", lambda: slots() == states)

    def cpus(self, service: str, title: str) -> list[str]:
        processes = self.get("/system")["services"][service]["processes"]
        return sorted(it["cpus"] for it in processes if it["title"] == title)

    def ssh(self, port: int) -> subprocess.CompletedProcess[str]:
        options = [
            "BatchMode=yes",
            "ConnectTimeout=30",
            "StrictHostKeyChecking=accept-new",
            f"UserKnownHostsFile={self.folder}/known",
        ]
        command = ["ssh", "-F", "none", "-i", f"{self.folder}/key", f"-p{port}"]
        command += [f"-o{it}" for it in options] + ["console@127.0.0.1", "id"]
        return subprocess.run(command, input="", capture_output=True, text=True)

    def snmp(self, port: int) -> str:
        user = ["-v3", "-l", "authPriv", "-u", "monitor", "-t", "5", "-r", "1"]
        keys = ["-a", "SHA-256", "-A", SNMP["authentication"]]
        keys += ["-x", "AES", "-X", SNMP["privacy"]]
        command = ["snmpget", *user, *keys, f"127.0.0.1:{port}", "1.3.6.1.2.1.1.6.0"]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def test_01_the_first_boot_is_set_up_with_the_code_on_the_console(self) -> None:
        greeting = self.machine.greeting()
        self.assertIn("Open https://10.0.2.15:9443", greeting)
        type(self).fingerprint = self.machine.fingerprint()
        self.assertIn(self.fingerprint, re.sub(r"\s", "", greeting))
        with self.assertRaisesRegex(Refused, "^401"):
            self.machine.set_up("the wrong code")
        self.machine.set_up(code_in(greeting))
        system = self.get("/system")
        self.assertEqual(system["problems"], {})
        self.assertGreater(system["disk"]["total"], 10e9)

    def test_02_a_site_on_the_outside_is_protected(self) -> None:
        baked = [it["name"] for it in self.get("/rule-sets")["rule_sets"]]
        config = configuration(
            {"rule_set": min(baked)},
            dns=["10.0.4.53"],
            ntp=["10.0.4.123"],
            routes=[{"to": "10.8.0.0/16", "via": "10.7.0.1", "interface": "lab"}],
            snmp={"user": "monitor", "location": "rack 7"},
            ssh_keys=[(self.folder / "key.pub").read_text()],
        )
        astray = json.loads(json.dumps(config).replace(OUTSIDE, "eno9"))
        self.assert_refused("has no port eno9", "PUT", "/config", astray)
        outcome = self.machine.api("PUT", "/config", config)
        self.assertTrue(outcome["revision"]["unconfirmed"])
        until("the API", lambda: self.machine.api("POST", "/config/confirm"))
        self.assert_protects()
        self.await_backend("xdp_native")

    def test_03_management_answers_only_on_its_own_interface(self) -> None:
        inner, outer = self.machine.management, self.machine.outside
        self.machine.api("PUT", "/system/snmp-passphrases", SNMP)
        until("SNMP", lambda: "rack 7" in self.snmp(inner[161]))
        shown = until("SSH", lambda: self.ssh(inner[22]).stdout)
        self.assertIn(MENU, shown)
        self.assertNotIn("uid=", shown)

        self.assertEqual(self.snmp(outer[161]), "")
        with self.assertRaises(OSError):
            self.machine.connect(outer[9443], 15)
        with socket.create_connection(("127.0.0.1", outer[22]), 15) as client:
            self.assertRaises(TimeoutError, client.recv, 1)

    def test_04_each_service_has_its_cores_and_lessons_are_on_huge_pages(self) -> None:
        def learned() -> Any:
            for _ in range(20):
                self.machine.fetch("/search?q=walking+boots&order=cheapest+first")
            learner = self.get("/learner")["learner"] or {"sites": {}}
            site = learner["sites"].get("shop")
            return (
                site
                if site and site["snapshot"] and site["report"]["cache"]["entries"]
                else None
            )

        self.assertTrue(until("a lesson", learned)["snapshot"]["huge_pages"])
        self.assertGreater(self.get("/system")["huge_pages"]["used"], 0)
        until(
            "the workers",
            lambda: self.cpus("nginx", "nginx: worker process") == ["2", "3"],
        )
        self.assertEqual(self.cpus("learner", "weir learner"), ["1"])
        self.assertEqual(self.cpus("learner", "weir verifier"), ["1"])
        self.assertEqual(self.cpus("api", "weir appliance api"), ["0"])
        self.assertEqual(self.get("/status")["alarms"], [])

    def test_05_the_support_bundle_has_the_settings_in_force_and_no_secret(
        self,
    ) -> None:
        bundle = io.BytesIO(self.machine.api("POST", "/system/support-bundle"))
        with tarfile.open(fileobj=bundle) as archive:
            archive.extractall(self.folder)
        files = {it.name: it.read_text() for it in self.folder.glob("weir-support-*/*")}
        self.assertIn("10.8.0.0/16 via 10.7.0.1 dev lab", files["routes.txt"])
        self.assertIn("default via 10.0.2.2 dev enp0s2 table 100", files["routes.txt"])
        self.assertIn("vlan protocol 802.1Q id 7", files["addresses.txt"])
        self.assertIn("10.0.4.53", files["names.txt"])
        self.assertIn("10.0.4.123", files["time.txt"])
        self.assertIn("weir-nginx.service", files["journal.txt"])
        for secret in [
            *SNMP.values(),
            PASSWORD,
            self.machine.token,
            "PRIVATE KEY",
            "UNION",
        ]:
            self.assertEqual([name for name in files if secret in files[name]], [])

        exposure = dict(
            re.findall(r"^weir-(\w+)\.service +(\S+)", files["security.txt"], re.M)
        )
        print(f"exposure: {exposure} ", end="", flush=True)
        for service in ["api", "filter", "learner", "nginx", "snmp", "ssh"]:
            self.assertLessEqual(float(exposure[service]), 3.5, service)

    def test_06_a_change_that_cuts_management_off_is_reverted(self) -> None:
        config = self.get("/config")
        before = json.dumps(config)
        config["system"]["interfaces"][0] |= {
            "dhcp": False,
            "addresses": ["10.9.9.9/24"],
        }
        self.machine.api("PUT", "/config?confirm_seconds=45", config)

        def is_cut_off() -> bool:
            try:
                self.machine.connect(self.machine.management[9443], 10).close()
            except OSError:
                return True
            return False

        until("the cut", is_cut_off, 45)
        self.assertEqual(self.machine.fetch("/"), 200)
        until("the return", lambda: json.dumps(self.get("/config")) == before)

    def test_07_only_an_admin_changes_the_system(self) -> None:
        token = self.machine.api(
            "POST", "/tokens", {"name": "less", "role": "operator"}
        )
        operator, config = f"Bearer {token['secret']}", self.get("/config")
        system = config.pop("system")
        self.assertFalse(
            self.machine.api("PUT", "/config", config, Authorization=operator)[
                "changed"
            ]
        )
        config["system"] = system | {"ssh_keys": []}
        with self.assertRaisesRegex(Refused, "^403"):
            self.machine.api("PUT", "/config", config, Authorization=operator)

    def test_08_the_browser_draws_the_plan_and_changes_the_network(self) -> None:
        url = {"WEIR_URL": f"https://127.0.0.1:{self.machine.management[9443]}"}
        command = ["npm", "--prefix", f"{ROOT}/ui", "run", "--silent", "appliance"]
        subprocess.run(command, env=os.environ | url, check=True)

    def test_09_keys_and_previews_pass_between_the_services(self) -> None:
        names = {"hosts": ["shop.example"]}
        self.machine.api("POST", "/certificates/shop/self-signed", names)
        config = self.get("/config")
        config["sites"]["shop"]["certificate"] = "shop"
        config["sites"]["shop"]["listeners"].append(
            {"address": "0.0.0.0:443", "tls": True}
        )
        self.machine.api("PUT", "/config", config)
        self.machine.connect(self.machine.outside[443], 30).close()

        config["policies"]["shop"]["inbound_threshold"] = 1000
        preview = self.machine.api("POST", "/config/preview", config)
        self.assertGreater(preview["sites"]["shop"]["replayed"]["requests"], 0)

    def test_10_a_backup_is_restored(self) -> None:
        backup = self.machine.api("POST", "/backup", {"passphrase": PASSWORD})
        header = {"Weir-Passphrase": PASSWORD.replace(" ", "%20")}
        self.assertTrue(
            self.machine.api("POST", "/restore", backup, **header)["changed"]
        )
        self.assert_protects()

    def test_11_after_a_reboot_dpdk_serves_the_site(self) -> None:
        events, config = self.get("/events")["events"], self.get("/config")
        self.assertTrue(events)
        config["system"]["hardware_profile"] = DPDK_PROFILE
        self.machine.api("PUT", "/config", config)
        until("the plan", lambda: self.get("/system")["has_other_plan"])
        system = self.machine.reboot()
        self.assertEqual((system["plan"]["backend"], system["problems"]), ("dpdk", {}))
        self.assertNotIn(OUTSIDE, [link["name"] for link in system["links"]])
        self.assertEqual(self.get("/config"), config)
        self.assertEqual(self.get("/events")["events"][-len(events) :], events)
        self.await_backend("dpdk_virtio_user")
        self.assert_protects()
        self.assertEqual(self.cpus("filter", "weir-dpdk"), ["3"])

    def test_12_a_power_cut_loses_nothing(self) -> None:
        config, booted = self.get("/config"), self.get("/system")["booted"]
        self.assertEqual(self.machine.fetch(f"/last{ATTACK}"), 403)
        events = until("the event", lambda: self.get("/events?path=/last/")["events"])
        config["system"]["hardware_profile"] = "vm"
        self.machine.api("PUT", "/config", config)
        until("the plan", lambda: self.get("/system")["has_other_plan"])
        self.machine.cut_power()
        self.machine.power_on()
        self.assertEqual(self.machine.await_other_boot(booted)["plan"]["profile"], "vm")
        self.assertEqual(self.get("/config"), config)
        self.assertEqual(self.get("/events?path=/last/")["events"], events)
        self.assertEqual(self.machine.fingerprint(), self.fingerprint)
        # With another host key, ssh would refuse.
        until("SSH", lambda: MENU in self.ssh(self.machine.management[22]).stdout)
        self.assert_protects()

    def test_13_a_bundle_that_is_unsigned_damaged_or_old_is_refused(self) -> None:
        def start(version: int) -> bytes:
            with open(IMAGES / f"weir_{version}.update", "rb") as bundle:
                return bundle.read(1 << 20)

        good = start(2)
        for cause, bundle in [
            ("no signed bundle", good[1024:]),
            ("not signed with the key", good[:512] + bytes(64) + good[576:]),
            ("damaged", good),
            ("not newer", start(1)),
        ]:
            self.assert_refused(cause, "POST", "/system/update", bundle)
        self.await_slots(v1="good")

    def test_14_a_good_update_is_kept(self) -> None:
        self.machine.api(
            "POST", "/system/update", (IMAGES / "weir_2.update").read_bytes()
        )
        self.await_slots(v1="good", v2="waiting")
        self.assertEqual(self.machine.reboot()["version"], "2")
        self.await_slots(v1="good", v2="good")
        self.assert_protects()

    def test_15_a_bad_update_rolls_back_by_itself(self) -> None:
        config = self.get("/config")
        self.machine.api(
            "POST", "/system/update", (IMAGES / "weir_3.update").read_bytes()
        )
        self.await_slots(v2="good", v3="waiting")
        system = self.machine.reboot()
        self.assertEqual(system["version"], "2")
        self.assertIn("version 3 has failed", system["problems"]["update"])
        self.assertEqual(self.get("/config"), config)
        self.assert_protects()

    def test_16_a_version_that_has_failed_can_be_written_again(self) -> None:
        self.machine.api(
            "POST", "/system/update", (IMAGES / "weir_3.update").read_bytes()
        )
        self.await_slots(v2="good", v3="waiting")

    def test_17_a_factory_reset_forgets_users_identities_and_that_update(self) -> None:
        self.machine.type("7")
        self.machine.expect("type `reset`")
        self.machine.type("reset")
        self.machine.expect("Restarting system")
        self.machine.set_up(code_in(self.machine.greeting()))
        self.assertNotEqual(self.machine.fingerprint(), self.fingerprint)
        self.assertEqual(self.get("/config")["sites"], {})
        self.await_slots(v2="good")


class Installation(Steps):
    """From read-only virtual media to a second disk, which then boots unattended."""

    CODE = "a code of my own choice"

    def test_1_the_console_installs_to_the_disk_that_is_named(self) -> None:
        disk = blank_disk("installed.raw", 8)
        drive = ("-drive", f"if=none,id=second,format=raw,file={disk}")
        device = ("-device", "virtio-blk-pci,addr=6,drive=second,serial=SECOND")
        medium = written_disk("medium.raw", 2)
        machine = type(self).machine = Machine(medium, *drive, *device, read_only=True)
        self.assertIn("install to a disk", machine.greeting())
        named = ("SECOND", "vdb")
        self.assertIn(
            "Not done", machine.choose("Install", named, ("`erase vdb`", "yes"))
        )
        self.assertEqual(disk.stat().st_blocks, 0)
        self.assertIn(
            "Installed", machine.choose("Install", named, ("`erase vdb`", "erase vdb"))
        )
        machine.cut_power()

    def test_2_its_first_boot_takes_a_configuration_from_credentials(self) -> None:
        given = {
            "weir.config": json.dumps(
                configuration({"mode": "off"}, hardware_profile="xeon-2s")
            ),
            "weir.setup-code": self.CODE,
        }
        # The medium is still there, with the same root.
        medium = f"if=none,id=medium,format=raw,readonly=on,file={IMAGES}/medium.raw"
        options = ["-drive", medium, "-device", "virtio-blk-pci,addr=6,drive=medium"]
        for name, text in given.items():
            value = base64.b64encode(text.encode()).decode()
            options += [
                "-smbios",
                f"type=11,value=io.systemd.credential.binary:{name}={value}",
            ]
        machine = type(self).machine = Machine(IMAGES / "installed.raw", *options)
        self.assertIn("xeon-2s does not fit", machine.greeting())
        until("the site", lambda: machine.fetch("/") == 200)
        machine.set_up(self.CODE)
        system = self.get("/system")
        self.assertEqual((system["hostname"], system["keeps_state"]), ("waf1", True))

    def test_3_the_console_sets_the_address_and_a_password(self) -> None:
        answers = [
            ("Interface: ", MANAGEMENT),
            ("VLAN", ""),
            ("`dhcp`", "10.0.2.15/24"),
            ("Gateway", "10.0.2.2"),
        ]
        self.assertIn("is set", self.machine.choose("Set the management", *answers))
        first = until("the API", lambda: self.get("/config"))["system"]["interfaces"][0]
        self.assertEqual((first["addresses"], first["dhcp"]), (["10.0.2.15/24"], False))
        self.assertFalse(self.get("/status")["revision"]["unconfirmed"])

        new = "another long password"
        answers = [("User: ", "admin"), ("new password: ", new), ("Again: ", new)]
        self.assertIn("is set", self.machine.choose("Reset a password", *answers))
        user = {"name": "admin", "password": new}
        self.assertEqual(
            self.machine.send("POST", "/session", user, {})[1]["role"], "admin"
        )
