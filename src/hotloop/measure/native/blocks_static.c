/* The block counters for a program that is linked statically, with --wrap=pthread_create. */
#define HOTLOOP_STATIC
#include "blocks.c"
