#!/bin/bash
# Builds what test_appliance.py boots: version 1, a good update 2, and a bad update 3.
set -euo pipefail
cd "$(dirname "$0")/../.."

export OUT=target/image/test KEYS=target/image/test/keys
crs=../shared/data/crs-4.28.0
[[ ! -d $crs ]] || export CRS=$crs

VERSION=1 image/build.sh
SKIP_COMPILE=1 VERSION=2 image/build.sh
SKIP_COMPILE=1 VERSION=3 image/build.sh --extra-tree=tests/image/bad-update
