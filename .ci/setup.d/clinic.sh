# For the clinic's tests: a browser, a broker (each test starts its own), axe, and a second FHIR validator.
if ! command -v chromium >/dev/null || [ ! -x /usr/sbin/mosquitto ]; then
    DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends \
        chromium mosquitto >/dev/null
fi
[ -d .tools/clinic/node_modules/fhir ] ||
    npm install --silent --ignore-scripts --no-audit --no-fund --prefix .tools/clinic axe-core@4.14.1 fhir@4.12.0
WARDROUND_TEST_BROWSER=$(command -v chromium)
export WARDROUND_TEST_BROWSER WARDROUND_TEST_MQTT=1 WARDROUND_TEST_NODE_MODULES="$PWD/.tools/clinic/node_modules"
