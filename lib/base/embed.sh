#!/bin/sh
# Prints C that holds files as an array of Embedded: embed.sh ARRAY FILE...
set -eu
array=$1
shift
echo '#include "lib/base/embedded.h"'
echo "const Embedded ${array}[] = {"
for file; do
    echo "{\"${file##*/}\", (const char *)(const unsigned char[]){"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '0}},'
done
echo '{0}};'
