# libfaketime, which moves the clock of the processes in a trial and leaves the machine's alone.
ls /usr/lib/*/faketime/libfaketimeMT.so.1 >/dev/null 2>&1 ||
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends libfaketime
WARDROUND_TEST_FAKETIME=$(ls /usr/lib/*/faketime/libfaketimeMT.so.1)
export WARDROUND_TEST_FAKETIME
