# All that testfan needs to be built, linted and tested without root:
#
#   micromamba create -f environment.yml && micromamba activate testfan && scripts/check
#
# On a cluster, leave out the MPI and load the site's own. mpich works in place of openmpi.
name: testfan
channels:
  - conda-forge
dependencies:
  # Building
  - c-compiler
  - make
  - autoconf
  - automake
  - pkg-config
  - libuv
  - glib
  - protobuf-c
  - libprotobuf
  - zlib
  - jansson
  - expat
  - openmpi
  - python
  # Testing
  - bats-core
  - cmake
  - cxx-compiler
  - gtest
  - jq
  - libxml2
  - parallel
  - procps-ng
  - pytest
  - pytest-cov
  - pytest-rerunfailures
  - pytest-xdist
  - shellcheck
