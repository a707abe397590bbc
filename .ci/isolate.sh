# Sourced by a script that starts a test cluster, as root. The script goes on as the host "login",
# in namespaces of its own: it has no route to any other network, and its daemons end with it.

if [[ -z ${SNPEXP_TEST_SITE:-} ]]; then
    site=$(mktemp -d)
    trap 'rm -rf "$site"' EXIT
    chmod 755 "$site"
    SNPEXP_TEST_SITE=$site unshare --net --uts --mount --pid --mount-proc --kill-child "$0" "$@"
    exit
fi
site=$SNPEXP_TEST_SITE

mount -t tmpfs tmpfs /run
printf '%s\n' "127.0.0.1 localhost" "10.77.0.1 login" "10.77.0.11 node1" "10.77.0.12 node2" \
    > "$site/hosts"
mount --bind "$site/hosts" /etc/hosts
hostname login
ip link set lo up
ip link add lan type bridge
ip link set lan address 02:00:00:00:00:01 up  # which would otherwise follow that of its ports
ip address add 10.77.0.1/24 dev lan

# Wait until a command succeeds, or else show the daemons' log.
await() {
    for _ in $(seq 600); do
        "$@" &>> "$site/log" && return
        sleep 0.2
    done
    cat "$site/log" >&2
    return 1
}
