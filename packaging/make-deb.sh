#!/usr/bin/env bash
# make-deb.sh TARBALL: builds the Debian package from a release's tarball, and puts it beside that.
set -euo pipefail
tarball=$(realpath "$1")
version=$(basename "$tarball" .tar.gz)
version=${version#tenspect-}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tar -xf "$tarball" -C "$work" --no-same-owner
cd "$work/tenspect-$version"
cp -r packaging/debian debian

maintainer=$(sed -n 's/^Maintainer: //p' debian/control)
if [[ ${DEBEMAIL:-} == *'<'* ]]; then
    maintainer=$DEBEMAIL
elif [[ -n ${DEBFULLNAME:-}${DEBEMAIL:-} ]]; then
    address=${maintainer#*<}
    maintainer="${DEBFULLNAME:-Tenspect} <${DEBEMAIL:-${address%>}}>"
fi
maintainer=$maintainer perl -pi -e 's/^Maintainer: \K.*/$ENV{maintainer}/' debian/control
cat >debian/changelog <<END
tenspect ($version) unstable; urgency=medium

  * Tenspect $version.

 -- $maintainer  $(date -R -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
END

export DEB_BUILD_OPTIONS=${DEB_BUILD_OPTIONS-nocheck noautodbgsym}
[[ $DEB_BUILD_OPTIONS != *nocheck* ]] || export DEB_BUILD_PROFILES=nocheck
dpkg-buildpackage --build=binary --no-sign
mv "$work"/*.deb "$(dirname "$tarball")"
