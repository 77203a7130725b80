"""Debian's kernels and root trees for the guests. They are unpacked, never installed."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Callable

HERE = Path(__file__).resolve().parent
TREE = HERE.parents[1]
BUILD = Path(os.environ.get("CPROF_BUILD", TREE / "build")).resolve()
CACHE = Path(os.environ.get("CPROF_GUEST_CACHE", BUILD / "guest")).resolve()
SOURCES_CURE = "set CPROF_GUEST_SOURCES to an apt sources file for Debian 12 and its security suite"

# A root for another architecture serves both to link against and to run the tests.
ROOT_PACKAGES = """
    base-files base-passwd bash coreutils dash findutils grep gzip kmod libc-bin mawk mount procps
    sed tar util-linux xz-utils python3 python3-pytest
    libc6-dev libgcc-12-dev libbpf-dev libelf-dev libdw-dev zlib1g-dev liblzma-dev libiberty-dev
    libzstd-dev libseccomp-dev libinih-dev libncurses-dev libcurl4-openssl-dev
""".split() + os.environ.get("CPROF_GUEST_PACKAGES", "").split()


def cached(name: str, inputs: object, fill: Callable[[Path], None]) -> Path:
    """The folder that fill() makes, once for the same inputs. Several clones may ask at once."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"  GUEST   {folder}", file=sys.stderr)
            draft = CACHE / f"{name}.draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            fill(draft)
            draft.rename(folder)
    return folder


class Apt:
    """The machine's apt sources, with a private state in which nothing is installed."""

    def __init__(self, arch: str, folder: Path) -> None:
        self.state = folder / "apt"
        for part in "lists/partial", "archives/partial":
            (self.state / part).mkdir(parents=True)
        (self.state / "status").touch()
        settings = {"Dir::State": self.state, "Dir::State::status": self.state / "status",
                    "Dir::Cache": self.state, "APT::Architecture": arch, "APT::Architectures": arch,
                    "APT::Sandbox::User": "root", "Acquire::Languages": "none",
                    "Acquire::Retries": 3}
        if sources := os.environ.get("CPROF_GUEST_SOURCES"):
            settings |= {"Dir::Etc::sourcelist": Path(sources).resolve(),
                         "Dir::Etc::sourceparts": "-"}
        self.options = [f"-o{name}={value}" for name, value in settings.items()]
        self.run("apt-get", "update", check=False)  # one source that fails need not matter

    def run(self, *command: str, check: bool = True) -> str:
        done = subprocess.run([*command, *self.options], cwd=self.state / "archives", text=True,
                              capture_output=True, env={**os.environ, "LC_ALL": "C"})
        if check and done.returncode:
            sys.exit(f"{done.stderr}{' '.join(command[:2])} failed: check the network, or "
                     + SOURCES_CURE)
        return done.stdout

    def unpack(self, root: Path) -> None:
        """Unpacks all that was downloaded, with a merged /usr, and removes the state."""
        for name in "bin", "lib", "lib64", "sbin":
            (root / "usr" / name).mkdir(parents=True)
            (root / name).symlink_to(f"usr/{name}")
        for package in sorted(self.state.glob("archives/*.deb")):
            with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package],
                                  stdout=subprocess.PIPE) as tar:
                subprocess.run(["tar", "-xC", root, "--keep-directory-symlink",
                                "--exclude=./usr/share/doc", "--exclude=./usr/share/locale"],
                               stdin=tar.stdout, check=True)
        shutil.rmtree(self.state)


def kernel(arch: str, series: str, metapackage: str) -> Path:
    """A tree with boot/vmlinuz-*, its modules and a static bin/busybox."""
    def fill(folder: Path) -> None:
        apt = Apt(arch, folder)
        image = re.search(rf"linux-image-{re.escape(series)}\.\S+",
                          apt.run("apt-cache", "depends", metapackage, check=False))
        if not image:
            sys.exit(f"apt offers no Linux {series} for {arch}: {SOURCES_CURE}")
        apt.run("apt-get", "download", image[0], "busybox-static")
        apt.unpack(folder)
        subprocess.run(["/sbin/depmod", "-b", folder, release_of(folder)], check=True)

    return cached(f"linux-{series}-{arch}", metapackage, fill)


def release_of(kernel_tree: Path) -> str:
    return next((kernel_tree / "lib/modules").iterdir()).name


def root(arch: str) -> Path:
    """Debian's ROOT_PACKAGES, with the few things done that their scripts would do."""
    def fill(folder: Path) -> None:
        apt = Apt(arch, folder)
        apt.run("apt-get", "install", "-y", "--download-only", "--no-install-recommends",
                *ROOT_PACKAGES)
        apt.unpack(folder)
        for name in "passwd", "group":
            shutil.copy(folder / f"usr/share/base-passwd/{name}.master", folder / "etc" / name)
        (folder / "etc/hosts").write_text("127.0.0.1 localhost\n")
        (folder / "usr/bin/awk").symlink_to("mawk")
        for link in folder.glob("usr/lib/*-linux-gnu/*.so"):  # the linker follows these
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(f"../../..{target}")
        subprocess.run([sys.executable, "-m", "compileall", "-qq", "-s", folder, "-p", "/",
                        *folder.glob("usr/lib/python3*")])

    return cached(f"root-{arch}", ROOT_PACKAGES, fill)
