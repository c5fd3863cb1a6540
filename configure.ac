AC_PREREQ([2.69])
AC_INIT([testfan], [0.1.0])
AC_CONFIG_SRCDIR([runner/cli/commands/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([configured.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG

AS_IF([test -z "$PKG_CONFIG"], [TF_MISSING([pkg-config], [pkg-config], [pkgconf], [pkg-config], [pkgconf])])
TF_LIBRARY([UV], [libuv >= 1.34], [libuv1-dev], [libuv-devel], [libuv], [libuv])
TF_LIBRARY([GLIB], [glib-2.0 >= 2.56], [libglib2.0-dev], [glib2-devel], [glib], [GLib])
TF_LIBRARY([PROTOBUF_C], [libprotobuf-c >= 1.3], [libprotobuf-c-dev], [protobuf-c-devel], [protobuf-c], [protobuf-c])
TF_LIBRARY([ZLIB], [zlib], [zlib1g-dev], [zlib-devel], [zlib], [zlib])
TF_LIBRARY([JANSSON], [jansson >= 2.11], [libjansson-dev], [jansson-devel], [jansson], [Jansson])
TF_LIBRARY([EXPAT], [expat], [libexpat1-dev], [expat-devel], [expat], [expat])
TF_PROTOC
TF_MPI
TF_REPORT_MISSING

AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([log], [m])
TF_RPATH([$UV_LIBS $GLIB_LIBS $PROTOBUF_C_LIBS $ZLIB_LIBS $JANSSON_LIBS $EXPAT_LIBS $MPI_LIBS])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
