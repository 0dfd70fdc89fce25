#!/usr/bin/env bash
# try-in-bare-root.sh [clone] [PACKAGE.deb]
# Makes a bare Debian 12 for each argument, where an ordinary user with sudo tries it:
#   clone        the README's two commands, in a clone of this checkout's HEAD
#   PACKAGE.deb  apt install, the main job, and apt purge
# It needs root and debootstrap. The roots go below TMPDIR. MIRROR is by default the one apt uses.
set -euo pipefail
source=$(dirname "$(dirname "$(realpath "$0")")")
suite=bookworm

die() {
    echo "$*" >&2
    exit 2
}

(($# > 0)) || die "Usage: $0 [clone] [PACKAGE.deb]"
for what; do
    [[ $what == clone || ($what == *.deb && -f $what) ]] || die "$what is neither 'clone' nor a package."
done
((EUID == 0)) || die "This needs root."
command -v debootstrap >/dev/null || die "This needs debootstrap."
# shellcheck disable=SC2016 # These are apt's fields.
mirror=${MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' "Label: Debian" | sed -n 1p)}
[[ -n $mirror ]] || die "apt knows no Debian mirror: run apt-get update, or set MIRROR."

# Every mount is made in a namespace of its own, so none is left when the roots are deleted.
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root

new_root() {
    echo "== A bare Debian 12"
    if [[ ! -d $work/bare ]]; then
        unshare --mount debootstrap --variant=minbase --include=sudo "$suite" "$work/bare" "$mirror" \
            >"$work/log" 2>&1 || die "$(tail "$work/log")"
        cp /etc/hosts "$work/bare/etc/hosts"
        chroot "$work/bare" useradd --create-home --shell /bin/bash user
        echo 'user ALL=(ALL) NOPASSWD: ALL' >"$work/bare/etc/sudoers.d/user"
        echo force-unsafe-io >"$work/bare/etc/dpkg/dpkg.cfg.d/throwaway"
        printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$work/bare/usr/sbin/policy-rc.d"
    fi
    rm -rf --one-file-system "$root"
    cp -a "$work/bare" "$root"
    git clone --quiet "file://$source" "$root/home/user/tenspect"
    chroot "$root" chown -R user: /home/user
}

# Runs the script on standard input in the user's home.
as_user() {
    cat >"$root/script"
    # shellcheck disable=SC2016
    unshare --mount --pid --fork --kill-child bash -ec '
        mount --bind "$1" "$1"
        mount -t proc proc "$1/proc"
        mount -t sysfs -o ro sysfs "$1/sys"
        mount -t tmpfs tmpfs "$1/dev/shm"
        mount -t devpts -o newinstance,ptmxmode=666 devpts "$1/dev/pts"
        env -i /usr/sbin/chroot "$1" /sbin/runuser --login user --command "bash -eux /script"
        exit' - "$root" </dev/null
}

for what; do
    new_root
    if [[ $what == clone ]]; then
        as_user <<'END'
cd tenspect
./dev demo
./dev check
END
        [[ -z $(git -c safe.directory='*' -C "$root/home/user/tenspect" status --porcelain) ]] ||
            die "The clone is no longer clean."
    else
        install -m 644 "$what" "$root/tmp/tenspect.deb"
        as_user <<'END'
apt() { sudo DEBIAN_FRONTEND=noninteractive apt-get --yes "$@" >apt.log 2>&1 || { cat apt.log; false; }; }
apt update
# What it depends on is enough for the cpu backend.
apt install --no-install-recommends /tmp/tenspect.deb
tenspect run /usr/share/tenspect/examples/transformer/block.yaml --set program.backend=cpu \
    --set program.launches.softmax.kernel.cpu=reference.c --set program.reference=null
apt purge tenspect
apt install /tmp/tenspect.deb jq man-db
bash tenspect/tests/packaging/installed.sh /usr/bin/tenspect
tenspect run /usr/share/tenspect/examples/attention/attention.yaml --case 1 \
    --set program.launches.attention.options=-DFIXED
sudo python3 -c 'import tenspect'
whatis tenspect tenspect-analysis-origin
apt purge tenspect
test -z "$(find /usr -name '*tenspect*')"
END
    fi
done
echo "== All of it worked"
