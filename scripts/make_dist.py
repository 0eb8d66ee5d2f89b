"""Builds the sdist, and for each target the wheels and an archive for C and C++, into dist/.

It runs on x86-64 Linux, and takes its Pythons and its compilers for Linux from conda-forge, through micromamba.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DIST, TOOLS = ROOT / "dist", ROOT / "build/toolchains"
PYTHONS = ("3.10", "3.11", "3.12")  # the last one's wheel has the stable ABI, and serves all that follow
GLIBC = "2.28"


def run(*command: str | Path, variables: Mapping[str, str] = {}) -> None:
    subprocess.run(command, env={**os.environ, **variables}, cwd=ROOT, check=True)


def conda(name: str, *packages: str, platform: str = "linux-64") -> Path:
    if not (TOOLS / name / "conda-meta/history").exists():
        run("micromamba", "create", "-qy", "-p", TOOLS / name, "-c", "conda-forge", "--platform", platform, *packages)
    return TOOLS / name


@dataclass(frozen=True)
class Linux:
    processor: str
    conda_name: str
    gcc: int

    @property
    def name(self) -> str:
        return f"linux-{self.processor}"

    def settings(self) -> dict[str, object]:
        packages = f"gxx_impl_{self.conda_name}={self.gcc}", f"sysroot_{self.conda_name}={GLIBC}"
        compiler = conda(self.name, *packages) / f"bin/{self.processor}-conda-linux-gnu-g++"
        link = "-static-libstdc++ -Wl,--exclude-libs,libstdc++.a"  # the oldest systems' own is too old for C++20
        system = {"CMAKE_SYSTEM_NAME": "Linux", "CMAKE_SYSTEM_PROCESSOR": self.processor}
        return {
            "CMAKE_CXX_COMPILER": compiler,
            **{f"CMAKE_{kind}_LINKER_FLAGS": link for kind in ("SHARED", "MODULE")},
            **system,
        }

    def for_python(self, version: str) -> tuple[dict[str, object], str, str]:
        """Further settings, the platform, and the module's suffix. Python's headers are alike for both processors."""
        suffix = f".cpython-{version.replace('.', '')}-{self.processor}-linux-gnu.so"
        return {}, self.name, ".abi3.so" if version == PYTHONS[-1] else suffix

    def publish(self, wheel: Path) -> None:
        platform = f"manylinux_{GLIBC.replace('.', '_')}_{self.processor}"
        if self.processor != os.uname().machine:
            platform = "auto"  # auditwheel names no others' platforms, and the sysroot bounds what it finds
        run(sys.executable, "-m", "auditwheel", "repair", "--plat", platform, "--only-plat", "-w", DIST, wheel)


class Windows:
    name = "windows-x86_64"

    def settings(self) -> dict[str, object]:
        return {"CMAKE_TOOLCHAIN_FILE": ROOT / "cmake/windows.cmake", "SAMPAN_WARNINGS_AS_ERRORS": "ON"}

    def for_python(self, version: str) -> tuple[dict[str, object], str, str]:
        home, digits = (
            conda(f"windows-python{version}", f"python={version}", platform="win-64"),
            version.replace(".", ""),
        )
        settings: dict[str, object] = {"SAMPAN_WINDOWS_PYTHON": home}
        return settings, "win-amd64", ".pyd" if version == PYTHONS[-1] else f".cp{digits}-win_amd64.pyd"

    def publish(self, wheel: Path) -> None:
        shutil.copy(wheel, DIST)


Target = Linux | Windows
# GCC 12 is the compiler that the kernels are tuned with. conda-forge's cross-compilers start later.
TARGETS: tuple[Target, ...] = (Linux("x86_64", "linux-64", 12), Linux("aarch64", "linux-aarch64", 14), Windows())


def cmake_flags(settings: Mapping[str, object]) -> list[str]:
    json = conda("json", "nlohmann_json") / "share/cmake/nlohmann_json"
    return [
        f"-D{k}={v}"
        for k, v in {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "nlohmann_json_DIR": json, **settings}.items()
    ]


def build_archive(target: Target, version: str, scratch: Path) -> None:
    build, name = ROOT / f"build/{target.name}-library", f"sampan-{version}-{target.name}"
    run("cmake", "-B", build, "-G", "Ninja", "-DCMAKE_INSTALL_LIBDIR=lib", *cmake_flags(target.settings()))
    run("cmake", "--build", build)
    run("cmake", "--install", build, "--strip", "--prefix", scratch / name)
    shutil.make_archive(str(DIST / name), "zip" if isinstance(target, Windows) else "gztar", scratch, name)


def build_wheel(target: Target, version: str, scratch: Path) -> None:
    settings, platform, suffix = target.for_python(version)
    python = conda(f"python{version}", f"python={version}", "pip") / "bin/python"
    # At the same depth as the library's build, so that ccache has the engine's objects.
    options = [f"-Cbuild-dir=build/{target.name}-python{version}"]
    options += [f"-Ccmake.args={flag}" for flag in cmake_flags(target.settings() | settings)]
    variables = {"_PYTHON_HOST_PLATFORM": platform, "SETUPTOOLS_EXT_SUFFIX": suffix}
    run(python, "-m", "pip", "install", "-q", "scikit-build-core", "nanobind")
    run(python, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation", "-w", scratch / version, *options, ".",
        variables=variables)  # fmt: skip
    target.publish(*(scratch / version).glob("*.whl"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="+", choices=[target.name for target in TARGETS], help="default: all")
    chosen = parser.parse_args().targets
    if chosen is None:
        shutil.rmtree(DIST, ignore_errors=True)
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # for patchelf
    os.environ.setdefault("CCACHE_BASEDIR", str(ROOT))
    run(sys.executable, "-m", "build", "--sdist", "--outdir", DIST)
    version = min(DIST.glob("sampan-*.tar.gz"), key=lambda file: len(file.name)).name[len("sampan-") : -len(".tar.gz")]
    for target in TARGETS:
        if chosen is None or target.name in chosen:
            with tempfile.TemporaryDirectory() as scratch:
                build_archive(target, version, Path(scratch))
                for python in PYTHONS:
                    build_wheel(target, python, Path(scratch))


if __name__ == "__main__":
    main()
