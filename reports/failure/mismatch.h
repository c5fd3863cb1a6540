/* mismatch.h - the numbers in the message of a failed numerical comparison. */
#pragma once

#include <stdbool.h>

/* NAN stands for what is not given. A difference may be infinite. */
typedef struct {
    double absolute, relative, absolute_tolerance, relative_tolerance;
    bool has_nan; /* A difference was itself NaN. */
} Mismatch;

/* Reads the wording of torch.testing, numpy.testing, pytest.approx, unittest, GoogleTest and their
 * like. Returns whether the text gives a difference. */
bool mismatch_read(const char *text, Mismatch *mismatch);
