# DCMTK is the independent renderer that DICOM files are compared with. GDCM unpacks JPEG 2000 for it.
if ! command -v dcmj2pnm >/dev/null || ! command -v gdcmconv >/dev/null; then
    DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends \
        dcmtk libgdcm-tools >/dev/null
fi
export WARDROUND_TEST_DCMTK=1
