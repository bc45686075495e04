# What `sh` runs on a node, after the gateway has set the variables that begin with `mw_`. It becomes the relay, once it
# has a program to run. `copies.rs` is the other end. Only a copy needs other tools: mkdir, chmod, and dd or head.
# shellcheck shell=sh disable=SC2154

say() {
    printf '\n%s %s\n' "$mw_mark" "$*"
}

fits() {
    [ "$("$@" node wire </dev/null)" = "$mw_wire" ]
}

# Calls the function $1 with the words that run the copy in the folder $2.
with_copy() {
    if [ -e "$2/loader" ]; then
        "$1" "$2/loader" --library-path "$2/lib" "$2/meanwhile"
    else
        "$1" "$2/meanwhile"
    fi
}

relay() {
    exec "$@" node relay "$mw_home/node-$mw_node" "$mw_run" "$mw_grace"
}

# BusyBox's head is slow. It also reads ahead, which is why the gateway waits to be asked for each file.
take_bytes() {
    if dd iflag=count_bytes,fullblock count=0 </dev/null 2>/dev/null; then
        dd iflag=count_bytes,fullblock bs=65536 count="$1" status=none
    else
        head -c "$1"
    fi
}

# Each file follows a line with its size and name. An empty line ends them, and so shows that none was cut short.
receive() {
    say "$@"
    while read -r size name; do
        [ "$size" ] || return 0
        [ -d "$mw_new" ] || mkdir -p "$mw_new/lib" || return
        take_bytes "$size" >"$mw_new/$name" || return
        say next
    done
    return 1
}

# The gateway's libraries come only if the node's own will not do.
install_copy() (
    umask 077
    receive missing "$(uname -sm 2>/dev/null)" && chmod 700 "$mw_new/meanwhile" || exit
    if ! with_copy fits "$mw_new" 2>/dev/null; then
        receive unfit || exit
        [ ! -e "$mw_new/loader" ] || chmod 700 "$mw_new/loader"
        with_copy fits "$mw_new" || exit
    fi
    : >"$mw_new/complete"
)

# It tries, because BusyBox's -w overlooks a read-only mount. Another login may be trying too.
has_home() {
    [ "$HOME" ] && { [ -w "$mw_home" ] || mkdir -m 700 "$mw_home" 2>/dev/null || [ -w "$mw_home" ]; }
}

[ -t 0 ] && say terminal && exit

# A container's user often has no home. Anyone could have made a folder of this name, and put a program in it.
if [ "$mw_spare_home" ] && ! has_home && command -v mkdir >/dev/null; then
    mw_home=$mw_spare_home
    [ -e "$mw_home" ] || mkdir -m 700 "$mw_home" || {
        echo "$mw_unusable $mw_home" >&2
        exit 1
    }
    # shellcheck disable=SC3067 # Every sh in use has -O.
    if [ -L "$mw_home" ] || [ ! -O "$mw_home" ]; then
        echo "$mw_unusable $mw_home: it belongs to another user" >&2
        exit 1
    fi
fi

for mw_copy in "$mw_home/bin/$mw_build"-*; do
    [ -e "$mw_copy/complete" ] && with_copy fits "$mw_copy" 2>/dev/null && with_copy relay "$mw_copy"
done
fits meanwhile 2>/dev/null && relay "$(command -v meanwhile)"

# Each attempt has a folder of its own, so that logins at the same time cannot spoil each other's.
mw_new=$mw_home/bin/$mw_build-$mw_attempt
install_copy && with_copy relay "$mw_new"
rm -rf "$mw_new" 2>/dev/null
exit 1
