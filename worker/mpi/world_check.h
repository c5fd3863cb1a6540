/* world_check.h - what the preloaded library and its worker agree on. */
#pragma once

#define WORLD_SIZE_VARIABLE "TESTFAN_WORLD_SIZE"

enum { WORLD_WRONG_STATUS = 213 };
