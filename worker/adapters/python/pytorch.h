/* pytorch.h - recognises PyTorch's folder of tests, without starting an interpreter. */
#pragma once

#include <stdbool.h>

/* Whether the folder holds PyTorch's run_test.py. */
bool pytorch_is_tree(const char *folder);

/* Returns the nearest such folder that is the absolute `path` or lies above it, or NULL. The caller
 * frees it. */
char *pytorch_find_tree(const char *path);
