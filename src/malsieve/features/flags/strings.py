"""Flags for telling text anywhere in a file, in either case, as ASCII or UTF-16. One pass finds them all."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import yara_x

from malsieve.features.flags.flag import Flag, Hit, excerpt
from malsieve.formats.sample import Sample


class _Text(NamedTuple):
    types: str
    name: str
    meaning: str
    attack: str
    pattern: str  # in YARA's dialect of regular expressions

    def test(self, sample: Sample) -> Hit | None:
        return sample.view(_search).get(self.name)


_TEXTS = (
    _Text("pe", "run-key", "Names a registry key that starts programs at log-on", "T1547.001",
          r"CurrentVersion\\(Policies\\Explorer\\)?Run"),
    _Text("pe", "scheduled-task", "Holds a command that schedules a task", "T1053.005",
          r"schtasks(\.exe)?\"? \/create"),
    _Text("pe", "deletes-backups", "Holds a command that removes backups or recovery", "T1490",
          r"delete shadows|shadowcopy delete|delete catalog|recoveryenabled no"),
    _Text("pe", "disables-defender", "Holds a setting that turns off Microsoft Defender", "T1562.001",
          r"DisableAntiSpyware|DisableRealtimeMonitoring|-MpPreference -Exclusion"),
    _Text("pe", "hidden-powershell", "Holds a hidden or encoded PowerShell command", "T1059.001",
          r"powershell[ -~]{0,60} -(enc|w(indowstyle)? hidden)"),
    _Text("pe", "raw-disk", "Names a disk device, past the file system", "T1006",
          r"\\\\\.\\PhysicalDrive"),
    _Text("pe", "seeks-programs", "Holds a mask that matches programs", "T1083", r"\*\.(exe|scr)\x00"),
    _Text("pe", "browser-secrets", "Names a browser's store of passwords", "T1555.003",
          r"\\Login Data|logins\.json|key[34]\.db"),
    _Text("pe", "checks-sandbox", "Names parts of a virtual machine or a sandbox", "T1497.001",
          r"SbieDll|VBoxService|VBoxGuest|VBoxTray|vmtoolsd|vmmouse\.sys"),
    _Text("pe elf", "mining-pool", "Names the protocol of mining pools", "T1496", r"stratum\+(tcp|ssl):"),
    _Text("pe elf", "onion-address", "Holds the address of a Tor service", "T1090.003",
          r"[a-z2-7]{56}\.onion"),
    _Text("elf", "starts-at-boot", "Names a file that starts programs unattended", "T1053.003",
          r"\/etc\/cron|\/var\/spool\/cron|\/etc\/rc\.local"),
    _Text("elf", "preload-file", "Names the list of libraries that every program loads", "T1574.006",
          r"\/etc\/ld\.so\.preload"),
    _Text("elf", "ssh-keys", "Names the list of keys that may log in", "T1098.004",
          r"\.ssh\/authorized_keys"),
    _Text("elf", "download-command", "Holds a command that fetches a file and runs it", "T1105",
          r"(wget|curl|tftp) [ -~]{1,120}(chmod |\| ?(ba)?sh)"),
    _Text("elf", "hides-history", "Holds a command that hides what a shell did", "T1070.003",
          r"history -c|unset HISTFILE|HISTFILE=\/dev\/null"),
    _Text("elf", "watchdog-device", "Names the watchdog, which bots turn off to survive", "T1562.001",
          r"\/dev\/(misc\/)?watchdog"),
    _Text("elf", "upx-mark", "Bears the mark of the UPX packer", "T1027.002", r"UPX![\x00-\x1f]"),
    _Text("pdf", "escaped-name", "Spells a key's plain letters in hexadecimal", "T1027",
          r"\/[a-z]{0,12}#(4[1-9a-f]|5[0-9a]|6[1-9a-f]|7[0-9a])[a-z#0-9]{0,40} ?[\/(<\[]"),
)  # fmt: skip


def flags_for(kind: str) -> list[Flag]:
    texts = (text for text in _TEXTS if kind in text.types.split())
    return [Flag(text.name, text.meaning, "anywhere", text.test, text.attack) for text in texts]


@cache
def _rules(kind: str) -> yara_x.Rules:
    return yara_x.compile(
        "".join(
            f"rule r{number} {{ strings: $ = /{text.pattern}/ nocase ascii wide condition: any of them }}"
            for number, text in enumerate(_TEXTS)
            if kind in text.types.split()
        )
    )


def _search(sample: Sample) -> Mapping[str, Hit]:
    scanner = yara_x.Scanner(_rules(sample.type))
    scanner.max_matches_per_pattern(1)
    results = scanner.scan_file(sample.file) if sample.file else scanner.scan(bytes(sample.data))
    hits = {}
    for rule in results.matching_rules:
        match = rule.patterns[0].matches[0]
        found = sample.data[match.offset : match.offset + match.length].replace(b"\0", b"")
        hits[_TEXTS[int(rule.identifier[1:])].name] = Hit(excerpt(found), match.offset)
    return hits
