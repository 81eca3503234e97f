#!/bin/sh
# Unpacks Debian's protobuf-c for 64-bit ARM into a folder, and leaves the system's packages alone.
#
#   fetch_protobuf.sh FOLDER
set -eu

mkdir -p "$1/lists/partial"
cd "$1"
apt="apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::Cache=$PWD
     -o Dir::State::Lists=$PWD/lists -o Dir::State::status=/dev/null -o APT::Sandbox::User=$(id -un)"
$apt update || true # a source with no ARM packages need not stop us
$apt download libprotobuf-c-dev || {
    echo "apt has no libprotobuf-c-dev for arm64: give ARM_PROTOBUF=FOLDER with libprotobuf-c.a" >&2
    exit 2
}
dpkg-deb --extract libprotobuf-c-dev_*.deb .
cp usr/lib/aarch64-linux-gnu/libprotobuf-c.a .
rm -r lists usr ./*.deb ./*.bin 2>/dev/null || true
