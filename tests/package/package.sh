#!/usr/bin/env bash
# Usage: package.sh WAY SOURCE_FOLDER BUILD_FOLDER VERSION
# Gets Tern in one way, in a temporary folder, and builds and runs programs against it.
set -euo pipefail
way=$1 source=$2 build=$3 version=$4
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$source/tests/package/consumer" .
cp "$source/examples/rope.c" consumer
unset LD_LIBRARY_PATH
export TERN_BACKEND=opencl

fail() { echo "$*" && exit 1; }
need() { for tool; do command -v "$tool" >/dev/null || { echo "$tool is missing" && exit 77; }; done; }
expect_rotation() { [[ $("$@") == "position 1: 0.540 0.841" ]] || fail "$* went wrong"; }
links_libtern() { [[ $(ldd "$1") == *libtern.so* ]]; }

# Moved afterwards, so that any file which names its prefix shows.
install_tern() {
    cmake --install "$build" --prefix "$scratch/first"
    mv first prefix
}

build_consumer() {
    cmake -S consumer -B built "$@"
    cmake --build built
    expect_rotation built/rope
}

try_prefix() {
    local prefix=$scratch/$1
    if grep -rlF --include='*.cmake' --include='*.pc' -e "$source" -e "$build" "$prefix"; then
        fail "These name the checkout"
    fi
    [[ $(ldd "$prefix/bin/tern-bench") == *"=> $prefix/"*libtern.so* ]] ||
        fail "tern-bench doesn't use the library beside it"
    "$prefix/bin/tern-bench" run --size small rope_llama_2_7b_fwd
    [[ $(ldd "$prefix/bin/tern-lm") == *"=> $prefix/"*libtern.so* ]] ||
        fail "tern-lm doesn't use the library beside it"
    [[ $(seq -s ' ' 0 15 | "$prefix/bin/tern-lm" eval "$source/tests/models/saved_by_0.1" -) == "loss 2.845"* ]] ||
        fail "tern-lm went wrong"
    build_consumer -DCMAKE_PREFIX_PATH="$prefix" -DWANTED_VERSION="$version"
    expect_rotation built/rope-static
    if ! links_libtern built/rope || links_libtern built/rope-static; then
        fail "tern::tern must be shared, and tern::static static"
    fi
}

expect_whole_docs() {
    local page link
    find prefix -name dialect.md | grep -q . || fail "The docs are missing"
    while read -r page; do
        while read -r link; do
            [[ -e $(dirname "$page")/$link ]] || fail "$page links to $link, which isn't installed"
        done < <(grep -oP '\]\(\K(?!http)[^)#]+' "$page")
    done < <(find prefix -name '*.md')
}

by_find_package() {
    install_tern
    expect_whole_docs
    try_prefix prefix
    if cmake -S consumer -B newer -DCMAKE_PREFIX_PATH="$scratch/prefix" -DWANTED_VERSION=99; then
        fail "Version $version passed for 99"
    fi
    nm --extern-only --defined-only --format=posix "$(find prefix -name libtern.a)" >symbols
    grep -q '^tern_rope ' symbols
    if grep -vE '^tern_|:$' symbols; then fail "These may clash with a user's names"; fi
}

by_pkg_config() {
    need pkg-config
    install_tern
    local shared static libdir
    PKG_CONFIG_PATH=$(find "$scratch/prefix" -name pkgconfig)
    export PKG_CONFIG_PATH
    pkg-config --exact-version="$version" tern
    libdir=$(pkg-config --variable=libdir tern)
    read -ra shared < <(pkg-config --cflags --libs tern)
    read -ra static < <(pkg-config --static --cflags --libs tern)

    printf '#include <cstdio>\n#include <tern/tern.h>\nint main() { std::puts(tern_version()); }\n' >version.cpp
    c++ version.cpp "${shared[@]}" -o version
    [[ $(LD_LIBRARY_PATH=$libdir ./version) == "$version" ]] || fail "The library's version differs"
    cc consumer/rope.c "${shared[@]}" -o rope
    LD_LIBRARY_PATH=$libdir expect_rotation ./rope

    rm "$libdir"/libtern.so*
    cc consumer/rope.c "${static[@]}" -o rope-static
    expect_rotation ./rope-static
}

# The repository holds the sources as they are now, committed or not, and only the library's.
by_fetch_content() {
    need git
    mkdir origin
    cp -r "$source"/{CMakeLists.txt,api,backends,cmake,kernels} origin
    git -C origin init --quiet --initial-branch=main
    git -C origin add .
    git -C origin -c user.name=test -c user.email= -c commit.gpgsign=false commit --quiet -m Tern
    build_consumer -DTERN_URL="file://$scratch/origin"
    [[ -z $(find built -name libtern.a) ]] || fail "The static library was built, though unused"
}

by_deb() {
    need dpkg-deb dpkg-shlibdeps file
    cpack --config "$build/CPackConfig.cmake" -G DEB -B packages
    [[ $(dpkg-deb --field packages/tern_"$version"_*.deb Depends) == *libjansson* ]] ||
        fail "The package doesn't name what tern-bench needs"
    dpkg-deb --extract packages/*.deb root
    try_prefix root/usr
}

by_tarball() {
    cpack --config "$build/CPackConfig.cmake" -G TGZ -B packages
    mkdir prefix
    tar --extract --file packages/tern-"$version"-linux-*.tar.gz --strip-components=1 --directory prefix
    try_prefix prefix
}

"by_$way"
