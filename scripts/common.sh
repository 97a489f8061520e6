# shellcheck shell=bash
# What scripts/run, scripts/test and .ci/run share. All that it prints goes to standard error.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_dir=${TERN_BUILD_DIR:-$root/build}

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
    local packages=(cmake make gcc libc6-dev libxxhash-dev libjansson-dev ocl-icd-libopencl1 "$@")
    compgen -G '/etc/OpenCL/vendors/*.icd' >/dev/null || packages+=(pocl-opencl-icd)
    install_packages "${packages[@]}" || say "Going on with what is installed"
}

install_for_tests() {
    install_for_build g++ libcmocka-dev ocl-icd-opencl-dev pkg-config git dpkg-dev file \
        python3-pytest python3-pytest-benchmark
}

install_for_full_tests() {
    install_packages chromium chromium-driver python3-selenium fonts-dejavu-core ||
        say "Going on with what is installed"
}

configure() { cmake -S "$root" -B "$build_dir" --log-level=WARNING "$@" >&2; }

build() {
    say "Building in $build_dir"
    cmake --build "$build_dir" --parallel "$(nproc)" --target "$1" >&2
}
