# A real HTTP proxy, and network namespaces where this machine allows them, for the trial of sites behind a proxy.
{ command -v tinyproxy && command -v ip; } >/dev/null ||
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends \
        tinyproxy-bin iproute2
if unshare --net --mount ip tuntap add name probe mode tun 2>/dev/null; then
    export WARDROUND_TEST_NETNS=1
else
    echo "This machine allows no network namespaces or TUN devices, so the network trial is skipped." >&2
fi
