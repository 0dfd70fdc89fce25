#!/usr/bin/env bash
# Each bundled plugin builds from its folder, plugins/common/ and the installed headers alone, so a
# third party can do all that they do.
source "$(dirname "$0")/lib.sh"

run env -u MAKEFLAGS make -C "$TENSPECT_BUILD" install-pkgincludeHEADERS DESTDIR="$PWD/stage" includedir=/include
prints "the headers install" 0
# A plugin links against nothing, so it has no use for the library's functions.
rm stage/include/tenspect/{tenspect,capture}.h

packages=(glib-2.0 json-c libffi libdw libelf libarchive zlib sqlite3 libxxhash)
for package in OpenCL msgpack-c msgpack; do
    ! pkg-config --exists $package || packages+=("$package")
done
read -ra flags < <(pkg-config --cflags "${packages[@]}")
read -ra libraries < <(pkg-config --libs "${packages[@]}")

# compile FOLDER: all the C below it, into objects beside that.
compile() {
    find "$1" -name '*.c' ! -name "$unbuilt" -print0 | xargs -0 -P 2 -I FILE cc -c -fPIC -std=gnu11 -D_GNU_SOURCE -DPACKAGE_VERSION='"0"' \
        -Werror=implicit-function-declaration -I stage/include -I . "${flags[@]}" -o FILE.o FILE
}

# Such as the page's scripts, which make turns into C.
copy_embedded() {
    find "$TENSPECT_BUILD/${1%/*}" -maxdepth 1 -name "${1##*/}-*.c" -exec cp {} "$1" \;
}

# objects FOLDER grep|grep -v: those that have a descriptor, or the others.
objects() {
    local object
    for object in "$1"/*.o; do
        nm --defined-only "$object" | grep -c ' tsp_plugin$' | "${@:2}" -qx 1 && echo "$object"
    done
}

unbuilt=none
pkg-config --exists OpenCL || unbuilt='opencl-*.c'
mkdir -p plugins/{analysis,backend,source}
cp -r "$TENSPECT_SOURCE/plugins/common" plugins
chmod -R u+w plugins
cp "$TENSPECT_BUILD"/plugins/common/*-headers.c plugins/common
run compile plugins/common
prints "plugins/common/ compiles" 0
find plugins/common -name '*.o' -exec ar qcs common.a {} +

count=0
for folder in "$TENSPECT_SOURCE"/plugins/{analysis,backend,source}/*/; do
    folder=${folder%/} folder=${folder#"$TENSPECT_SOURCE"/}
    [[ $folder != */opencl || -e $TENSPECT_BUILD/plugins/.libs/backend-opencl.so ]] || continue
    cp -r "$TENSPECT_SOURCE/$folder" "$folder"
    chmod -R u+w "$folder"
    copy_embedded "$folder"
    run compile "$folder"
    mapfile -t parts < <(objects "$folder" grep -v)
    for descriptor in $(objects "$folder" grep); do
        ((status != 0)) || run cc -shared -Wl,--no-undefined -o plugin.so "$descriptor" "${parts[@]}" common.a \
            "${libraries[@]}" -lm -ldl -pthread
        prints "${descriptor%.o}" 0
        ((++count))
    done
    rm -r "$folder"
done
run tenspect plugins --json
json "those are all the plugins" 0 ".plugins | length == $count"

done_testing
