# A real PostgreSQL and a real S3 server (SeaweedFS), on loopback, for the storage contract and the registry's tests.
storage=${TMPDIR:-/tmp}/wardround-test-storage
mkdir -p "$storage/weed"

ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 ||
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends postgresql
postgres_bin=$(ls -d /usr/lib/postgresql/*/bin | sort -V | tail -1)
as_postgres() { (cd / && runuser -u postgres -- "$postgres_bin/$1" "${@:2}"); }
if [ ! -f "$storage/postgres/PG_VERSION" ]; then
    install -d -o postgres "$storage/postgres"
    as_postgres initdb -D "$storage/postgres" -E UTF8 --auth=trust --no-sync >/dev/null
fi
as_postgres pg_ctl -D "$storage/postgres" status >/dev/null ||
    as_postgres pg_ctl -D "$storage/postgres" -w -s -l "$storage/postgres/log" \
        -o "-p 15432 -c listen_addresses=127.0.0.1 -c unix_socket_directories=" start
export WARDROUND_TEST_POSTGRES=postgresql://postgres@127.0.0.1:15432/postgres

weed=.tools/seaweedfs/bin/weed
[ -x $weed ] || micromamba create -q -y -p "$PWD/.tools/seaweedfs" -c conda-forge seaweedfs
if ! curl -s --noproxy '*' -o /dev/null http://127.0.0.1:18333; then
    echo '{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
        "credentials": [{"accessKey": "test", "secretKey": "test-secret"}]}]}' >"$storage/s3.json"
    setsid $weed server -dir="$storage/weed" -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
        -master.port=19333 -volume.port=18380 -filer.port=18388 -volume.max=20 -master.volumeSizeLimitMB=256 \
        -s3 -s3.port=18333 -s3.port.iceberg=0 -s3.config="$storage/s3.json" >"$storage/weed.log" 2>&1 </dev/null &
    echo $! >"$storage/weed.pid"
fi
curl -s --noproxy '*' -o /dev/null --retry 60 --retry-delay 1 --retry-connrefused -X PUT \
    --aws-sigv4 aws:amz:us-east-1:s3 --user test:test-secret http://127.0.0.1:18333/wardround-test
export WARDROUND_TEST_S3=http://test:test-secret@127.0.0.1:18333/wardround-test
