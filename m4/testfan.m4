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

dnl Ties the program to its libraries where they are now, whatever LD_LIBRARY_PATH holds when it
dnl runs. Only DT_RPATH wins over that variable. It does not reach what a library with a DT_RUNPATH
dnl needs, so the program itself needs them all. The C library's folder comes last, since it may
dnl hold another copy of any of the others.
AC_DEFUN([TF_RPATH], [
AC_ARG_ENABLE([rpath], [AS_HELP_STRING([--disable-rpath], [let LD_LIBRARY_PATH choose the libraries])])
AS_IF([test "$enable_rpath" != no], [
  AC_MSG_CHECKING([for the folders of the libraries])
  tf_libs=$LIBS tf_search= tf_library_path=
  for tf_flag in $LDFLAGS $1; do
    AS_CASE([$tf_flag], [-L/*], [tf_search="$tf_search -Wl,-rpath,${tf_flag@%:@-L}"])
  done
  LIBS="-Wl,--no-as-needed $1 $LIBS $tf_search -Wl,--disable-new-dtags"
  AC_LINK_IFELSE([AC_LANG_PROGRAM()], [
    tf_found=`ldd ./conftest$EXEEXT | sed -n 's|.* => \(/.*\) (.*|\1|p'`
    tf_system=`echo "$tf_found" | sed -n 's|/libc\.so.*||p'`
    tf_own=`echo "$tf_found" | sed 's|/@<:@^/@:>@*$||' | grep -vxF "$tf_system" | uniq`
    tf_library_path=`echo $tf_own $LD_LIBRARY_PATH $tf_system | tr ' ' : | tr -s :`
    tf_needed=`echo "$tf_found" | grep -v '/lib\(c\|@<:@a-z@:>@*san\)\.so'`
    RPATH_FLAGS=`echo -Wl,--push-state,--no-as-needed $tf_needed -Wl,--pop-state \
      -Wl,-rpath,$tf_library_path -Wl,--disable-new-dtags`])
  LIBS=$tf_libs
  AC_MSG_RESULT([$tf_library_path])])
AC_DEFINE_UNQUOTED([BUILT_LIBRARY_PATH], ["$tf_library_path"], [The folders of our libraries.])
AC_SUBST([RPATH_FLAGS])
AC_DEFINE_UNQUOTED([BUILT_OPAL_PREFIX], ["$OPAL_PREFIX"], [Where our Open MPI is, if it was moved.])
])

AC_DEFUN([TF_REPORT_MISSING], [
AS_IF([test -n "$tf_missing"], [AC_MSG_ERROR([install or load what is missing:$tf_missing])])
])
