#!/bin/sh
# Unpacks the source of the system's own protobuf-c into a folder, and leaves apt's settings alone.
#
#   fetch_protobuf_source.sh FOLDER
set -eu

work=$1.download
rm -rf "$work"
mkdir -p "$work/lists/partial" "$work/sources" "$work/unpacked"
(
    cd "$work"
    for list in /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources; do
        [ -f "$list" ] || continue
        sed 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$list" >"sources/${list##*/}"
    done
    apt="apt-get -qq -o Dir::Cache=$PWD -o Dir::State::Lists=$PWD/lists -o APT::Sandbox::User=$(id -un)
         -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=$PWD/sources"
    $apt update 2>/dev/null || true # a repository with no source packages need not stop us
    $apt source --download-only protobuf-c >/dev/null || {
        echo "apt has no source of protobuf-c: unpack its release, and give PROTOBUF_SOURCE=FOLDER" >&2
        exit 2
    }
    tar --extract --file protobuf-c_*.orig.tar.* --directory unpacked --strip-components 1
)
rm -rf "$1"
mv "$work/unpacked" "$1"
rm -r "$work"
