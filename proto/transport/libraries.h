/* libraries.h - keeps MPI's plugins with the libraries that testfan was built with.
 *
 * The program's own libraries are tied to it when it is linked. MPI's plugins load further ones,
 * such as PMIx, by LD_LIBRARY_PATH, where a toolchain may have put its own.
 */
#pragma once

/* Call it first. The loader reads that variable only as a program starts, so a rank starts again
 * with our folders in front, and then gives the variable its value back for the tests. */
void libraries_prefer_own(char **argv);
