# FARSHMEM_OPTIONAL(NAME, option, pkg-config module, what it is for)
# Used if found, required by --with-option and left out by --without-option.
AC_DEFUN([FARSHMEM_OPTIONAL], [
AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [build without $4])])
AS_CASE([$with_$2], [/*], [export PKG_CONFIG_PATH="$with_$2/lib/pkgconfig:$PKG_CONFIG_PATH"])
have_$2=no
AS_IF([test "$with_$2" != no], [PKG_CHECK_MODULES([$1], [$3], [have_$2=yes], [:])])
AS_IF([test $have_$2 = yes],
    [AC_DEFINE([HAVE_$1], [1], [Defined if $2 is there, for $4.])
     $2_summary=$($PKG_CONFIG --modversion "$3")],
    [test "${with_$2:-no}" != no],
    [AC_MSG_ERROR([--with-$2 was given, but pkg-config finds no "$3"])],
    [$2_summary="no: building without $4"])
AM_CONDITIONAL([HAVE_$1], [test $have_$2 = yes])
])
