"""Has a real arm64 kernel, under qemu, run programs and write their cores."""

import lzma
import os
import shutil
import subprocess
import tarfile

from harness import MIB, ROOT, TARGETS, need, tool

TOOLS = ROOT / "build/arm64-tools/bookworm"
# By page size: where the kernel is, and a processor that has such pages. Debian has no 64 KiB one.
KERNELS = {
    4096: (TOOLS / "guest/root", "cortex-a57"),
    16384: (ROOT / "build/arm64-16k/trixie/root", "neoverse-n1"),
}
MODULES = ["virtio", "virtio_ring", "virtio_mmio", "virtio_blk"]

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs devtmpfs /dev
mount -t proc proc /proc
for module in {modules}; do [ ! -e /$module.ko ] || insmod /$module.ko; done
ulimit -c unlimited
ulimit -s 256
mkfifo /silence
dump() {{
  mkdir -p /cores/$1 && cd /cores/$1 && shift
  "$@" <>/silence >said &
  until [ -s said ] && grep -q '^63 0x0 ' /proc/$!/syscall; do usleep 5000; done
  kill -ABRT $! && wait $!
}}
{dumps}
tar cf /dev/vda -C /cores . && sync
poweroff -f
"""


def cross_compile(source, output, *flags):
    need(TOOLS.exists(), "an arm64 compiler: run tests/fetch build")
    root = TOOLS / "root"
    command = [root / "usr/bin/aarch64-linux-gnu-gcc-12", f"--sysroot={root}", "-O2", "-w"]
    command += ["-pthread", TARGETS / source, *flags, "-o", output]
    subprocess.run(command, check=True, env=os.environ | {"LD_LIBRARY_PATH": str(TOOLS / "lib")})


def make_root(root, release):
    """A system with that release's glibc, to which the caller adds programs."""
    glibc = ROOT / "build/arm64" / release / "lib"
    need(glibc.exists() and TOOLS.exists(), "an arm64 system: run tests/fetch build")
    for name in ("bin", "dev", "proc", "lib"):
        (root / name).mkdir(parents=True)
    for name in ("libc.so.6", "ld-linux-aarch64.so.1"):
        shutil.copy(glibc / name, root / "lib")
    shutil.copy(next(TOOLS.glob("guest/root/**/bin/busybox")), root / "bin")


def add_modules(root, kernel):
    """Those that this kernel does not have built in."""
    for name in MODULES:
        for module in kernel.glob(f"**/{name}.ko*"):
            unpack = lzma.decompress if module.suffix == ".xz" else bytes
            (root / f"{name}.ko").write_bytes(unpack(module.read_bytes()))


def dump_cores(root, commands, into, page_bytes):
    """Leaves in `into`/NAME the `core` of each command, and what it `said` before it waited."""
    kernel, cpu = KERNELS[page_bytes]
    need(kernel.exists(), "an arm64 kernel: run tests/fetch build")
    add_modules(root, kernel)
    dumps = "\n".join(f"dump {name} {command}" for name, command in commands.items())
    (root / "init").write_text(INIT.format(modules=" ".join(MODULES), dumps=dumps))
    (root / "init").chmod(0o755)
    initramfs, disk = root.parent / "initramfs", root.parent / "disk"
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    pack = [tool("cpio"), "--quiet", "-o", "-H", "newc", "-O", initramfs]
    subprocess.run(pack, input=names, text=True, cwd=root, check=True)
    with open(disk, "wb") as file:
        file.truncate(1024 * MIB)
    qemu = [tool("qemu-system-aarch64"), "-M", "virt", "-cpu", cpu, "-m", "1024"]
    qemu += ["-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-serial", "stdio"]
    qemu += ["-kernel", next(kernel.glob("boot/vmlinuz-*")), "-initrd", initramfs]
    qemu += ["-append", "quiet panic=-1", "-device", "virtio-blk-device,drive=disk"]
    qemu += ["-drive", f"id=disk,if=none,format=raw,file={disk}"]
    subprocess.run(qemu, stdin=subprocess.DEVNULL, check=True, timeout=600)
    with tarfile.open(disk) as archive:
        archive.extractall(into)
    initramfs.unlink()
    disk.unlink()
