#!/usr/bin/env bash
# Build the R package into the given folder, and check it there with the R on the PATH.
set -euo pipefail
package=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$1/repository/src/contrib"
cd "$1"

# The check asks for a repository's index; an empty local one keeps it off the network.
touch repository/src/contrib/PACKAGES
echo "options(repos = c(CRAN = 'file://$PWD/repository'))" > profile.R
export R_PROFILE_USER="$PWD/profile.R" _R_CHECK_SYSTEM_CLOCK_=false _R_CHECK_TESTS_NLINES_=0
# CRAN's incoming checks are of its own index, of links, and of the maintainer.
export _R_CHECK_CRAN_INCOMING_=false _R_CHECK_CRAN_INCOMING_REMOTE_=false

rm -f npivo_*.tar.gz
R CMD build "$package"
R CMD check --as-cran --no-manual npivo_*.tar.gz
grep '^\[ FAIL' npivo.Rcheck/tests/testthat.Rout | tail -n 1
# R CMD check exits with 0 after a warning or a note.
grep -qx 'Status: OK' npivo.Rcheck/00check.log
