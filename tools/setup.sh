#!/bin/sh
# Installs the system packages that are missing, on Debian and Ubuntu. Elsewhere it names them.
#
#   tools/setup.sh [build|test|lint|ci|windows|wasm|wine|browser]...
#
# The default is build and test. On macOS, Homebrew gives what the library needs.
#
# `make demo`, `make test` and `make lint` run it for what they need.
set -eu

# A group, a Debian package, and a command that succeeds if it or its like is there.
packages() {
    cat <<'LIST'
build  make                    command -v make
build  gcc                     command -v cc
build  libc6-dev               has_header stdio.h
build  pkg-config              command -v pkg-config
build  libopenblas-openmp-dev  has_openblas
build  libprotobuf-c-dev       has_header protobuf-c/protobuf-c.h
build  protobuf-c-compiler     command -v protoc-c
build  libjansson-dev          pkg-config jansson
build  libzip-dev              pkg-config libzip
build  libjpeg-dev             pkg-config libjpeg
build  libpng-dev              pkg-config libpng
build  libexif-dev             pkg-config libexif
build  libfreetype-dev         pkg-config freetype2
build  nettle-dev              pkg-config nettle
build  fonts-dejavu-core       has_font
test   libcmocka-dev           pkg-config cmocka
test   g++                     command -v c++
test   cmake                   command -v cmake
test   ffmpeg                  command -v ffmpeg
test   python3-venv            python3 -c 'import ensurepip, venv'
lint   python3-venv            python3 -c 'import ensurepip, venv'
lint   clang-format            command -v clang-format
lint   clang-tidy              command -v clang-tidy
lint   libomp-dev              test -f "$(clang -print-resource-dir)/include/omp.h"
lint   shellcheck              command -v shellcheck
ci     git                     command -v git
ci     ccache                  command -v ccache
ci     clang                   command -v clang
ci     libclang-rt-dev         test -d "$(clang -print-runtime-dir)"
ci     gcc-aarch64-linux-gnu   command -v aarch64-linux-gnu-gcc
ci     libc6-dev-arm64-cross   CC=aarch64-linux-gnu-gcc has_header stdio.h
ci     qemu-user               command -v qemu-aarch64
ci     chromium                command -v chromium || ! grep -qx ID=debian /etc/os-release
windows gcc-mingw-w64-x86-64-posix  command -v x86_64-w64-mingw32-gcc-posix
wine    wine                        command -v wine
wine    wine64                      wine --version
wine    clang                       command -v clang
wine    lld                         command -v lld-link
wasm    clang                       command -v clang
wasm    lld                         command -v wasm-ld
wasm    wasi-libc                   CC='clang --target=wasm32-wasi' has_header bits/alltypes.h
wasm    libclang-rt-dev-wasm32      test -f "$(clang --target=wasm32-wasi -print-libgcc-file-name)"
wasm    nodejs                      command -v node
browser chromium                    command -v chromium
browser node-typescript             command -v tsc
LIST
}

has_apt() {
    command -v apt-get >/dev/null && command -v dpkg-query >/dev/null
}

has_header() {
    ${CC:-cc} -fsyntax-only -include "$1" -x c /dev/null
}

# Debian has several builds of OpenBLAS, and only this one is safe to call from our threads.
has_openblas() {
    [ "${BLAS:-1}" = 0 ] && return
    if has_apt; then ls -d /usr/lib/*/openblas-openmp/pkgconfig; else pkg-config openblas; fi
}

has_font() {
    [ -f "${FONT:-}" ] || find /usr/share/fonts -name DejaVuSans-Bold.ttf | grep .
}

is_installed() {
    has_apt && dpkg-query --show --showformat '${db:Status-Status}' "$1" | grep -x installed
}

missing_packages() {
    packages | while read -r group package probe; do
        case " $* " in *" $group "*)
            { eval "$probe" || is_installed "$package"; } </dev/null >/dev/null 2>&1 ||
                echo "$package"
            ;;
        esac
    done | sort -u | xargs
}

stop() {
    printf '%s\n' "$@" >&2
    exit 2
}

[ $# -gt 0 ] || set -- build test
for group; do
    case $group in
    build | test | lint | ci | windows | wasm | wine | browser) ;;
    *) stop "usage: tools/setup.sh [build|test|lint|ci|windows|wasm|wine|browser]..." ;;
    esac
done

# Apple's own make is too old for the Makefile; Homebrew's is named gmake. libomp is optional.
if [ "$(uname 2>/dev/null)" = Darwin ]; then
    command -v brew >/dev/null || stop "Karat needs GNU make 4.2 or later, and protobuf-c."
    exec brew install make protobuf-c
fi

missing=$(missing_packages "$@")
[ -n "$missing" ] || exit 0
has_apt || stop "Karat needs these packages, as Debian names them. Install your system's own:" \
    "    $missing"

sudo=
if [ "$(id -u)" != 0 ]; then
    command -v sudo >/dev/null ||
        stop "Karat needs more packages. As root, run:" "    apt-get install $missing"
    sudo=sudo
fi

echo "Installing with ${sudo:+sudo }apt-get: $missing"
apt="$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300"
# One broken source among several need not stop us.
$apt update || echo "apt-get update failed: trying the lists that are there"
# shellcheck disable=SC2086 # a word for each package
$apt install --yes --no-install-recommends $missing >/dev/null
