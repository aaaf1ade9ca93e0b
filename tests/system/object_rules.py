"""What an object file may contain. Each function returns the breaches that it finds."""

import re

from builds import run

# Mnemonics that each x86 level adds, beyond those that its encoding gives away.
ABOVE_BASELINE = (
    r"addsubp|h(add|sub)p|lddqu|movddup|movs[hl]dup|fisttp|pabs|palignr|ph(add|sub|min)|pmaddubsw"
    r"|pmulhrsw|pshufb|psign|blendv?p|dpp[sd]|extractps|insertps|movntdqa|mpsadbw|packusdw|pblend"
    r"|pcmp(eq|gt)q|pcmp[ei]str|p(extr|insr)[bdq]|pm(ax|in)(s[bd]|u[wd])|pmov[sz]x|pmul(dq|ld)"
    r"|ptest|round[ps][sd]|crc32|popcnt"
)
IN_NO_TIER = (
    r"v?aes|v?pclmul|sha\d|lzcnt|movbe|v?gf2|vpdp|vpmadd52|vperm[it]?2?b\b|vpopcnt|vpsh[lr]d"
)
ABOVE_ARMV8 = (
    r"aes|sha\d|sha256|sha512|pmull|sm[34]|eor3|bcax|crc32|(s|u|us|su|bf)(dot|mmla)|fml[as]l"
    r"|sqrdml[as]h|cas|swp|ld(add|clr|eor|set|[su]m(ax|in)|apr)|fjcvtzs|ptrue|while"
)
# What these tiers add to the rules for another.
ADDITIONS = {
    "avx2vnni": ("avx2", {"vpdpbusd"}),
    "avx512vnni": ("avx512", {"vpdpbusd"}),
    "neondot": ("neon", {"sdot"}),
    "neoni8mm": ("neon", {"sdot", "smmla"}),
}
LEGACY_PREFIXES = re.compile(r"^((2e|3e|26|36|64|65|66|67|f0|f2|f3) )*")


def tool(name, is_arm):
    return f"aarch64-linux-gnu-{name}" if is_arm else name


def allows(tier, added, encoding, mnemonic):
    is_vex, is_evex = encoding[:2] in ("c4", "c5"), encoding[:2] == "62"
    if is_evex and tier != "avx512":
        return False
    if re.match(IN_NO_TIER, mnemonic):
        # AVX-512's VNNI does not bring the VEX form with it.
        return mnemonic in added and is_evex == (tier == "avx512")
    if is_vex:
        return tier == "avx512" or (tier == "avx2" and not mnemonic.startswith("k"))
    return tier != "portable" or not re.match(ABOVE_BASELINE, mnemonic)


def instructions_above(tier, path, is_arm):
    listing = run(tool("objdump", is_arm), "-d", "--insn-width=16", path).stdout
    instructions = re.findall(
        r"^\s+[0-9a-f]+:\t([0-9a-f ]+?)\s*\t(?:\{vex\} )?(\S+)", listing, re.MULTILINE
    )
    assert instructions, f"{path} has no code"
    tier, added = ADDITIONS.get(tier, (tier, set()))
    if is_arm:
        return {name for _, name in instructions if re.match(ABOVE_ARMV8, name)} - added
    return {
        mnemonic
        for encoding, mnemonic in instructions
        if not allows(tier, added, LEGACY_PREFIXES.sub("", encoding), mnemonic)
    }


def initialisers(path, is_arm):
    sections = run(tool("objdump", is_arm), "-h", path).stdout
    return set(re.findall(r"\.(?:init_array|ctors|fini_array)", sections))


def tier_breaches(tier, path, is_arm):
    """A tier's object shares nothing with the linker but one table of constant data."""
    listing = run(tool("nm", is_arm), "--defined-only", "--extern-only", path).stdout
    symbols = [line.split()[1:] for line in listing.splitlines()]
    breaches = initialisers(path, is_arm) | instructions_above(tier, path, is_arm)
    if [kind for kind, _ in symbols] not in (["D"], ["R"]):
        breaches.add(f"symbols {symbols}")
    return breaches
