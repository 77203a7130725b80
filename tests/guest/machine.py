"""Boots a guest under QEMU's emulation and runs one command in it."""

import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import downloads
from downloads import HERE, TREE


@dataclass(frozen=True)
class Architecture:
    name: str
    debian: str
    qemu: str
    console: str


# With erms the kernel clears and copies by the byte, which QEMU takes literally.
X86_64 = Architecture("x86_64", "amd64", "-cpu max,la57=off,erms=off", "ttyS0")
ARM64 = Architecture("aarch64", "arm64", "-M virt,gic-version=3 -cpu max,pauth-impdef=on,sve=off",
                     "ttyAMA0")


@dataclass(frozen=True)
class Guest:
    arch: Architecture
    series: str
    metapackage: str

    @property
    def is_native(self) -> bool:
        return self.arch.name == platform.machine()

    @property
    def build(self) -> Path:
        return downloads.BUILD if self.is_native else downloads.BUILD / self.arch.debian

    def root(self) -> Path:
        return Path("/") if self.is_native else downloads.root(self.arch.debian)

    def kernel(self) -> Path:
        return downloads.kernel(self.arch.debian, self.series, self.metapackage)


GUESTS = {
    "6.1": Guest(X86_64, "6.1", "linux-image-amd64"),
    "6.12": Guest(X86_64, "6.12", "linux-image-6.12-amd64"),
    "arm64": Guest(ARM64, "6.1", "linux-image-arm64"),
}


@dataclass
class Job:
    command: list[str]  # empty for a shell on the terminal
    environment: dict[str, str]
    cpus: int
    megabytes: int
    systemd: bool
    timeout: float
    kernel_options: str


def write_initramfs(kernel: Path, folder: Path) -> Path:
    content = folder / "initramfs"
    (content / "modules").mkdir(parents=True)
    shutil.copy(kernel / "bin/busybox", content)
    shutil.copy(HERE / "init", content)
    steps = subprocess.check_output(
        ["/sbin/modprobe", "-C", "/dev/null", "-d", kernel, "-S", downloads.release_of(kernel),
         "--show-depends", "--all", "virtio_pci", "9pnet_virtio", "9p", "overlay"], text=True)
    modules = [line.split(" ", 1)[1].strip() for line in steps.splitlines()
               if line.startswith("insmod ")]
    for order, module in enumerate(dict.fromkeys(modules)):
        shutil.copy(module, content / "modules" / f"{order:02}-{Path(module).name}")
    names = "\n".join(str(path.relative_to(content)) for path in sorted(content.rglob("*")))
    subprocess.run(["cpio", "--quiet", "-oH", "newc", "-R", "0:0", "-O", folder / "initramfs.cpio"],
                   input=names, text=True, cwd=content, check=True)
    return folder / "initramfs.cpio"


def write_job(guest: Guest, job: Job, exchange: Path) -> None:
    """The files that init and main read."""
    exchange.mkdir()
    for name in "stdout", "stderr":
        (exchange / name).touch()
    for name in "main", "main.service":
        shutil.copy(HERE / name, exchange)
    (exchange / "settings").write_text(
        f"tree={shlex.quote(str(TREE))} build={shlex.quote(str(guest.build))}\n"
        f"systemd={str(job.systemd).lower()} interactive={str(not job.command).lower()}\n")
    environment = {
        "PATH": f"{guest.build}:/usr/sbin:/usr/bin:/sbin:/bin:{guest.build}/workloads",
        "HOME": "/root", "LANG": "C.UTF-8", "CPROF_GUEST": "1", "CPROF_BUILD": str(guest.build),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **job.environment}
    words = [f"{name}={value}" for name, value in environment.items()] + (job.command or ["bash"])
    (exchange / "command").write_text(f"exec env -i {shlex.join(words)}\n")


def qemu_command(guest: Guest, job: Job, folder: Path) -> list[str]:
    kernel = guest.kernel()
    shares = {"root": guest.root(), "modules": kernel / "lib/modules", "tree": TREE,
              "build": guest.build, "exchange": folder / "exchange"}
    command = [
        f"qemu-system-{guest.arch.name}", *guest.arch.qemu.split(),
        # With a thread for each CPU, QEMU 7.2 can keep a translation of the breakpoint that the
        # kernel puts in for a moment to turn a tracepoint on. The guest then traps for ever.
        "-accel", "tcg,thread=single",
        "-smp", str(job.cpus), "-m", str(job.megabytes), "-nodefaults", "-no-reboot",
        "-display", "none", "-serial", f"file:{folder}/console" if job.command else "mon:stdio",
        "-kernel", str(kernel / f"boot/vmlinuz-{downloads.release_of(kernel)}"),
        "-initrd", str(write_initramfs(kernel, folder)),
        # Hardening and the self-tests of ciphers cost most of an emulated CPU's time.
        "-append", f"console={guest.arch.console} quiet panic=-1 mitigations=off init_on_alloc=0 "
        f"cryptomgr.notests {job.kernel_options}"]
    for tag, path in shares.items():
        command += ["-virtfs", f"local,path={str(path).replace(',', ',,')},mount_tag={tag},"
                    "security_model=none,multidevs=remap"
                    + ("" if tag == "exchange" else ",readonly=on")]
    return command


def relay_output(qemu: subprocess.Popen, exchange: Path, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    with open(exchange / "stdout", "rb") as out, open(exchange / "stderr", "rb") as err:
        while True:
            ended = qemu.poll() is not None
            for source, target in (out, sys.stdout), (err, sys.stderr):
                target.buffer.write(source.read())
                target.flush()
            if ended or time.monotonic() > deadline:
                return
            time.sleep(0.1)


def run(guest: Guest, job: Job) -> int:
    """Returns the command's exit status, or 1 if the guest hung, died or hit a kernel bug."""
    with tempfile.TemporaryDirectory(prefix="cprof-guest-") as name:
        folder = Path(name)
        exchange = folder / "exchange"
        write_job(guest, job, exchange)
        (folder / "console").touch()
        with subprocess.Popen(qemu_command(guest, job, folder),
                              stdin=subprocess.DEVNULL if job.command else None) as qemu:
            try:
                if job.command:
                    relay_output(qemu, exchange, job.timeout)
                else:
                    qemu.wait()
                hung = qemu.poll() is None
            finally:
                qemu.kill()
        if (exchange / "status").exists():
            return int((exchange / "status").read_text())
        print((folder / "console").read_text(errors="replace")[-20000:], file=sys.stderr)
        print(f"The guest was stopped after {job.timeout:g} s: raise --timeout." if hung else
              "The guest failed: its console is above.", file=sys.stderr)
        return 1
