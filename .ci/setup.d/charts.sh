# Helm and Prometheus, for the checks of the charts.
# Debian's Prometheus cannot discover Kubernetes services, and conda-forge's comes without promtool.
[ -x .tools/charts/bin/helm ] ||
    micromamba create -q -y -p "$PWD/.tools/charts" -c conda-forge kubernetes-helm prometheus >/dev/null
command -v promtool >/dev/null || DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends prometheus >/dev/null
export PATH="$PWD/.tools/charts/bin:$PATH" WARDROUND_TEST_CHARTS=1
