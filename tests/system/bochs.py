"""Runs a static x86-64 Linux program under Bochs 3.0, which has AVX-512 and both VNNIs.

usage: bochs.py PROGRAM [ARGUMENT...]
"""

import getpass
import re
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

CACHE = Path(__file__).resolve().parents[2] / "build/bochs-3.0"
# Debian 12's own Bochs has no AVX-VNNI. The next release's runs on that release's C library.
SOURCE = (
    "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
    " http://deb.debian.org/debian trixie main"
)
PACKAGES = ["bochs", "bochs-term", "vgabios", "libc6", "libltdl7", "libncurses6", "libtinfo6"]
LIBRARIES = CACHE / "root/usr/lib/x86_64-linux-gnu"

# Guest memory. The parameters, the kernel and the initramfs are one image, loaded at BASE.
BASE, MEMORY = 15 << 20, 1 << 30
COMMAND_LINE = (
    "console=ttyS0,115200 quiet panic=-1 reboot=t acpi=off pci=off nolapic idle=halt "
    "tsc=reliable tsc_early_khz=100000 "  # The TSC counts instructions: `ips` below.
    "clearcpuid=xsaves,xsavec,pku,fsrm,amx_tile "  # Linux trips over how Bochs describes these.
    "mitigations=off cryptomgr.notests init_on_alloc=0 "  # From here on, only to save time.
    "initcall_blacklist=ftrace_check_for_weak_functions,trace_eval_init,tracer_init_tracefs"
)
# Stands in for the BIOS and the boot loader: it jumps to the kernel's 32-bit PVH entry.
ROM = """
.code16
start: lgdtl %cs:gdt; mov $1, %eax; mov %eax, %cr0; ljmpl $8, $0xf0000 + flat
.code32
flat: mov $16, %eax; mov %eax, %ds; mov %eax, %es; mov %eax, %ss
    # Bochs maps memory in order of first use, but loads the image as if it were contiguous.
    mov ${base}, %ebx; mov %ebx, %esi
touch: mov (%esi), %eax; add $4096, %esi; cmp ${end}, %esi; jb touch
    mov ${entry}, %eax; jmp *%eax
gdt: .word 23; .long 0xf0000 + gdt; .word 0; .quad 0xcf9b000000ffff, 0xcf93000000ffff
.code16
.org 0xfff0; jmp start; .org 0x10000
"""
INIT = """#!/busybox sh
/busybox mkdir -p /dev /proc /sys /tmp
/busybox mount -t devtmpfs dev /dev; /busybox mount -t proc proc /proc
/busybox mount -t sysfs sys /sys; /busybox stty -F /dev/ttyS1 115200 raw
(/busybox env -i {command}; echo "exit status $?." >/dev/ttyS0) </dev/null 2>&1 |
  /busybox cat >/dev/ttyS1
/busybox reboot -f
"""
CONFIGURATION = f"""
cpu: model=sapphire_rapids, ips=100000000, reset_on_triple_fault=0
memory: guest={MEMORY >> 20}, host={MEMORY >> 20}
romimage: file=rom
vgaromimage: file={CACHE}/root/usr/share/vgabios/vgabios.bin
optramimage1: file=image, address={BASE:#x}
com1: enabled=1, mode=file, dev=console
com2: enabled=1, mode=file, dev=output
display_library: term
sound: driver=dummy
speaker: enabled=0
panic: action=fatal
info: action=ignore
error: action=ignore
"""


def tool(folder, *command, **options):
    result = subprocess.run(command, cwd=folder, capture_output=True, **options)
    if result.returncode:
        raise RuntimeError(f"{shlex.join(command)} failed: {result.stderr.decode()}")
    return result.stdout


def unpack_bochs(work):
    """Through package lists of its own, so the system's are left alone."""
    (work / "lists/partial").mkdir(parents=True)
    (work / "sources.list").write_text(SOURCE)
    settings = {
        "Dir::Etc::SourceList": work / "sources.list",
        "Dir::Etc::SourceParts": "/dev/null",
        "Dir::State::Lists": work / "lists",
        "Dir::State::Status": "/dev/null",
        "Dir::Cache": work,
        "APT::Sandbox::User": getpass.getuser(),
    }
    apt = ["apt-get", *(f"-o={name}={value}" for name, value in settings.items())]
    tool(work, *apt, "update")
    tool(work, *apt, "download", *PACKAGES)
    for package in work.glob("*.deb"):
        tool(work, "dpkg-deb", "-x", package.name, str(CACHE / "root"))
        package.unlink()


def fill_cache(work):
    unpack_bochs(work)
    depends = tool(work, "apt-cache", "depends", "linux-image-cloud-amd64").decode()
    tool(work, "apt-get", "download", "busybox-static", re.search(r"linux-image-\d\S+", depends)[0])
    for package in work.glob("*.deb"):
        tool(work, "dpkg-deb", "-x", package.name, ".")
    # Decompressed here because the guest is far slower at it.
    packed = next(work.glob("boot/vmlinuz-*")).read_bytes()
    offset, size = struct.unpack_from("<II", packed, 0x248)
    payload = packed[(packed[0x1F1] + 1) * 512 + offset :][: size - 4]
    (work / "vmlinux").write_bytes(tool(work, "lz4", "-dc", input=payload))
    next(work.glob("**/bin/busybox")).replace(CACHE / "busybox")
    (work / "vmlinux").replace(CACHE / "vmlinux")


def write_image_and_rom(work, initramfs):
    kernel = (CACHE / "vmlinux").read_bytes()
    table, count = struct.unpack_from("<Q16xH", kernel, 32)
    with open(work / "image", "wb") as image:
        end = 0
        for header in range(table, table + 56 * count, 56):
            kind, offset, address, size, span = struct.unpack_from("<I4xQ8xQQQ", kernel, header)
            segment = kernel[offset : offset + size]
            if kind == 1:  # PT_LOAD
                image.seek(address - BASE)
                image.write(segment)
                end = max(end, (address + span + 0x1FFFFF) & ~0x1FFFFF)
            elif kind == 4:  # PT_NOTE, which holds XEN_ELFNOTE_PHYS32_ENTRY
                (entry,) = struct.unpack_from("<I", segment.partition(b"\x12\0\0\0Xen\0")[2])
        image.seek(end - BASE)
        image.write(initramfs)
        # hvm_start_info, then what it points to: the module, the memory map and the command line.
        image.seek(0)
        image.write(struct.pack("<4I", 0x336EC578, 1, 0, 1))
        image.write(struct.pack("<5Q", BASE + 56, BASE + 136, 0, BASE + 88, 2))
        image.write(struct.pack("<4Q", end, len(initramfs), 0, 0))
        image.write(struct.pack("<6Q", 0, 0x9F000, 1, 1 << 20, MEMORY - (1 << 20), 1))
        image.write(COMMAND_LINE.encode())
    source = ROM.format(base=BASE, end=end + len(initramfs) + 4096, entry=entry)
    tool(work, "as", "--32", "-o", "rom.o", input=source.encode())
    tool(work, "ld", "-melf_i386", "-Ttext=0", "-e0", "--oformat=binary", "-o", "rom", "rom.o")


def run_on_sapphire_rapids(
    program: Path, *arguments, env=None, timeout=600
) -> subprocess.CompletedProcess:
    """Stderr is merged into stdout. Death by signal N gives the status 128 + N."""
    if not (CACHE / "vmlinux").exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            fill_cache(Path(folder))
    words = [str(word) for word in arguments]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        shutil.copy(program, work / "program")
        shutil.copy(CACHE / "busybox", work)
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        (work / "init").write_text(
            INIT.format(command=shlex.join([*variables, "/program", *words]))
        )
        (work / "init").chmod(0o755)
        initramfs = tool(work, "./busybox", "cpio", "-oHnewc", input=b"init\nbusybox\nprogram\n")
        write_image_and_rom(work, initramfs)
        (work / "bochsrc").write_text(CONFIGURATION)
        for name in ("console", "output"):
            (work / name).touch()
        # `timeout` ends the emulator even if this process is killed first.
        loader = [LIBRARIES / "ld-linux-x86-64.so.2", "--library-path", LIBRARIES]
        bochs = [*loader, CACHE / "root/usr/bin/bochs-bin", "-q", "-f", "bochsrc"]
        plugins = LIBRARIES / "bochs/plugins"
        emulator = subprocess.run(
            ["timeout", "--foreground", "-s", "KILL", str(timeout), *bochs],
            cwd=work,
            env={"PATH": "/usr/bin:/bin", "TERM": "vt100", "LTDL_LIBRARY_PATH": str(plugins)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        output = (work / "output").read_bytes().decode(errors="replace")
        console = (work / "console").read_text(errors="replace")
    details = f"{output[-2000:]}\n{console[-2000:]}"
    if emulator.returncode in (124, 137):
        raise TimeoutError(f"{program} was killed after {timeout} s under Bochs:\n{details}")
    if not (status := re.search(r"exit status (\d+)\.", console)):
        raise RuntimeError(f"Bochs stopped early:\n{details}\n{emulator.stderr.decode()[-2000:]}")
    return subprocess.CompletedProcess([str(program), *words], int(status[1]), output)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    result = run_on_sapphire_rapids(Path(sys.argv[1]), *sys.argv[2:])
    print(result.stdout, end="")
    sys.exit(result.returncode)
