dnl Checks that gather all that is missing, so that one message can name it.

dnl TF_MISSING(WHAT, DEBIAN, RHEL, CONDA-FORGE, EASYBUILD)
AC_DEFUN([TF_MISSING], [tf_missing="$tf_missing
  $1
      Debian: $2; RHEL: $3; conda-forge: $4; EasyBuild: $5"])

dnl TF_LIBRARY(PREFIX, MODULE, DEBIAN, RHEL, CONDA-FORGE, EASYBUILD)
AC_DEFUN([TF_LIBRARY], [PKG_CHECK_MODULES([$1], [$2], [], [TF_MISSING([$2], [$3], [$4], [$5], [$6])])])

dnl protobuf-c has a compiler of its own up to 1.5.0, and is a plugin of protoc after that.
AC_DEFUN([TF_PROTOC], [
AC_ARG_VAR([PROTOC], [protobuf compiler that can write C])
AC_CHECK_PROGS([PROTOC_GEN_C], [protoc-gen-c])
AS_IF([test -n "$PROTOC_GEN_C"], [AC_CHECK_PROGS([PROTOC], [protoc])])
AC_CHECK_PROGS([PROTOC], [protoc-c])
AS_IF([test -z "$PROTOC"],
  [TF_MISSING([protoc-c], [protobuf-c-compiler], [protobuf-c-compiler], [protobuf-c], [protobuf-c])])
])

dnl Asks MPI's compiler wrapper for its flags, so that any CC can be used.
AC_DEFUN([TF_MPI], [
AC_ARG_VAR([MPICC], [MPI compiler wrapper])
AC_ARG_VAR([MPI_CFLAGS], [C compiler flags for MPI, overriding MPICC])
AC_ARG_VAR([MPI_LIBS], [linker flags for MPI, overriding MPICC])
AC_CHECK_PROGS([MPICC], [mpicc mpiicx mpiicc])
AS_IF([test -z "$MPI_CFLAGS$MPI_LIBS" && test -n "$MPICC"], [
  for tf_flag in `$MPICC -show 2>/dev/null | tr -d "\"'"`; do
    AS_CASE([$tf_flag],
      [-I*], [MPI_CFLAGS="$MPI_CFLAGS $tf_flag"],
      [-L* | -l* | -Wl,* | -pthread], [MPI_LIBS="$MPI_LIBS $tf_flag"])
  done])
AC_MSG_CHECKING([for MPI 3])
tf_cflags=$CFLAGS tf_libs=$LIBS
CFLAGS="$CFLAGS $MPI_CFLAGS" LIBS="$MPI_LIBS $LIBS"
AC_LINK_IFELSE(
  [AC_LANG_PROGRAM([[#include <mpi.h>]],
    [[char text[MPI_MAX_LIBRARY_VERSION_STRING]; int n; return MPI_Get_library_version(text, &n);]])],
  [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])
   TF_MISSING([MPI, with mpicc], [libopenmpi-dev], [openmpi-devel], [openmpi], [OpenMPI])])
CFLAGS=$tf_cflags LIBS=$tf_libs
])

AC_DEFUN([TF_REPORT_MISSING], [
AS_IF([test -n "$tf_missing"], [AC_MSG_ERROR([install or load what is missing:$tf_missing])])
])
