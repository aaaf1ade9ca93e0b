"""Which CPU this is."""

import re
from pathlib import Path

# A virtual machine's brand string may say no more than "Xeon". The stepping tells Skylake-SP from
# Cascade Lake, which has VNNI.
X86_FIELDS = ("vendor_id", "cpu family", "model", "stepping")
VENDORS = {"GenuineIntel": "intel", "AuthenticAMD": "amd"}


def _read() -> str:
    return Path("/proc/cpuinfo").read_text()


def _values(cpuinfo: str, field: str) -> list[str]:
    """Each once. A board may have two kinds of core."""
    return list(dict.fromkeys(re.findall(rf"(?m)^{field}[ \t]*: *(.*\S)", cpuinfo)))


def cpu_slug(cpuinfo: str = "") -> str:
    cpuinfo = cpuinfo or _read()
    words = [VENDORS.get(each, each) for field in X86_FIELDS for each in _values(cpuinfo, field)]
    if not words:
        words = ["arm", *_values(cpuinfo, "CPU implementer"), *_values(cpuinfo, "CPU part")]
    return re.sub(r"[^a-z0-9]+", "-", " ".join(words).lower()).strip("-")


def cpu_name() -> str:
    cpuinfo = _read()
    return [*_values(cpuinfo, "model name"), *_values(cpuinfo, "Model"), cpu_slug(cpuinfo)][0]
