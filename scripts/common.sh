# shellcheck shell=bash
# What scripts/run, scripts/test and .ci/run share. All that it prints goes to standard error.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_dir=${TERN_BUILD_DIR:-$root/build}
tools=${TERN_CI_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tern-ci}

say() { printf '==> %s\n' "$*" >&2; }

is_installed() {
    case $1 in
    cmake | make | gcc | g++ | git | pkg-config) command -v "$1" >/dev/null ;;
    *) dpkg-query --status "$1" 2>/dev/null | grep '^Status: .* installed$' >/dev/null ;;
    esac
}

# Installs those of the named Debian or Ubuntu packages that are missing.
install_packages() {
    local package missing=() sudo=()
    if ! command -v apt-get >/dev/null; then
        say "There is no apt-get here. The build needs this system's equivalents of: $*"
        return 1
    fi
    for package; do is_installed "$package" || missing+=("$package"); done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    say "Installing with ${sudo[*]:+sudo }apt-get: ${missing[*]}"
    "${sudo[@]}" apt-get -qq update >&2 &&
        "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get -qq install --no-install-recommends "${missing[@]}" >&2
}

# What tern-bench needs, and the named packages. They may be here in some form that dpkg doesn't
# know, so a failure is left for CMake to confirm.
install_for_build() {
    local packages=(cmake make gcc libc6-dev libjansson-dev ocl-icd-libopencl1 "$@")
    compgen -G '/etc/OpenCL/vendors/*.icd' >/dev/null || packages+=(pocl-opencl-icd)
    install_packages "${packages[@]}" || say "Going on with what is installed"
}

install_for_tests() {
    install_for_build g++ libcmocka-dev ocl-icd-opencl-dev pkg-config git dpkg-dev file \
        python3-pytest python3-pytest-benchmark libopenmpi-dev openmpi-bin abigail-tools
}

install_for_full_tests() {
    install_packages chromium chromium-driver python3-selenium fonts-dejavu-core \
        mesa-opencl-icd ||
        say "Going on with what is installed"
}

# Usage: once FOLDER INSTALLER ARGUMENT...
# Runs the installer on an empty $tools/FOLDER, unless it has finished there with these arguments.
once() {
    local folder=$tools/$1 installer=$2
    shift 2
    [[ -f $folder/installed && $(<"$folder/installed") == "$*" ]] && return
    say "Installing into $folder: $*"
    rm -rf "$folder"
    mkdir -p "$tools"
    "$installer" "$folder" "$@"
    echo "$*" >"$folder/installed"
}

from_conda_forge() {
    if ! command -v micromamba >/dev/null; then
        say "micromamba is missing. Put it on the PATH, to get ${*:2} from conda-forge."
        exit 1
    fi
    micromamba create --yes --quiet --prefix "$1" --channel conda-forge "${@:2}"
}

# Where this can't be had, its test is listed as skipped.
install_intel_opencl() {
    [[ $(uname -m) == x86_64 ]] && command -v micromamba >/dev/null || return 0
    once intel-opencl from_conda_forge intel-opencl-rt=2026.2.0
    configure -DTERN_INTEL_OPENCL_ICD="$tools/intel-opencl/etc/OpenCL/vendors/intel-ocl-cpu.icd"
}

# PyPI's PyTorch brings gigabytes of CUDA that the tests don't use, so conda-forge's comes first.
python_with_torch() {
    if command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$1" --channel conda-forge \
            python=3.11 pip 'pytorch=*=cpu_generic*' numpy
    else
        install_packages python3-venv || say "Going on with what is installed"
        python3 -m venv "$1"
    fi
    "$1/bin/python" -m pip install --quiet torch "${@:2}"
} >&2

install_torch() {
    once transformers python_with_torch 'transformers>=5,<6' tokenizers peft accelerate \
        compressed-tensors numpy pytest pytest-xdist build
}

install_transformers() {
    install_torch
    configure -DTERN_TRANSFORMERS_PYTHON="$tools/transformers/bin/python"
}

install_for_fuzzing() { install_for_build g++ libcmocka-dev clang libclang-rt-dev llvm; }

configure() { cmake -S "$root" -B "$build_dir" --log-level=WARNING "$@" >&2; }

build() {
    say "Building in $build_dir"
    cmake --build "$build_dir" --parallel "$(nproc)" --target "$1" >&2
}
