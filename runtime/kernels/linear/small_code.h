#pragma once

// This folder is optimised for speed in every kind of build. This marks a function that takes next
// to none of the time, such as one that checks or plans, and is better made small.
#ifdef __clang__
#define GEARBOX_SMALL_CODE __attribute__((minsize, noinline))
#else
#define GEARBOX_SMALL_CODE
#endif
